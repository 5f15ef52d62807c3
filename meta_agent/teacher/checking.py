"""Checking goals before any training: whether the teacher can do each, and how often."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from meta_agent.teacher.grasps import Approach, Grasps
from meta_agent.teacher.survey import find_grasps
from meta_agent.teacher.trials import Situation, try_grasp
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.starts import at_rest, origins

_TAKES = 5


def check_goals(
    goal_set: GoalSet, names: Sequence[str], say: Callable[[str], None]
) -> tuple[Grasps, dict[str, str]]:
    """The grasps that training these goals would find, and why any of the goals can't be done."""
    grasps: Grasps = {}
    faults = {}
    for name in names:
        try:
            grasps = find_grasps(goal_set, [name], grasps, say=say)
        except GoalError as error:
            faults[name] = str(error)
    return find_grasps(goal_set, list(grasps), grasps, say=say), faults


def summarise(approaches: Sequence[Approach]) -> list[dict[str, Any]]:
    """A goal's figures, for each kind of start."""
    return [
        {
            "from": one.origin,
            "obstacle": one.obstacle and {"part": one.obstacle[0], "at": one.obstacle[1]},
            "success": one.finding.success,
            "steps": one.finding.steps,
            "grasp": dataclasses.asdict(one.finding.grasp),
        }
        for one in approaches
    ]


def demonstrations(
    goal_set: GoalSet, goal: Goal, approaches: Sequence[Approach]
) -> Iterator[list[np.ndarray]]:
    """From each of the goal's origins, the observations of the first of a few tries to succeed."""
    grasps = {one.origin: one.finding.grasp for one in approaches if one.obstacle is None}
    for origin in origins(goal_set, goal):
        start = at_rest(goal_set.scene) | {goal.part.name: origin}
        situation = Situation(goal_set.scene, goal.letting_go(False), (start,))
        for seed in range(_TAKES):
            seen: list[np.ndarray] = []
            if try_grasp(situation, grasps[origin.place], seed, seen.append).success:
                break
        yield seen
