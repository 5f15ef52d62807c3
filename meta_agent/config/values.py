"""Settings as plain names and values, from code or from a file, and the one function that
resolves them into a `Config`."""

import dataclasses
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brigade_errors import SettingError, checked
from checkpoints.toml_files import parse_toml
from meta_agent.config.settings import Config, Preset

BUDGETS = ("minutes", "steps", "episodes", "epochs")
"""The settings that end a run."""
GOALS_REQUIRED = "--goals is required: any that `brigade goals` lists, or all"


def resolve(chosen: Mapping[str, Any], stored: Mapping[str, Any] | None = None) -> Config:
    """The settings of any run, study or environment.

    Later sources win: the defaults; what is `stored` in a run that goes on, or that this one starts
    from; a preset that the user names; and the rest of what the user has `chosen`. A chosen limit
    replaces all the stored ones.
    """
    stored = dict(stored or {})
    if any(chosen.get(name) is not None for name in BUDGETS):
        stored |= dict.fromkeys(BUDGETS)
    name = checked("preset", Preset, chosen.get("preset", "default"))
    preset = {} if name == "default" else parse_toml(Path(__file__).with_name(f"{name}.toml"))
    return configure({**stored, **preset, **chosen})


def flatten(config: Any) -> dict[str, Any]:
    """Every setting by name. Names are unique across the groups."""
    values: dict[str, Any] = {}
    for name, value in vars(config).items():
        values |= flatten(value) if dataclasses.is_dataclass(value) else {name: value}
    return values


def configure(values: Mapping[str, Any], base: Config | None = None) -> Config:
    """`base`, or the defaults, with these settings changed. Each is checked against its type."""
    base = base or Config()
    known = flatten(base)
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else "`brigade train --help-all` lists them"
            raise SettingError(f"there is no setting {name!r}; {hint}")
    return replaced(base, values)


def replaced(group: Any, values: Mapping[str, Any]) -> Any:
    """A dataclass of settings with these values, each checked against its type."""
    changes = {}
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(current := getattr(group, field.name)):
            changes[field.name] = replaced(current, values)
        elif field.name in values:
            changes[field.name] = checked(field.name, field.type, values[field.name])
    return dataclasses.replace(group, **changes)


_COMMAND_OPTIONS = {"run_dir": str, "goal_file": str, "scene": str}
"""What a file may set besides the settings of a `Config`."""


def read_toml(path: Path | None) -> dict[str, Any]:
    """Settings from a file, if there is one. Keys are the flags' names; tables only group them."""
    return settings_in(parse_toml(path), path) if path else {}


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
