"""`brigade goals check`: what the teacher finds for some goals, before any training."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from meta_agent.teacher.grasps import Approach, Grasps
from meta_agent.teacher.search import Situation, try_grasp
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.starts import at_rest, nearest, origins, places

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
            "enabled_by": [{"part": part, "at": place} for part, place in one.enabling],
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
    scene, usual = goal_set.scene, {one.origin: one for one in approaches if one.obstacle is None}
    for origin in origins(goal_set, goal):
        start, approach = at_rest(scene) | {goal.part.name: origin}, usual[origin.place]
        for part, place in approach.enabling:
            start[part] = nearest(places(goal_set, scene.parts[part]), place)
        situation = Situation(scene, goal, (start,))
        for seed in range(_TAKES):
            seen: list[np.ndarray] = []
            if try_grasp(situation, approach.finding.grasp, seed, seen.append).success:
                break
        yield seen
