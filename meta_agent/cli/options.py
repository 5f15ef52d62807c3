"""What the commands share: parsing, every training setting as a flag, and settings files."""

import dataclasses
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import tyro

from brigade_errors import SettingError
from checkpoints.files import expanded
from meta_agent.config.values import flatten, resolve

if TYPE_CHECKING:
    from meta_agent.control.weights import PolicyWeights
    from wrappers.goals import GoalSet

Command = TypeVar("Command")


def parse(kind: Any, name: str, arguments: list[str], **options: Any) -> Any:
    """The flags as a dataclass of this kind, with `~` expanded in each of its paths."""
    command = tyro.cli(kind, args=arguments, prog=f"brigade {name}", **options)
    paths = {key: expanded(path) for key, path in vars(command).items() if isinstance(path, Path)}
    return dataclasses.replace(command, **paths)


def parse_training(kind: type[Command], name: str, arguments: list[str]) -> Command:
    """As `parse`, for a command whose field `settings` makes a flag of every training setting."""
    # tyro wants a value after a flag that may be left undecided. Its `DisallowNone` would do here,
    # but only in the setting's own annotation, and the settings don't import tyro.
    spelled = {"--let-go": "--let-go=True", "--no-let-go": "--let-go=False"}
    arguments = [spelled.get(word.replace("_", "-"), word) for word in arguments]
    parsed: Command = parse(kind, name, arguments, config=(tyro.conf.OmitArgPrefixes,))
    return parsed


def with_choices(
    command: Any, arguments: list[str], in_file: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The command with the file's options where it has none, and the settings that the user chose:
    the file's, and over them the flags that were typed."""
    chosen = dict(in_file)
    for name in ("run_dir", "goal_file", "scene"):
        if (path := chosen.pop(name, None)) and not getattr(command, name):
            command = dataclasses.replace(command, **{name: expanded(path)})
    flags = (word[2:].partition("=")[0] for word in arguments if word.startswith("--"))
    typed = {flag.replace("-", "_").removeprefix("no_") for flag in flags}
    chosen |= {name: value for name, value in flatten(command.settings).items() if name in typed}
    return command, chosen


def starting_weights(chosen: dict[str, Any]) -> "list[PolicyWeights]":
    """The weights of the runs in `--init-from`. A new run takes the first one's scene, and the
    shape of its networks."""
    from meta_agent.control.weights import PolicyWeights

    return [PolicyWeights.load(run) for run in resolve(chosen).init_from]


def goals_in(
    goal_file: Path | None,
    *of_runs: "GoalSet",
    scene: Path | None = None,
    simulator: str | None = None,
) -> "tuple[GoalSet, tuple[str, ...]]":
    """`known_goals`, imported only now so that `--help` need not wait for MuJoCo."""
    from wrappers.known import known_goals

    return known_goals(goal_file, *of_runs, scene=scene, simulator=environment_in(simulator))


def environment_in(flag: str | None) -> Any:
    """What `--simulator FILE.py:NAME` names. This runs the user's file."""
    if flag is None:
        return None
    file, _, name = flag.rpartition(":")
    if not (file.endswith(".py") and expanded(file).is_file()):
        raise SettingError(f"--simulator must be FILE.py:NAME, with a file that exists, not {flag}")
    sys.path.insert(0, str(expanded(file).resolve().parent))  # as if Python ran it as a script
    if name not in (defined := runpy.run_path(str(expanded(file)))):
        raise SettingError(f"--simulator: {file} does not define {name}")
    return defined[name]


def some_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    if not paths:
        raise SettingError("name a file, a folder or a Minari dataset")
    return paths
