"""Cutting a recorded trajectory, which may do several goals, into episodes of one goal each."""

from collections.abc import Sequence

import numpy as np

from buffers import Episode, Outcome
from meta_agent.data.formats.checks import if_known
from meta_agent.data.formats.minari import Trajectory
from wrappers.goals import Goal
from wrappers.goals.goal import SLACK
from wrappers.kitchen import stock_goals


def cut_by_task(trajectory: Trajectory) -> list[Episode]:
    """An episode for each task that the stock environment pays for, from where it paid the last.

    A goal that was satisfied from the start teaches nothing, nor does what follows the last goal.
    """
    reached_at = [
        (int((goal.distance(trajectory.observations) < goal.tolerance).argmax()), name)
        for name, goal in stock_goals().items()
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
    observations, actions, log_probs, _ = trajectory
    success = goal.is_done(observations[-1])
    outcome = Outcome.SUCCESS if success else Outcome.TIMEOUT
    return Episode(goal.name, observations, actions, outcome, success, _known(log_probs))


def _cut(trajectory: Trajectory, successes: list[tuple[int, str]]) -> list[Episode]:
    """`successes` has the step and the goal of each."""
    observations, actions, log_probs, _ = trajectory
    episodes = []
    for end, goal in sorted(successes, key=lambda success: success[0]):
        start = max((step for step, _ in successes if step < end), default=0)
        parts = observations[start : end + 1], actions[start:end]
        known = _known(log_probs, slice(start, end))
        episodes.append(Episode(goal, *parts, Outcome.SUCCESS, demonstration=True, log_probs=known))
    return episodes


def _known(log_probs: np.ndarray | None, steps: slice = slice(None)) -> np.ndarray | None:
    return None if log_probs is None else if_known(log_probs[steps])
