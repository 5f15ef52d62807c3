"""Settings in a TOML file."""

import codecs
import difflib
import tomllib
from pathlib import Path
from typing import Any

from brigade_errors import SettingError, checked
from checkpoints.files import expanded
from meta_agent.config.presets import Preset
from meta_agent.config.values import configure

_COMMAND_OPTIONS = {"preset": Preset, "run_dir": str}
"""What a file may set besides the settings of a `Config`."""


def read_toml(path: Path) -> dict[str, Any]:
    """Settings from a file. Keys are the flags' names; tables only group them."""
    return settings_in(parse_toml(path), path)


def parse_toml(path: Path) -> dict[str, Any]:
    """A file's content, with every key in lower case and with `_` between its words."""
    try:
        content = expanded(path).read_bytes()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        return dict(_normalised(tomllib.loads("\n".join(text.splitlines())), path))
    except OSError as error:
        raise SettingError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text; save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None


def settings_in(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """The checked settings in the content of the file at `path`."""
    values: dict[str, Any] = {}
    tables = [content]
    for table in tables:
        for name, value in table.items():
            if isinstance(value, dict):
                if difflib.get_close_matches(name, ["grid"], cutoff=0.7):
                    raise SettingError(
                        f"{path}: the table [{name}] would be read as fixed settings; values to "
                        "try are for `brigade sweep`, in a top-level table named [grid]"
                    )
                tables.append(value)
            elif name in values:
                raise SettingError(f"{path} sets {name} twice")
            else:
                values[name] = value
    try:
        configure({name: value for name, value in values.items() if name not in _COMMAND_OPTIONS})
        for name in values.keys() & _COMMAND_OPTIONS:
            checked(name, _COMMAND_OPTIONS[name], values[name])
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return values


def _normalised(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_normalised(item, path) for item in value]
    if not isinstance(value, dict):
        return None if value in ("None", "none") else value  # TOML has no null
    table = {}
    for key, item in value.items():
        if (name := "_".join(key.lower().replace("-", " ").split())) in table:
            raise SettingError(f"{path} sets {name} twice")
        table[name] = _normalised(item, path)
    return table
