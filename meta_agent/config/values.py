"""Settings as plain names and values, and the one function that resolves them into a `Config`."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any

from brigade_errors import SettingError, checked
from meta_agent.config.presets import PRESETS, Preset
from meta_agent.config.settings import Config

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
    preset = PRESETS[checked("preset", Preset, chosen.get("preset", "default"))]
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
    return _replaced(base, values)


def _replaced(group: Any, values: Mapping[str, Any]) -> Any:
    changes = {}
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(current := getattr(group, field.name)):
            changes[field.name] = _replaced(current, values)
        elif field.name in values:
            changes[field.name] = checked(field.name, field.type, values[field.name])
    return dataclasses.replace(group, **changes)
