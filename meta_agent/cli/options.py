"""What the commands share: parsing, every training setting as a flag, and settings files."""

import dataclasses
import functools
import operator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import tyro

from brigade_errors import SettingError
from checkpoints.files import expanded
from meta_agent.config.presets import PRESETS
from meta_agent.config.settings import Config
from meta_agent.config.values import configure, flatten

if TYPE_CHECKING:
    from meta_agent.control.weights import PolicyWeights
    from wrappers.goals import GoalSet

Command = TypeVar("Command")


def parse(kind: Any, name: str, arguments: list[str], **options: Any) -> Any:
    """The flags as a dataclass of this kind, with `~` expanded in each of its paths."""
    command = tyro.cli(kind, args=arguments, prog=f"brigade {name}", **options)
    paths = {
        key: expanded(value) for key, value in vars(command).items() if isinstance(value, Path)
    }
    return dataclasses.replace(command, **paths)


def parse_over(command: Command, name: str, arguments: list[str]) -> Command:
    """Lays the flags over `command`, a dataclass whose field `settings` is a `Config`."""
    options = {"default": command, "config": (tyro.conf.OmitArgPrefixes,)}
    parsed: Command = parse(type(command), name, arguments, **options)
    return parsed


def with_file(command: Any, in_file: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Gives the command the file's options where it has none, and lays the file over the preset."""
    values = dict(in_file)
    preset = values.pop("preset", "default")
    command = dataclasses.replace(command, preset=command.preset or preset)
    for name in ("run_dir", "goal_file"):
        if (path := values.pop(name, None)) and not getattr(command, name):
            command = dataclasses.replace(command, **{name: expanded(path)})
    return command, PRESETS[command.preset] | values


def flags_over(values: dict[str, Any], command: Any, name: str, arguments: list[str]) -> Config:
    """The settings that the flags give, and where they are silent, `values`. Each is checked."""
    below = dataclasses.replace(command, settings=configure(values))
    return configure(flatten(parse_over(below, name, arguments).settings))


def starting_weights(flags: Config, given: dict[str, Any]) -> "list[PolicyWeights]":
    """The weights of the runs in `--init-from`. A new run's networks take the first one's shape."""
    from meta_agent.control.weights import PolicyWeights

    return [PolicyWeights.load(run) for run in flags.init_from or configure(given).init_from]


def goals_in(goal_file: Path | None, *of_runs: "GoalSet") -> "tuple[GoalSet, tuple[str, ...]]":
    """The goals that can be named, and the names of those that this file declares.

    They are the built-in goals, the file's, and those that some runs have stored.
    """
    from wrappers.goal_files import BUILT_IN, read_goal_file

    declared = read_goal_file(goal_file) if goal_file else dict[str, Any]()
    known = functools.reduce(operator.or_, (*of_runs, BUILT_IN))
    return known.including(declared.values()), tuple(declared)


def some_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    if not paths:
        raise SettingError("name a file, a folder or a Minari dataset")
    return paths
