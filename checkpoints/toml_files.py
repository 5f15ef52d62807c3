"""Reading the TOML files that users write: settings, sweeps, goals and scenes."""

import difflib
import inspect
import json
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pydantic

from brigade_errors import SettingError
from checkpoints.files import expanded


def parse_toml(path: Path, names: Collection[str] = ()) -> dict[str, Any]:
    """A file's content, with every key in lower case and with `_` between its words.

    The keys of the tables in `names` are a model's names, and stay as they are written.
    """
    try:
        content = expanded(path).read_bytes()
        text = content.decode(json.detect_encoding(content))  # it reads any byte-order mark
        return _table(tomllib.loads("\n".join(text.splitlines())).items(), path, names)
    except OSError as error:
        raise SettingError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text; save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        hint = "" if text.isascii() else '; a key beyond A to Z needs quotes, as in [goals."tür"]'
        raise SettingError(f"{path} is not valid TOML: {error}{hint}") from None


def explained(error: pydantic.ValidationError, kinds: Iterable[type]) -> str:
    """One of pydantic's findings, to follow the name of the table that has it.

    A misspelt key comes first, since it causes the others. `kinds` are the classes of that table
    and of those within it.
    """
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    fault = min(error.errors(), key=lambda fault: fault["type"] not in unknown)
    path = [key for key in fault["loc"] if isinstance(key, str)]
    if fault["type"] in unknown:
        keys = [key for kind in kinds for key in inspect.signature(kind).parameters]
        close = difflib.get_close_matches(path[-1], keys, 1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(keys)}"
        return f"has an unknown key {'.'.join(path)!r}; {hint}"
    key = ".".join(key for key in path if key != "float" and "[" not in key)  # those name types
    if fault["type"] == "missing":
        return f"needs the key `{key}`"
    wanted = "must be a table" if fault["type"] == "model_type" else fault["msg"].lower()
    return f"has a wrong `{key}`, {fault['input']!r}: {wanted}"


def _table(
    entries: Iterable[tuple[str, Any]], path: Path, names: Collection[str] | None = None
) -> dict[str, Any]:
    """At the top, where there are `names`, tables that differ only in spelling are one table."""
    found = defaultdict(list)
    for key, value in entries:
        found["_".join(normalize("NFC", key).lower().replace("-", " ").split())].append(value)
    table: dict[str, Any] = {}
    for name, values in found.items():
        if names is not None and all(isinstance(value, dict) for value in values):
            inner = [entry for value in values for entry in value.items()]
            as_written = name in names
            table[name] = (
                {k: _value(v, path) for k, v in inner} if as_written else _table(inner, path)
            )
        elif len(values) > 1:
            raise SettingError(f"{path} sets {name} twice")
        else:
            table[name] = _value(values[0], path)
    return table


def _value(value: Any, path: Path) -> Any:
    if isinstance(value, dict):
        return _table(value.items(), path)
    if isinstance(value, list):
        return [_value(item, path) for item in value]
    return None if value in ("None", "none") else value  # TOML has no null
