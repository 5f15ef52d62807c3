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
from wrappers.goals import GOALS, Goal, GoalSet
from wrappers.stock import GRAVITY, MAX_STEPS, stock_kitchen


def as_minari(
    episodes: Sequence[Episode], goal_set: GoalSet, gravity: float | None
) -> tuple[Iterator[dict[str, Any]], dict[str, Any]]:
    """The episodes and the environment that `write_minari` takes.

    The kitchen's tasks are the episodes' stock goals. Without a `gravity`, replaying tells it.
    """
    gravity = gravity_of(episodes) if gravity is None else gravity
    shown = list(dict.fromkeys(episode.goal for episode in episodes))
    tasks = [goal for goal in shown if goal in GOALS] or list(GOALS)
    steps = max(MAX_STEPS, *map(len, episodes))
    with stock_kitchen(tasks, steps, GRAVITY if gravity is None else gravity) as kitchen:
        environment: dict[str, Any] = {
            "observation_space": kitchen.observation_space,
            "action_space": kitchen.action_space,
        }
        spec = kitchen.spec
    if gravity is None:
        warnings.warn(
            "Warning: the actions replay at neither stock gravity nor -1, so the dataset gets no "
            f"environment spec. If you know their gravity, convert with {argument('gravity')}.",
            stacklevel=2,
        )
    else:
        assert spec is not None
        # With this option the kitchen pays for a task at every step, as the rewards below do.
        options = spec.kwargs | {"remove_task_when_completed": False}
        environment["env_spec"] = dataclasses.replace(spec, kwargs=options)
    paid = [goal_set[goal] for goal in shown if not goal_set[goal].precise]
    return (_arrays(one, goal_set[one.goal], tasks, paid) for one in episodes), environment


def _arrays(episode: Episode, own: Goal, tasks: list[str], paid: list[Goal]) -> dict[str, Any]:
    """As in the D4RL datasets, the reward counts the goals in `paid` that hold after each step.

    An episode of a precise goal names it, and is paid for its own success alone.
    """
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
        arrays |= {GOAL_ATTRIBUTE: own.name, "rewards": arrays["terminations"].astype(float)}
    for task in tasks:
        arrays[f"observations/achieved_goal/{task}"] = seen[:, GOALS[task].observed]
        arrays[f"observations/desired_goal/{task}"] = np.tile(GOALS[task].target, (len(seen), 1))
    if episode.log_probs is not None:
        arrays["infos/action_log_probs"] = episode.log_probs
    return arrays
