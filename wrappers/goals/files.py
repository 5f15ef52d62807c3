"""Goals as files declare them, which docs/goals.md describes."""

import dataclasses
import difflib
import math
import unicodedata
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import pydantic

from checkpoints.toml_files import parse_toml
from wrappers.goals.goal import Goal, GoalError
from wrappers.goals.goal_set import MOST_GOALS, GoalSet
from wrappers.goals.grasp import Grasp
from wrappers.goals.starts import at, places
from wrappers.scene import Part, Position, Scene

_FINEST_FOR_A_BODY = 0.02
"""The least tolerance of a free body, in metres."""
_FOOTPRINT = 0.06
"""A free body stands on something if there is support this many metres around its centre."""


class _Declaration(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    joint: str | None = None
    body: str | None = None
    to: pydantic.StrictFloat | list[pydantic.StrictFloat]
    within: pydantic.StrictFloat | None = pydantic.Field(None, gt=0)
    say: list[str] | str = []
    handle: str | None = None
    grasp: Grasp | None = None


def read_goal_file(path: str | Path, known: GoalSet) -> GoalSet:
    """A user's goals, to go beside the `known` ones. One that makes no sense is refused by name."""
    content = parse_toml(Path(path))
    rows = content.pop("goals", None)
    if content or not rows or not isinstance(rows, dict):
        found = f", not {next(iter(content))!r}" if content else ""
        raise GoalError(f"{path} must hold one table for each goal, such as [goals.my_goal]{found}")
    if len(rows) > MOST_GOALS:
        raise GoalError(f"{path} declares {len(rows):,} goals; the limit is {MOST_GOALS}")
    try:
        scene = known.scene
        goals = GoalSet(scene, (_checked(declared(*row, scene), known) for row in rows.items()))
        known.including(goals.values())
    except GoalError as error:
        raise GoalError(f"{path}: {error}") from None
    return goals


def declared(name: str, row: Any, scene: Scene) -> Goal:
    """The goal that a table of a goal file stands for."""
    try:
        given = _Declaration.model_validate(row)
    except pydantic.ValidationError as error:
        raise GoalError(f"the goal {name!r} {_explained(error)}") from None
    part = _part(name, given, scene)
    if given.handle and given.handle.lower() != part.handle:
        raise GoalError(
            f"the goal {name!r}: the only handle of {part.name} is {part.handle}; to hold the "
            "part elsewhere, give a `grasp`"
        )
    target = tuple(given.to) if isinstance(given.to, list) else (given.to,)
    if len(target) != len(part.rest):
        raise GoalError(f"the goal {name!r} needs a target of {len(part.rest)} finite numbers")
    sentences = [given.say] if isinstance(given.say, str) else given.say
    say = tuple(unicodedata.normalize("NFC", " ".join(one.split())) for one in sentences)
    for one in say:
        if not one or "Cc" in map(unicodedata.category, one):
            raise GoalError(f"the goal {name!r} has a `say` that is blank or is not text: {one!r}")
    goal = Goal.usual(name, part, target, given.within)
    return dataclasses.replace(goal, say=say, grasp=given.grasp)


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


def _part(name: str, given: _Declaration, scene: Scene) -> Part:
    if (given.joint is None) == (given.body is None):
        raise GoalError(f"the goal {name!r} needs either `joint` or `body`")
    typed = (given.joint or given.body or "").strip().lower().replace(" ", "_")
    for part in scene.parts.values():
        if part.name.lower() == typed:
            return part
        if part.follower and part.follower[0].name.lower() == typed:
            raise GoalError(f"the goal {name!r}: {typed} only follows {part.name}; move that")
    what = (
        "is one of the robot's own joints"
        if any(typed in (joint, joint.partition(":")[2]) for joint in scene.robot.joints.names)
        else f"is not a part of the {scene.name}"
    )
    raise GoalError(f"the goal {name!r}: {typed} {what}; the parts are {', '.join(scene.parts)}")


def _checked(goal: Goal, known: GoalSet) -> Goal:
    """The goal, provided that its part can be there, and has somewhere else to start from."""
    part, rest = goal.part, at(goal.part, goal.part.rest)
    if part.limits and not part.limits[0] <= goal.target[0] <= part.limits[1]:
        fault = "is outside the range of {}, {:g} to {:g}".format(part.name, *part.limits)
        raise GoalError(f"the goal {goal.name!r}: to = {goal.target[0]:g} {fault}")
    if part.is_free_body and not _can_stand(known.scene, part, goal.place):
        raise GoalError(
            f"the goal {goal.name!r}: to = {list(goal.target)} is off the worktop, or inside "
            "something on it"
        )
    if part.is_free_body and goal.tolerance < _FINEST_FOR_A_BODY:
        raise GoalError(
            f"the goal {goal.name!r}: within = {goal.tolerance:g} is too fine; a body needs at "
            f"least {_FINEST_FOR_A_BODY:g}, since every episode starts with it moved by that much"
        )
    starts = places(known, part)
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


def _can_stand(scene: Scene, part: Part, position: Position) -> bool:
    """Whether a free body at this x and y would be supported, and inside nothing."""
    model = scene.model.lean()
    data, height = mujoco.MjData(model), part.height + 0.03
    data.qpos[:] = scene.reset_pose
    part.put(data.qpos, (*position, part.height + 10.0))  # out of the rays' way
    mujoco.mj_forward(model, data)
    for offset in _FOOTPRINT * np.vstack((np.eye(2), -np.eye(2))):
        above, down = np.append(position + offset, height), np.array([0.0, 0.0, -1.0])
        drop = mujoco.mj_ray(model, data, above, down, None, 1, -1, np.zeros(1, np.int32))
        if not 0 < drop < 0.06:
            return False
    part.put(data.qpos, (*position, height))
    mujoco.mj_forward(model, data)
    pairs = data.contact.geom
    own = model.body_rootid[model.geom_bodyid[pairs]] == model.joint(part.name).bodyid[0]
    return not (own.any(axis=1) & ~scene.robot.owns(model)[pairs].any(axis=1)).any()
