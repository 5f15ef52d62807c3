"""A goal's grasps: one for each place that its part starts at, and more for hindered starts."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent.teacher.search import Finding
from wrappers.goals import Goal, GoalSet, Grasp
from wrappers.goals.goal import Blocker
from wrappers.kitchen import GRASPS_FILE
from wrappers.scene import Position, Scene

FEWEST_SUCCESSES = 0.15
"""A goal at which the teacher succeeds less often than this counts as one that can't be done."""
_BLOCKED = 1 / 3
"""An obstacle blocks a goal if it leaves the teacher less than this share of its usual success."""

Place = tuple[str, Position]
"""A part, and where it is."""


@dataclass(frozen=True)
class Approach:
    """How the teacher does a goal from one kind of start."""

    origin: Position
    """Where the goal's part starts."""
    obstacle: Place | None
    """The one other part that is not where the usual approach has it."""
    finding: Finding
    enabling: tuple[Place, ...] = ()
    """The parts that the usual approach needs moved. It has the others at rest."""


Grasps = dict[str, list[Approach]]
"""Each goal's approaches."""


def choose_grasp(scene: Scene, goal: Goal, grasps: Grasps, observation: np.ndarray) -> Grasp:
    """The goal's own grasp, or else the one that was found for the start most like this."""
    if goal.grasp:
        return goal.grasp
    position, approaches = observation[goal.part.observed], grasps[goal.name]
    unblocked = (one for one in approaches if one.obstacle is None)
    usual = min(unblocked, key=lambda one: math.dist(one.origin, position))
    for one in approaches:
        if one.obstacle and one.origin == usual.origin and one.finding.grasp != usual.finding.grasp:
            part, place = scene.parts[one.obstacle[0]], one.obstacle[1]
            way = math.dist(dict(usual.enabling).get(part.name, part.rest), place)
            if math.dist(observation[part.observed], place) < way / 2:
                return one.finding.grasp
    return usual.finding.grasp


def with_handles(goal_set: GoalSet, names: Iterable[str], grasps: Grasps) -> GoalSet:
    """The goals, of which these have their handles where the teacher takes hold."""
    goals = (goal_set[name] for name in names)
    return goal_set.replacing(g.held_by(g.grasp or grasps[g.name][0].finding.grasp) for g in goals)


def with_blockers(goal_set: GoalSet, grasps: Grasps, earlier: Grasps | None = None) -> GoalSet:
    """The goals, with the obstacles that these grasps can't get past added to their blockers.

    What was found `earlier` is left out, since practice may have corrected it.
    """
    goals = []
    for goal in (goal_set[name] for name in grasps if name in goal_set):
        approaches, old = grasps[goal.name], (earlier or {}).get(goal.name, ())
        usual = {one.origin: one.finding.success for one in approaches if one.obstacle is None}
        found = [
            Blocker(one.origin, *one.obstacle)
            for one in approaches
            if one.obstacle and one not in old
            if one.finding.success < max(FEWEST_SUCCESSES, _BLOCKED * usual[one.origin])
        ]
        goals.append(
            dataclasses.replace(goal, blockers=(*dict.fromkeys((*goal.blockers, *found)),))
        )
    return goal_set.replacing(goals)


@functools.cache
def shipped_grasps() -> Grasps:
    """Those of the built-in goals, in the stock kitchen."""
    return grasps_from_stored(json.loads(GRASPS_FILE.read_bytes()))


def grasps_to_stored(grasps: Grasps) -> dict[str, Any]:
    """For each goal, its distinct `grasps`, and its `approaches`, which refer to them by number."""
    stored = {}
    for name, approaches in grasps.items():
        distinct = list(dict.fromkeys(one.finding.grasp for one in approaches))
        rows = [
            {"origin": one.origin, "obstacle": one.obstacle, **vars(one.finding)}
            | {"grasp": distinct.index(one.finding.grasp)}
            | ({"enabling": one.enabling} if one.enabling else {})
            for one in approaches
        ]
        stored[name] = {"grasps": list(map(dataclasses.asdict, distinct)), "approaches": rows}
    return stored


def grasps_from_stored(stored: Mapping[str, Any]) -> Grasps:
    """The inverse of `grasps_to_stored`."""
    return {
        name: [_approach(row, entry["grasps"]) for row in entry["approaches"]]
        for name, entry in stored.items()
    }


def _approach(row: Mapping[str, Any], grasps: Sequence[Mapping[str, float]]) -> Approach:
    obstacle = row["obstacle"] and (row["obstacle"][0], tuple(row["obstacle"][1]))
    finding = Finding(Grasp(**grasps[row["grasp"]]), row["success"], row["steps"], row["travel"])
    enabling = tuple((part, tuple(place)) for part, place in row.get("enabling", ()))
    return Approach(tuple(row["origin"]), obstacle, finding, enabling)
