"""A `Config` as plain names and values, the form that files and callers use; and their checks."""

import codecs
import dataclasses
import difflib
import math
import numbers
import tomllib
import types
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from meta_agent.config.settings import Config

BUDGETS = ("minutes", "steps", "episodes", "epochs")
NETWORK_SHAPE = ("hidden", "layer_norm", "observation")
"""The settings that trained weights can't do without."""


class SettingError(ValueError):
    """A setting that doesn't exist, or a value that it can't take."""


_RULES: dict[str, tuple[Callable[[float], bool], str]] = {
    "at least 0": (
        lambda value: value >= 0,
        "seed steps episodes test_episodes demonstrations pretrain_updates teacher_noise "
        "state_noise action_noise imitation_weight failure_penalty offline_imitation",
    ),
    "above 0": (lambda value: value > 0, "minutes updates_per_step reward_scale alpha"),
    "at least 1": (
        lambda value: value >= 1,
        "workers max_steps goal_steps chain_length buffer_size target_update_interval "
        "actor_update_interval imitation_fade epochs epoch_updates",
    ),
    "from 0 to 1": (
        lambda value: 0 <= value <= 1,
        "handover_starts planned_share disturb demo_share imitation_floor",
    ),
    "above 0 and at most 1": (lambda value: 0 < value <= 1, "gamma tau averaging lr"),
    "from 1 to 1000": (lambda value: 1 <= value <= 1000, "n_step"),
    "from 0 to 1000": (lambda value: 0 <= value <= 1000, "eval_episodes"),
    "from 1 to 16384": (lambda value: 1 <= value <= 16384, "hidden batch_size"),
    "from -30 to 0": (lambda value: -30 <= value <= 0, "gravity"),
}


def flatten(config: Any) -> dict[str, Any]:
    """Every setting by name. Names are unique across the groups."""
    values: dict[str, Any] = {}
    for name, value in vars(config).items():
        values |= flatten(value) if dataclasses.is_dataclass(value) else {name: value}
    return values


def configure(values: Mapping[str, Any], base: Config | None = None) -> Config:
    """`base`, or the defaults, with these settings changed; each is checked."""
    base = base or Config()
    known = flatten(base)
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {close[0]}?" if close else "`brigade train --help` lists them"
            raise SettingError(f"there is no setting {name!r}; {hint}")
    return _replaced(base, values)


def read_toml(path: Path) -> dict[str, Any]:
    """Settings from a file. Keys are the flags' names; tables only group them."""
    return settings_in(parse_toml(path), path)


def parse_toml(path: Path) -> dict[str, Any]:
    """A file's content, in whichever encoding and line endings an editor gave it."""
    try:
        content = path.expanduser().read_bytes()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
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
        for key, value in table.items():
            if isinstance(value, dict):
                tables.append(value)
            elif (name := key.replace("-", "_")) in values:
                raise SettingError(f"{path} sets {name} twice")
            else:
                values[name] = None if value == "None" else value  # TOML has no null
    try:
        configure(values)
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return values


def _replaced(group: Any, values: Mapping[str, Any]) -> Any:
    changes = {}
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(current := getattr(group, field.name)):
            changes[field.name] = _replaced(current, values)
        elif field.name in values:
            changes[field.name] = _checked(field.name, field.type, values[field.name])
    return dataclasses.replace(group, **changes)


def _checked(name: str, kind: Any, value: Any) -> Any:
    """The value as the type that the setting declares, and within its range."""

    def refuse(wanted: str) -> SettingError:
        return SettingError(f"--{name.replace('_', '-')} must be {wanted}, not {value!r}")

    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _checked(name, options[0], value)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        if not items and options[0] is not str:
            raise refuse("one number or more")
        return tuple(_checked(name, options[0], item) for item in items)
    if origin is typing.Literal:
        if value not in options:
            raise refuse(" or ".join(options))
        return value
    if kind in (bool, str):
        if not isinstance(value, (str, Path) if kind is str else bool):
            raise refuse("text" if kind is str else "true or false")
        return kind(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise refuse("a finite number")
    if kind is int and value % 1:
        raise refuse("a whole number")
    for wanted, (holds, names) in _RULES.items():
        if name in names.split() and not holds(float(value)):
            raise refuse(wanted)
    return kind(value)
