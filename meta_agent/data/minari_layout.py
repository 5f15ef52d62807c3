"""Episodes as Minari would have recorded them in the stock kitchen, and that kitchen's spec."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from brigade_errors import argument
from buffers import Episode
from buffers.minari import GOAL_ATTRIBUTE
from meta_agent.data.replaying import gravity_of
from wrappers.cameras import SMALL, Size
from wrappers.goals import GOALS, GoalSet
from wrappers.screen import AddCameras
from wrappers.stock import GRAVITY, MAX_STEPS, stock_kitchen


def as_minari(
    episodes: Sequence[Episode], goal_set: GoalSet, gravity: float | None
) -> tuple[Iterator[dict[str, Any]], dict[str, Any]]:
    """The episodes and the environment that `write_minari` takes.

    Without a `gravity`, replaying tells it.
    """
    gravity = gravity_of(episodes) if gravity is None else gravity
    goals = list(dict.fromkeys(episode.goal for episode in episodes))
    environment = minari_environment(goals, max(map(len, episodes)), gravity)
    return (minari_arrays(episode, goal_set, goals) for episode in episodes), environment


def minari_environment(
    goals: Sequence[str],
    longest: int,
    gravity: float | None,
    cameras: Sequence[str] = (),
    size: Size = SMALL,
) -> dict[str, Any]:
    """The spaces and the spec of a kitchen for episodes of these goals, up to the `longest`."""
    steps = max(MAX_STEPS, longest)
    kitchen = stock_kitchen(_tasks(goals), steps, GRAVITY if gravity is None else gravity)
    with AddCameras(kitchen, cameras, size) if cameras else kitchen as env:
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        spec = env.spec
    if gravity is None:
        warnings.warn(
            "Warning: the actions replay at neither stock gravity nor -1, so the dataset gets no "
            f"environment spec. If you know their gravity, convert with {argument('gravity')}.",
            stacklevel=2,
        )
        return spaces
    assert spec is not None
    # With this option the kitchen pays for a task at every step, as the rewards below do.
    options = spec.kwargs | {"remove_task_when_completed": False}
    return spaces | {"env_spec": dataclasses.replace(spec, kwargs=options)}


def minari_arrays(episode: Episode, goal_set: GoalSet, goals: Sequence[str]) -> dict[str, Any]:
    """As in the D4RL datasets, the reward counts the stock `goals` that hold after each step.

    An episode of a precise goal names it, and is paid for its own success alone.
    """
    own, paid = goal_set[episode.goal], [goal_set[g] for g in goals if not goal_set[g].precise]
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
    if own.precise:
        arrays |= {f"@{GOAL_ATTRIBUTE}": own.name, "rewards": 1.0 * arrays["terminations"]}
    for task in _tasks(goals):
        arrays[f"observations/achieved_goal/{task}"] = seen[:, GOALS[task].observed]
        arrays[f"observations/desired_goal/{task}"] = np.tile(GOALS[task].target, (len(seen), 1))
    if episode.log_probs is not None:
        arrays["infos/action_log_probs"] = episode.log_probs
    return arrays


def _tasks(goals: Sequence[str]) -> list[str]:
    """The kitchen's tasks are the stock goals among these, or else all seven."""
    return [goal for goal in goals if goal in GOALS] or list(GOALS)
