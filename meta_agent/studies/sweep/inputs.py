"""The files that trials read: checked once, and ready to send to a machine that lacks them."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from brigade_errors import SettingError
from checkpoints.run import Run
from meta_agent.config.values import configure, flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import require_successes
from meta_agent.data.recordings import read_recordings, recording_files
from wrappers.goals import GoalSet

Files = dict[str, bytes]
"""Contents by relative path."""

PATH_SETTINGS = ("demos", "init_from")


def check_runs(designs: Sequence[dict[str, Any]]) -> None:
    """Refuses runs that trials with these settings could not start from."""
    weights = functools.cache(PolicyWeights.load)
    for settings in designs:
        for run in settings["init_from"]:
            if not set(weights(run).controllers) & set(settings["goals"]):
                raise SettingError(f"--init-from {run} has none of the goals {settings['goals']}")
            for name, theirs in weights(run).shape.items():
                if theirs != flatten(configure(settings))[name]:
                    raise SettingError(
                        f"grid entry {name} = {settings[name]!r} does not fit the controllers of "
                        f"--init-from {run}, which have {theirs!r}"
                    )


def share_demos(designs: Sequence[dict[str, Any]], goal_set: GoalSet) -> None:
    """Leaves each design the recordings of its own goals. One that no trial can use is refused."""
    goals = list(dict.fromkeys(goal for design in designs for goal in design["goals"]))
    shown = {}
    for path in dict.fromkeys(path for design in designs for path in design["demos"]):
        shown[path] = require_successes(path, read_recordings([path], goal_set, goal_set), goals)
    for design in designs:
        design["demos"] = [path for path in design["demos"] if shown[path] & set(design["goals"])]


def input_files(setting: str, path: str) -> Files:
    """What a trial needs of one path. They can stand for it in a folder of their own."""
    if setting == "demos":
        found = enumerate(recording_files([path]))
        return {f"{number:06d}.npz": file.read_bytes() for number, file in found}
    return read_files(Path(path), Run(path).policy_files())


def read_files(folder: Path, paths: Iterable[Path]) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
