"""Goals as files declare them, which docs/goals.md describes."""

import dataclasses
import math
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from brigade_errors import argument
from checkpoints.toml_files import explained, parse_toml
from wrappers.goals.goal import Goal, GoalError
from wrappers.goals.goal_set import MOST_GOALS, GoalSet
from wrappers.goals.grasp import Grasp
from wrappers.goals.resting import resting_spot
from wrappers.goals.starts import at, places
from wrappers.scene import Part, Scene, SceneError
from wrappers.scene.frames import Frame
from wrappers.scene.names import body_names, joint_names, lineage, listed, matching

_FINEST_FOR_A_BODY = 0.02
"""The least tolerance of a free body, in metres, in a scene of size 1."""


class _Declaration(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    joint: str | None = None
    body: str | None = None
    latch: str | None = None
    to: pydantic.StrictFloat | list[pydantic.StrictFloat]
    within: pydantic.StrictFloat | None = pydantic.Field(None, gt=0)
    in_: str | None = pydantic.Field(None, alias="in")
    upright: pydantic.StrictBool | None = None
    say: list[str] | str = []
    handle: str | None = None
    grasp: Grasp | None = None


def read_goal_file(path: str | Path, known: GoalSet) -> GoalSet:
    """A user's goals, to go beside the `known` ones. One that makes no sense is refused by name."""
    content = parse_toml(Path(path))
    rows = content.pop("goals", None)
    if "model" in content:
        raise GoalError(f"{path} is a scene file; give it as {argument('scene')}")
    if content or not rows or not isinstance(rows, dict):
        found = f", not {next(iter(content))!r}" if content else ""
        raise GoalError(f"{path} must hold one table for each goal, such as [goals.my_goal]{found}")
    try:
        return declared_goals(rows, known)
    except (GoalError, SceneError) as error:
        raise GoalError(f"{path}: {error}") from None


def declared_goals(rows: Mapping[str, Any], known: GoalSet) -> GoalSet:
    """The goals that these tables stand for, each checked in the scene of the `known` ones."""
    if len(rows) > MOST_GOALS:
        raise GoalError(f"it declares {len(rows):,} goals; the limit is {MOST_GOALS}")
    scene = known.scene
    goals = GoalSet(scene, (_placed(declared(*row, scene), scene) for row in rows.items()))
    every = known.including(goals.values())
    for goal in goals.values():
        _check_way(goal, every)
    return goals


def declared(name: str, row: Any, scene: Scene) -> Goal:
    """The goal that a table of a goal file stands for."""
    if not isinstance(row, dict):
        raise GoalError(f"the goal {name!r} must be a table, with `joint` or `body`, and `to`")
    try:
        given = _Declaration.model_validate(row)
    except pydantic.ValidationError as error:
        raise GoalError(f"the goal {name!r} {explained(error, [_Declaration, Grasp])}") from None
    part = _part(name, given, scene)
    if given.handle and not matching(given.handle, [part.site or ""]):
        only = (
            f"the only handle of {part.name} is {part.site}" if part.site else "a handle is found"
        )
        raise GoalError(f"the goal {name!r}: {only}; to hold the part elsewhere, give a `grasp`")
    target = tuple(given.to) if isinstance(given.to, list) else (given.to,)
    sizes = [3] if given.in_ else sorted({2, len(part.rest)}) if part.is_free_body else [1]
    if not part.is_free_body and (given.in_ or given.upright is not None):
        raise GoalError(f"the goal {name!r}: `in` and `upright` are for free bodies")
    if len(target) not in sizes:
        wanted = " or ".join(map(str, sizes))
        raise GoalError(f"the goal {name!r} needs a target of {wanted} finite numbers")
    sentences = [given.say] if isinstance(given.say, str) else given.say
    say = tuple(unicodedata.normalize("NFC", " ".join(one.split())) for one in sentences)
    for one in say:
        if not one or "Cc" in map(unicodedata.category, one):
            raise GoalError(f"the goal {name!r} has a `say` that is blank or is not text: {one!r}")
    goal = Goal.usual(name, part, target, given.within)
    frame = _frame(goal, given.in_, scene) if given.in_ else None
    upright = goal.upright and given.upright is not False
    goal = dataclasses.replace(goal, upright=upright, frame=frame, home=scene.home)
    return dataclasses.replace(goal, say=say, grasp=given.grasp)


def _part(name: str, given: _Declaration, scene: Scene) -> Part:
    """The part with this joint or on this body. Either key may name either."""
    named = [one for one in (given.joint, given.body, given.latch) if one is not None]
    if len(named) != 1:
        raise GoalError(f"the goal {name!r} needs either `joint` or `body`, or else a `latch`")
    typed, parts = named[0], scene.parts.values()
    by_joint, by_body = dict(scene.parts), {part.body: part for part in parts}
    for known in (by_joint, by_body) if given.body is None else (by_body, by_joint):
        if found := matching(typed, known):
            if known[found].name.startswith("(") and not known[found].is_free_body:
                raise GoalError(
                    f"the goal {name!r}: the joint of {known[found].body or typed} has no name; "
                    'give it one in the model, as in <joint name="...">'
                )
            return known[found]
    fault = f"{typed} {_why_no_part(typed, scene)}"
    bodies = listed(part.body for part in parts if part.is_free_body)
    joints = listed(part.name for part in parts if not part.is_free_body)
    raise GoalError(
        f"the goal {name!r}: {fault}; the parts are {joints}; and free bodies: {bodies}"
    )


def _why_no_part(typed: str, scene: Scene) -> str:
    own = scene.robot.joints.names
    if matching(typed, own) or matching(typed, (name.partition(":")[2] for name in own)):
        return "is one of the robot's own joints"
    for part in scene.parts.values():
        if part.follower and matching(typed, [part.follower[0].name]):
            return f"only follows {part.name}, so move that"
        if part.button and matching(typed, [part.button.joint.name]):
            return f"is the button of the latch {part.name}, so set that"
    if matching(typed, scene.joints):
        return "is a ball joint, has an actuator, has no collision shape, or never comes to rest"
    if matching(typed, body_names(scene.lean)):
        return "is a body with no hinge, slide or free joint that the robot could move"
    return f"is not a part of the {scene.name}"


def _frame(goal: Goal, typed: str, scene: Scene) -> Frame:
    model, bodies = scene.lean, body_names(scene.lean)
    if (body := matching(typed, bodies)) is None:
        fault = f"`in` names {typed!r}, which is no body; the bodies are {listed(bodies)}"
        raise GoalError(f"the goal {goal.name!r}: {fault}")
    own = model.jnt_bodyid[joint_names(model).index(goal.part.name)]
    if own in lineage(model, bodies.index(body)) or bodies.index(body) in scene.robot.bodies:
        raise GoalError(f"the goal {goal.name!r}: `in` must name neither its body nor the robot")
    return Frame.of(scene, body)


def _placed(goal: Goal, scene: Scene) -> Goal:
    """The goal, provided that its part can be there. A free body's gets its `spot`."""
    part, finest = goal.part, round(_FINEST_FOR_A_BODY * scene.size, 3)
    if part.button and goal.target[0] not in (0, 1):
        raise GoalError(f"the goal {goal.name!r}: a latch is set to 0 or to 1")
    if part.limits:
        if not part.limits[0] <= goal.target[0] <= part.limits[1]:
            fault = "is outside the range of {}, {:g} to {:g}".format(part.name, *part.limits)
            raise GoalError(f"the goal {goal.name!r}: to = {goal.target[0]:g} {fault}")
        return goal
    if goal.tolerance < finest:
        raise GoalError(
            f"the goal {goal.name!r}: within = {goal.tolerance:g} is too fine; a body needs at "
            f"least {finest:g}, since episodes start with it moved by about that much"
        )
    if part.variation and goal.tolerance < (shift := max(part.variation.shift)):
        raise GoalError(
            f"the goal {goal.name!r}: [vary] shifts {part.name} by up to {shift:g}, "
            f"but a body with goals starts within = {goal.tolerance:g} of one of its places; "
            "shift it less, or add goals for more places"
        )
    if len(part.rest) == 2 and (goal.frame or not goal.upright):
        raise GoalError(
            f"the goal {goal.name!r} can have neither `in` nor "
            f"`upright`: in the built-in {scene.name}, {part.name} keeps to one height"
        )
    spot = resting_spot(scene, goal)
    return dataclasses.replace(goal, spot=spot) if len(part.rest) == 3 else goal


def _check_way(goal: Goal, known: GoalSet) -> None:
    """Refuses a goal whose part has nowhere else to start from."""
    rest, starts = at(goal.part, goal.part.rest), places(known, goal.part)
    room = max(math.dist(goal.place, start.place) - start.tolerance for start in starts)
    if (way := math.dist(goal.place, rest.place)) > rest.tolerance:  # it is meant to leave its rest
        room = min(room, way)
    if goal.tolerance >= room:
        remedy = f"make it less than {room:.3g}" if room > 0 else "move the target further"
        raise GoalError(
            f"the goal {goal.name!r}: within = {goal.tolerance:g} is wider than the way, so the "
            f"goal could hold where an episode starts; {remedy}"
        )
