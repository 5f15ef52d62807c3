"""Goals as files declare them, which docs/goals.md describes. The built-in twenty are one file."""

import difflib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from checkpoints.toml_files import parse_toml
from wrappers.goals import FULL_FILE, GOALS, Goal, GoalError, GoalSet
from wrappers.grasp import Grasp
from wrappers.parts import PARTS, Part, can_stand
from wrappers.scene import SCENE

_SETTLED_SHARE = 0.7
"""A controller hands over once it is within this share of the tolerance."""
_TOLERANCE_SHARE = 0.09
"""The usual tolerance of a joint that no built-in goal moves, as a share of its range."""
_FINEST_FOR_A_BODY = 0.02
"""The least tolerance of a free body, in metres."""


class _Declaration(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    joint: str | None = None
    body: str | None = None
    to: pydantic.StrictFloat | list[pydantic.StrictFloat]
    within: pydantic.StrictFloat | None = pydantic.Field(None, gt=0)
    say: list[str] | str = []
    handle: str | None = None
    grasp: Grasp | None = None


def read_goal_file(path: str | Path) -> GoalSet:
    """A user's goals. One that makes no sense is refused, by its name."""
    content = parse_toml(Path(path))
    rows = content.pop("goals", None)
    if content or not rows or not isinstance(rows, dict):
        found = f", not {next(iter(content))!r}" if content else ""
        raise GoalError(f"{path} must hold one table for each goal, such as [goals.my_goal]{found}")
    try:
        goals = GoalSet(_checked(_declared(name, row, FULL)) for name, row in rows.items())
        BUILT_IN.including(goals.values())
    except GoalError as error:
        raise GoalError(f"{path}: {error}") from None
    return goals


def known_goals(goal_file: str | Path | None = None) -> GoalSet:
    """Every goal that can be named: the stock seven, the built-in twenty, and this file's."""
    return BUILT_IN if goal_file is None else BUILT_IN.including(read_goal_file(goal_file).values())


def at_rest(part: Part) -> Goal:
    """The goal of leaving a part where the stock reset has it."""
    tolerance = _usual_tolerance(part, FULL)
    name = f"{part.name} at rest"
    return Goal(name, (part.name,), part.rest, part.handle, tolerance, tolerance, precise=True)


def _declared(name: str, row: Any, built_in: Mapping[str, Goal]) -> Goal:
    try:
        given = _Declaration.model_validate(row)
    except pydantic.ValidationError as error:
        raise GoalError(f"the goal {name!r} {_explained(error)}") from None
    part = _part(name, given)
    target = tuple(given.to) if isinstance(given.to, list) else (given.to,)
    within = given.within or _usual_tolerance(part, built_in)
    say = (given.say,) if isinstance(given.say, str) else tuple(given.say)
    if given.handle and given.handle.lower() != part.handle:
        raise GoalError(
            f"the goal {name!r}: the only handle of {part.name} is {part.handle}; to hold the "
            "part elsewhere, give a `grasp`"
        )
    settled = _SETTLED_SHARE * within
    return Goal(name, (part.name,), target, part.handle, within, settled, True, say, given.grasp)


def _explained(error: pydantic.ValidationError) -> str:
    """One of pydantic's findings. A misspelt key comes first, since it causes the others."""
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    fault = min(error.errors(), key=lambda fault: fault["type"] not in unknown)
    if not fault["loc"]:
        return "must be a table, with `joint` or `body`, and `to`"
    if fault["type"] in unknown:
        key = str(fault["loc"][-1])
        keys = list(_Declaration.model_fields if len(fault["loc"]) == 1 else vars(Grasp()))
        close = difflib.get_close_matches(key, keys, 1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(keys)}"
        return f"has an unknown key {key!r}; {hint}"
    if fault["type"] == "missing":
        return f"needs the key `{fault['loc'][0]}`"
    key = ".".join(map(str, fault["loc"][: 2 if fault["loc"][0] == "grasp" else 1]))
    return f"has a wrong `{key}`, {fault['input']!r}: {fault['msg'].lower()}"


def _part(name: str, given: _Declaration) -> Part:
    if (given.joint is None) == (given.body is None):
        raise GoalError(f"the goal {name!r} needs either `joint` or `body`")
    typed = (given.joint or given.body or "").strip().lower().replace(" ", "_")
    for part in PARTS.values():
        if part.name.lower() == typed:
            return part
        if part.follower and part.follower[0].lower() == typed:
            raise GoalError(f"the goal {name!r}: {typed} only follows {part.name}; move that")
    what = (
        "is one of the robot's own joints"
        if any(typed in (joint, joint.partition(":")[2]) for joint in SCENE.action_names)
        else "is not a part of the kitchen"
    )
    raise GoalError(f"the goal {name!r}: {typed} {what}; the parts are {', '.join(PARTS)}")


def _usual_tolerance(part: Part, built_in: Mapping[str, Goal]) -> float:
    for goal in built_in.values():
        if goal.part == part:
            return goal.tolerance
    assert part.limits
    return round(_TOLERANCE_SHARE * (part.limits[1] - part.limits[0]), 3)


def _checked(goal: Goal) -> Goal:
    """The goal, provided that its part can be there, and has somewhere else to start from."""
    part, rest = goal.part, at_rest(goal.part)
    if part.limits and not part.limits[0] <= goal.target[0] <= part.limits[1]:
        fault = "is outside the range of {}, {:g} to {:g}".format(part.name, *part.limits)
        raise GoalError(f"the goal {goal.name!r}: to = {goal.target[0]:g} {fault}")
    if part.free and not can_stand(part, goal.target):
        raise GoalError(
            f"the goal {goal.name!r}: to = {list(goal.target)} is off the worktop, or inside "
            "something on it"
        )
    if part.free and goal.tolerance < _FINEST_FOR_A_BODY:
        raise GoalError(
            f"the goal {goal.name!r}: within = {goal.tolerance:g} is too fine; a body needs at "
            f"least {_FINEST_FOR_A_BODY:g}, since every episode starts with it moved by that much"
        )
    starts = [rest, *(other for other in FULL.values() if other.part == part)]
    room = max(math.dist(goal.place, start.place) - start.tolerance for start in starts)
    if (way := math.dist(goal.place, rest.place)) > rest.tolerance:  # it is meant to leave its rest
        room = min(room, way)
    if goal.tolerance >= room:
        remedy = f"make it less than {room:.3g}" if room > 0 else "move the target further"
        raise GoalError(
            f"the goal {goal.name!r}: within = {goal.tolerance:g} is wider than the way, so the "
            f"goal could hold where an episode starts; {remedy}"
        )
    return goal


FULL = GoalSet(_declared(name, row, {}) for name, row in parse_toml(FULL_FILE)["goals"].items())
BUILT_IN = GOALS | FULL
