"""Settings in a TOML file."""

import difflib
from pathlib import Path
from typing import Any

from brigade_errors import SettingError, checked
from checkpoints.toml_files import parse_toml
from meta_agent.config.values import configure

_COMMAND_OPTIONS = {"run_dir": str, "goal_file": str}
"""What a file may set besides the settings of a `Config`."""


def read_toml(path: Path) -> dict[str, Any]:
    """Settings from a file. Keys are the flags' names; tables only group them."""
    return settings_in(parse_toml(path), path)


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
