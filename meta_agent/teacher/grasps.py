"""A goal's grasps: one for each place that its part starts at, and others for when that is blocked.

The built-in goals' grasps are in full_grasps.json, which scripts/find_grasps.py makes and
scripts/tune_full_grasps.py tunes.
"""

import functools
import json
import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent.teacher.search import Finding
from wrappers.goals import Goal, GoalError
from wrappers.grasp import Grasp
from wrappers.parts import PARTS

SHIPPED = Path(__file__).with_name("full_grasps.json")
Position = tuple[float, ...]


@dataclass(frozen=True)
class Approach:
    """How the teacher does a goal from one kind of start."""

    origin: Position
    """Where the goal's part starts."""
    obstacle: tuple[str, Position] | None
    """The one other part that is not at rest, and where it is."""
    finding: Finding


Grasps = dict[str, list[Approach]]
"""Each precise goal's approaches."""


def choose_grasp(goal: Goal, grasps: Grasps, observation: np.ndarray) -> Grasp:
    """The grasp that was found for the start most like this one."""
    if not goal.precise:
        return stock_grasp(goal)
    position, approaches = observation[goal.part.observed], grasps[goal.name]
    usual = min(
        (one for one in approaches if one.obstacle is None),
        key=lambda one: math.dist(one.origin, position),
    )
    for one in approaches:
        if one.obstacle and one.origin == usual.origin and one.finding.grasp != usual.finding.grasp:
            part, place = PARTS[one.obstacle[0]], one.obstacle[1]
            if math.dist(observation[part.observed], place) < math.dist(part.rest, place) / 2:
                return one.finding.grasp
    return usual.finding.grasp


def stock_grasp(goal: Goal) -> Grasp:
    """The stock goals end at a loose threshold, and have one grasp each."""
    if grasp := goal.grasp or _stock_grasps().get(goal.handle):
        return grasp
    raise GoalError(f"the teacher has no grasp for {goal.name}; declare the goal in a goal file")


def straight_grasp() -> Grasp:
    """The stock kettle's grasp in a run that must push it straight."""
    return _stock_grasps()["straight_push"]


@functools.cache
def shipped_grasps() -> Grasps:
    """Those of the built-in goals, at the stock gravity."""
    return grasps_from_stored(json.loads(SHIPPED.read_bytes()))


def write_shipped(grasps: Grasps) -> None:
    """Replaces those that ship. Each grasp and each approach gets a line."""
    text = json.dumps(grasps_to_stored(grasps))
    lines = re.sub(r' ?(\{"(?:yaw|origin)"|"\w+": \{"grasps")', r"\n\1", text)
    SHIPPED.write_text(f"{lines}\n")


def grasps_to_stored(grasps: Grasps) -> dict[str, Any]:
    """For each goal, its distinct `grasps`, and its `approaches`, which refer to them by number."""
    stored = {}
    for name, approaches in grasps.items():
        distinct = list(dict.fromkeys(one.finding.grasp for one in approaches))
        rows = [
            {
                "origin": one.origin,
                "obstacle": one.obstacle,
                "grasp": distinct.index(one.finding.grasp),
                "success": one.finding.success,
                "steps": one.finding.steps,
                "travel": one.finding.travel,
            }
            for one in approaches
        ]
        stored[name] = {"grasps": [grasp.to_table() for grasp in distinct], "approaches": rows}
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
    return Approach(tuple(row["origin"]), obstacle, finding)


@functools.cache
def _stock_grasps() -> dict[str, Grasp]:
    rows = tomllib.loads(Path(__file__).with_name("stock_grasps.toml").read_text("utf-8"))
    return {handle: Grasp(**row) for handle, row in rows.items()}
