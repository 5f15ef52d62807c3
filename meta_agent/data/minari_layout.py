"""Episodes as Minari would have recorded them in the stock kitchen, and that kitchen's spec."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from brigade_errors import argument
from buffers import Episode
from meta_agent.data.formats.minari import GOAL_ATTRIBUTE
from meta_agent.data.replaying import gravity_of
from wrappers.goals import GoalSet
from wrappers.kitchen import stock_goals
from wrappers.kitchen.stock import GRAVITY, MAX_STEPS, stock_kitchen
from wrappers.rendering.cameras import SMALL, Size
from wrappers.scene import Scene
from wrappers.screen import AddCameras


def as_minari(
    episodes: Sequence[Episode], goal_set: GoalSet, gravity: float | None
) -> tuple[Iterator[dict[str, Any]], dict[str, Any]]:
    """The episodes and the environment that `write_minari` takes.

    Without a `gravity`, replaying tells it.
    """
    gravity = gravity_of(goal_set.scene, episodes) if gravity is None else gravity
    goals = list(dict.fromkeys(episode.goal for episode in episodes))
    scene = None if gravity is None else goal_set.scene.with_gravity(gravity)
    environment = minari_environment(goals, max(map(len, episodes)), scene)
    return (minari_arrays(episode, goal_set, goals) for episode in episodes), environment


def minari_environment(
    goals: Sequence[str],
    longest: int,
    scene: Scene | None,
    cameras: Sequence[str] = (),
    size: Size = SMALL,
) -> dict[str, Any]:
    """The spaces and the spec of a kitchen for episodes of these goals, up to the `longest`.

    A spec can state a gravity, but no other change to the kitchen. A `scene` of None is unknown.
    """
    steps = max(MAX_STEPS, longest)
    kitchen = stock_kitchen(_tasks(goals), steps, scene.gravity if scene else GRAVITY)
    with AddCameras(kitchen, cameras, size) if cameras else kitchen as env:
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        spec = env.spec
    if scene is None:
        warnings.warn(
            "Warning: the actions replay at neither stock gravity nor -1, so the dataset gets no "
            f"environment spec. If you know their gravity, convert with {argument('gravity')}.",
            stacklevel=2,
        )
    if scene is None or scene.with_gravity(GRAVITY).model.changes:
        return spaces
    assert spec is not None
    # With this option the kitchen pays for a task at every step, as the rewards below do.
    options = spec.kwargs | {"remove_task_when_completed": False}
    return spaces | {"env_spec": dataclasses.replace(spec, kwargs=options)}


def minari_arrays(episode: Episode, goal_set: GoalSet, goals: Sequence[str]) -> dict[str, Any]:
    """As in the D4RL datasets, the reward counts the stock `goals` that hold after each step.

    An episode of any other goal names it, and is paid for its own success alone.
    """
    tasks = stock_goals()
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
    }
    if own.name not in tasks:
        arrays |= {f"@{GOAL_ATTRIBUTE}": own.name, "rewards": 1.0 * arrays["terminations"]}
    for task in _tasks(goals):
        arrays[f"observations/achieved_goal/{task}"] = seen[:, tasks[task].observed]
        arrays[f"observations/desired_goal/{task}"] = np.tile(tasks[task].target, (len(seen), 1))
    if episode.log_probs is not None:
        arrays["infos/action_log_probs"] = episode.log_probs
    return arrays


def _tasks(goals: Sequence[str]) -> list[str]:
    """The kitchen's tasks are the stock goals among these, or else all seven."""
    return [goal for goal in goals if goal in stock_goals()] or list(stock_goals())
