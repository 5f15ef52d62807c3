"""Writing episodes out: as tutorial files, or as Minari would have recorded them."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from brigade_errors import argument
from buffers import Episode
from checkpoints.files import folder_if_used
from meta_agent.config.extras import require
from meta_agent.data.formats.checks import DataError
from meta_agent.data.formats.minari import GOAL_KEY
from meta_agent.data.formats.minari_writing import dataset_id, write_minari
from meta_agent.data.formats.tutorial import write_tutorial
from wrappers.goals import GoalSet
from wrappers.kitchen import stock_tasks
from wrappers.kitchen.stock import GRAVITY, MAX_STEPS, stock_kitchen
from wrappers.rendering.screen import SMALL, Screen, Size
from wrappers.scene import Scene
from wrappers.screen import AddCameras

Format = Literal["npz", "minari", "lerobot"]


def tutorial_name(goal: str) -> str:
    return f"controller_{goal.replace(' ', '_')}_memory.npz"


def dataset_paths(out: Path, form: Format, goals: Sequence[str] = ()) -> list[Path]:
    """The files or the folder that a dataset consists of. It refuses an id that Minari can't list.

    Before the goals are known, it checks all that does not depend on them.
    """
    if form == "minari":
        require("data", "writing a Minari dataset")
        dataset_id(out)
    if form == "lerobot":
        require("data", "writing a LeRobot dataset", "av", "pyarrow")
    one_file = out.suffix.lower() == ".npz"
    if form == "npz" and one_file and len(goals) > 1:
        raise DataError(
            f"an .npz file holds one goal, and there are {len(goals)} ({', '.join(goals)}); "
            f"give {argument('out')} a folder, which gets a file for each"
        )
    return [out] if form != "npz" or one_file else [out / tutorial_name(g) for g in goals]


def destinations(out: Path, form: Format, goals: Sequence[str] = ()) -> list[Path]:
    """The paths of a new dataset. It refuses to overwrite anything."""
    paths = dataset_paths(out, form, goals)
    if taken := next(filter(Path.exists, paths), None):
        raise DataError(f"{taken} exists already; move it, or choose another {argument('out')}")
    return paths


def write_episodes(
    episodes: Sequence[Episode],
    goal_set: GoalSet,
    out: Path,
    form: Literal["npz", "minari"],
    about: str,
    *,
    gravity: float | None = None,
) -> list[Path]:
    """Writes a Minari dataset at `out`, or a tutorial file: `out`, or one a goal in that folder.

    A dataset gets an environment spec only if all its episodes were made at one known `gravity`.
    """
    goals = list(dict.fromkeys(episode.goal for episode in episodes))
    paths = destinations(out, form, goals)
    with all_or_nothing(out, paths):
        if form == "minari":
            environment = minari_environment(
                goal_set.scene, goals, max(map(len, episodes)), gravity
            )
            arrays = (minari_arrays(episode, goal_set, goals) for episode in episodes)
            write_minari(out, arrays, environment, about)
        else:
            for path, goal in zip(paths, map(goal_set.find, goals), strict=True):
                own = [episode for episode in episodes if episode.goal == goal.name]
                write_tutorial(path, own, goal.observed, goal.target)
    return paths


@contextlib.contextmanager
def all_or_nothing(out: Path, paths: list[Path]) -> Iterator[None]:
    """Makes the folder of these new paths. After a failure, the new files and folders are gone."""
    with folder_if_used(paths[0].parent):
        try:
            yield
        except BaseException as error:
            for path in filter(Path.is_file, paths):
                path.unlink()
            if isinstance(error, OSError) and error.errno:
                error.filename = str(out)  # it names a temporary file, or none
            raise


def minari_environment(
    scene: Scene,
    goals: Sequence[str],
    longest: int,
    gravity: float | None,
    cameras: Sequence[str] = (),
    size: Size = SMALL,
) -> dict[str, Any]:
    """The spaces and the spec of an environment for episodes of these goals, up to the `longest`.

    A spec can state a `gravity`, if that is known, but neither another change to the kitchen, nor
    its varied layouts, nor a user's scene.
    """
    if not scene.environment or scene.vary:
        seen = {
            "observation": gym.spaces.Box(-np.inf, np.inf, (scene.observation_size,), np.float64)
        }
        shown = Screen(scene, None, cameras, size).space() if cameras else {}
        actions = gym.spaces.Box(-1.0, 1.0, (scene.robot.action_size,), np.float64)
        return {"observation_space": gym.spaces.Dict({**seen, **shown}), "action_space": actions}
    steps = max(MAX_STEPS, longest)
    kitchen = stock_kitchen(_tasks(scene, goals), steps, GRAVITY if gravity is None else gravity)
    with AddCameras(kitchen, cameras, size) if cameras else kitchen as env:
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        spec = env.spec
    if gravity is None:
        warnings.warn(
            "Warning: the actions replay at neither stock gravity nor -1, so the dataset gets no "
            f"environment spec. If you know their gravity, convert with {argument('gravity')}.",
            stacklevel=2,
        )
    if gravity is None or scene.with_gravity(None).model.changes:
        return spaces
    assert spec is not None
    # With this option the kitchen pays for a task at every step, as the rewards below do.
    options = spec.kwargs | {"remove_task_when_completed": False}
    return spaces | {"env_spec": dataclasses.replace(spec, kwargs=options)}


def minari_arrays(episode: Episode, goal_set: GoalSet, goals: Sequence[str]) -> dict[str, Any]:
    """As in the D4RL datasets, the reward counts the stock `goals` that hold after each step.

    An episode of any other goal is paid for its own success alone.
    """
    tasks = stock_tasks(goal_set.scene)
    own, paid = goal_set[episode.goal], [goal_set[g] for g in goals if g in tasks]
    seen = episode.observations.astype(np.float64)
    last = np.arange(len(episode)) == len(episode) - 1
    satisfied = [goal.distance(seen[1:]) < goal.tolerance for goal in paid]
    arrays: dict[str, Any] = {
        "observations/observation": seen,
        "actions": episode.actions.astype(np.float64),
        "rewards": np.sum(satisfied, axis=0, dtype=float),
        "terminations": last & episode.success,
        "truncations": last & (not episode.success),
        f"infos/{GOAL_KEY}": np.full(len(seen), own.name.encode()),
    }
    if own.name not in tasks:
        arrays |= {f"@{GOAL_KEY}": own.name, "rewards": 1.0 * arrays["terminations"]}
    for task in _tasks(goal_set.scene, goals):
        arrays[f"observations/achieved_goal/{task}"] = seen[:, tasks[task].observed]
        arrays[f"observations/desired_goal/{task}"] = np.tile(tasks[task].target, (len(seen), 1))
    if episode.log_probs is not None:
        arrays["infos/action_log_probs"] = episode.log_probs
    return arrays


def _tasks(scene: Scene, goals: Sequence[str]) -> list[str]:
    """The kitchen's tasks are the stock goals among these, or else all seven. One whose layout
    varies is not the stock environment, and has none."""
    if scene.vary:
        return []
    return [goal for goal in goals if goal in stock_tasks(scene)] or list(stock_tasks(scene))
