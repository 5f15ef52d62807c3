"""Finding and reading users' recordings, and cutting them into episodes of one goal each. Format
and goal come from the contents, not the name."""

import contextlib
import dataclasses
import itertools
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import SettingError, argument, checked
from buffers import Episode, Outcome
from checkpoints.files import expanded
from meta_agent.config.extras import require
from meta_agent.data.formats.checks import DataError, Widths, if_known
from meta_agent.data.formats.minari import Trajectory, datasets_folder, read_minari, stated_gravity
from meta_agent.data.formats.tutorial import read_tutorial
from meta_agent.data.replaying import gravity_of, replay
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.goal import SLACK
from wrappers.kitchen import stock_scoring_applies, stock_tasks
from wrappers.kitchen.stock import Gravity
from wrappers.known import known_goals
from wrappers.scene import Scene

_ZIP, _HDF5 = b"PK", b"\x89HDF"
_SUFFIXES = (".npz", ".hdf5", ".h5")


@dataclass(frozen=True)
class Recording:
    """One file's episodes, each of one goal."""

    path: Path
    format: str
    episodes: list[Episode]
    cuts: list[int] | None = None
    """Into how many `episodes` each of the file's own episodes was cut. None means one each."""

    @property
    def goals(self) -> list[str]:
        return list(dict.fromkeys(episode.goal for episode in self.episodes))


def locate(source: str | Path) -> Path:
    """The absolute path of a file, a folder, or a local Minari dataset given by its id."""
    path = expanded(source)
    for candidate in (path, datasets_folder() / path):
        if candidate.exists():
            return candidate.resolve()
    return path.resolve()


def read_recordings(
    sources: Iterable[str | Path], goal_set: GoalSet, wanted: Iterable[str] = ()
) -> list[Recording]:
    """Everything in these files, folders and datasets; each file once.

    A dataset's episode that names no goal is searched for every stock goal. Opening a door may meet
    several other goals too, so of those it is searched only for the ones in `wanted`.
    """
    goal_set, _ = known_goals(None, goal_set)
    sought = [goal_set[name] for name in wanted if name not in stock_tasks(goal_set.scene)]
    return [_read(file, goal_set, sought) for file in recording_files(sources)]


def recording_files(sources: Iterable[str | Path]) -> list[Path]:
    """The files that these files, folders and datasets consist of; each once."""
    return list(dict.fromkeys(file for source in sources for file in _files(locate(source))))


def shared_gravity(scene: Scene, recordings: Iterable[Recording]) -> float | None:
    """The gravity at which all these files replay, or None. Different gravities are refused.

    The gravity that a dataset's spec states is tried too, but is not taken on trust.
    """
    found = set()
    for recording in (one for one in recordings if one.episodes):
        stated = []
        if recording.format == "minari":
            with contextlib.suppress(SettingError):  # it states none, or an impossible one
                stated = [checked("gravity", Gravity, stated_gravity(recording.path))]
        found.add(gravity_of(scene, recording.episodes, also=stated))
    if len(found - {None}) > 1:
        raise SettingError(
            "the files are from different gravities; choose one with "
            f"{argument('gravity')} in `brigade demos convert`"
        )
    return found.pop() if len(found) == 1 else None


def inspect(
    sources: Iterable[str], goal_set: GoalSet, wanted: Iterable[str] = ()
) -> dict[str, Any]:
    """What `brigade demos inspect --json` prints: episodes by goal, and for each file the gravity
    at which it replays, or None."""
    recordings = read_recordings(sources, goal_set, wanted)
    gravities = {found.path: gravity_of(goal_set.scene, found.episodes) for found in recordings}
    goals, own_gravity = {}, goal_set.scene.own_gravity
    for goal in goal_set:
        holders = [found for found in recordings if goal in found.goals]
        episodes = [e for found in holders for e in found.episodes if e.goal == goal]
        if lengths := list(map(len, episodes)):
            goals[goal] = {
                "episodes": len(episodes),
                "successes": sum(episode.success for episode in episodes),
                "steps": sum(lengths),
                "shortest": min(lengths),
                "median": statistics.median(lengths),
                "longest": max(lengths),
                "replays": all(gravities[found.path] == own_gravity for found in holders),
            }
    files = [
        {
            "path": str(found.path),
            "format": found.format,
            "episodes": len(found.episodes),
            "gravity": gravities[found.path],
            "replays": gravities[found.path] == own_gravity,
        }
        for found in recordings
    ]
    return {"goals": goals, "files": files}


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"{path}: No such file or folder, nor a local Minari dataset with that id")
    if not path.is_dir():
        return [path]
    visible = (
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    files = [file for file in visible if file.suffix.lower() in _SUFFIXES or _holds_arrays(file)]
    if not files:
        raise DataError(f"{path} holds no .npz file and no Minari dataset in HDF5 form")
    return files


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise DataError(f"can't read {path}: {error.strerror}") from None


def _holds_arrays(path: Path) -> bool:
    """Tells recordings under any name from other zip files, such as checkpoints."""
    head = _head(path)
    return head.startswith(_HDF5) or (head.startswith(_ZIP) and b".npy" in head)


def _read(path: Path, goal_set: GoalSet, sought: list[Goal]) -> Recording:
    if not (head := _head(path)).startswith((_ZIP, _HDF5)):
        raise DataError(f"{path} is {'neither an .npz nor an HDF5 file' if head else 'empty'}")
    targets = {name: goal.target for name, goal in goal_set.items()}
    scene, tasks = goal_set.scene, stock_tasks(goal_set.scene)
    widths = Widths(scene.observation_size, scene.robot.action_size)
    if head.startswith(_ZIP):
        episodes = read_tutorial(path, widths, {name: targets[name] for name in tasks})
        ends = [episode.observations[-1] for episode in episodes if episode.success]
        goal = _named(path, episodes[0].goal, goal_set, ends)
        episodes = [dataclasses.replace(episode, goal=goal.name) for episode in episodes]
        return Recording(path, "tutorial", episodes)
    require("data", f"reading {path}")

    def cut(whole: Trajectory) -> list[Episode]:
        if whole.goal is not None:
            ends = [whole.observations[-1]] if whole.success else []
            return [as_attempt(whole, _named(path, whole.goal, goal_set, ends))]
        return cut_by_task(whole, tasks) + cut_by_command(whole, sought)

    wholes = read_minari(path, widths, targets)
    cuts = [cut(_completed(scene, one)) if len(one.actions) else [] for one in wholes]
    return Recording(path, "minari", list(itertools.chain(*cuts)), [*map(len, cuts)])


def _named(path: Path, name: str, goal_set: GoalSet, ends: list[np.ndarray]) -> Goal:
    """The goal that a file names, provided that the `ends` of its successes reach it."""
    try:
        goal = goal_set.find(name)
    except GoalError:
        raise DataError(
            f"{path} holds recordings of {name!r}, which is not a known goal; "
            f"declare it with {argument('goal_file')} or {argument('scene')}"
        ) from None
    if not (stock_scoring_applies([goal]) or all(map(goal.reached, ends))):
        raise DataError(f"{path} was recorded for another goal called {goal.name}")
    return goal


def _completed(scene: Scene, trajectory: Trajectory) -> Trajectory:
    """Simulates the last observation if the file has none, since the last step may reach a goal."""
    observations, actions = trajectory.observations, trajectory.actions
    if len(observations) > len(actions):
        return trajectory
    last = replay(scene, observations[-1], actions[-1:])
    return trajectory._replace(observations=np.concatenate((observations, last)))


def cut_by_task(trajectory: Trajectory, tasks: GoalSet) -> list[Episode]:
    """An episode for each task that the stock environment pays for, from where it paid the last.

    A goal that was satisfied from the start teaches nothing, nor does what follows the last goal.
    """
    reached_at = [
        (int((goal.distance(trajectory.observations) < goal.tolerance).argmax()), name)
        for name, goal in tasks.items()
    ]
    return _cut(trajectory, [(step, name) for step, name in reached_at if step])


def cut_by_command(trajectory: Trajectory, goals: Sequence[Goal]) -> list[Episode]:
    """An episode for each time that one of these goals is done.

    A goal counts only if its part has been well away from the target since it last counted.
    """
    done_at, undone = [], set()
    for step, observation in enumerate(trajectory.observations):
        for goal in goals:
            if not goal.reached(observation, SLACK):
                undone.add(goal)
            elif goal in undone and goal.is_done(observation):
                undone.remove(goal)
                done_at.append((step, goal.name))
    return _cut(trajectory, done_at)


def as_attempt(trajectory: Trajectory, goal: Goal) -> Episode:
    """The whole trajectory as one attempt at this goal."""
    observations, actions, log_probs, _, marked = trajectory
    success = goal.is_done(observations[-1]) and marked is not False
    outcome = Outcome.SUCCESS if success else Outcome.TIMEOUT
    return Episode(goal.name, observations, actions, outcome, success, if_known(log_probs))


def _cut(trajectory: Trajectory, successes: list[tuple[int, str]]) -> list[Episode]:
    """`successes` has the step and the goal of each."""
    observations, actions, log_probs, *_ = trajectory
    episodes = []
    for end, goal in sorted(successes, key=lambda success: success[0]):
        start = max((step for step, _ in successes if step < end), default=0)
        parts = observations[start : end + 1], actions[start:end]
        known = if_known(log_probs, slice(start, end))
        episodes.append(Episode(goal, *parts, Outcome.SUCCESS, demonstration=True, log_probs=known))
    return episodes
