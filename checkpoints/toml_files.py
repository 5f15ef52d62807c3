"""Reading the TOML files that users write: settings, sweeps and goals."""

import json
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

from brigade_errors import SettingError
from checkpoints.files import expanded


def parse_toml(path: Path) -> dict[str, Any]:
    """A file's content, with every key in lower case and with `_` between its words."""
    try:
        content = expanded(path).read_bytes()
        text = content.decode(json.detect_encoding(content))  # it reads any byte-order mark
        return _table(tomllib.loads("\n".join(text.splitlines())).items(), path, joining=True)
    except OSError as error:
        raise SettingError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text; save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        hint = "" if text.isascii() else '; a key beyond A to Z needs quotes, as in [goals."tür"]'
        raise SettingError(f"{path} is not valid TOML: {error}{hint}") from None


def _table(entries: Iterable[tuple[str, Any]], path: Path, joining: bool = False) -> dict[str, Any]:
    """With `joining`, tables whose names differ only in their spelling are one table."""
    found = defaultdict(list)
    for key, value in entries:
        found["_".join(normalize("NFC", key).lower().replace("-", " ").split())].append(value)
    table: dict[str, Any] = {}
    for name, values in found.items():
        if joining and all(isinstance(value, dict) for value in values):
            table[name] = _table((entry for value in values for entry in value.items()), path)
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
