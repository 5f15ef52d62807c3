"""Scene files: a model, its gripper, and a line for each goal. docs/scenes.md describes them."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from brigade_errors import argument
from checkpoints.files import expanded
from checkpoints.toml_files import explained, parse_toml
from wrappers.goals import GoalError, GoalSet
from wrappers.goals.files import declared, declared_goals
from wrappers.goals.starts import at_rest, moved
from wrappers.scene import Model, Scene, SceneError, Variation
from wrappers.scene.measuring import measure_scene
from wrappers.scene.names import FREE, body_names, joint_names, listed, matching, site_names
from wrappers.simulators.agreement import fewest_substeps
from wrappers.simulators.own import facts_of

_Range = Annotated[pydantic.StrictFloat, pydantic.Field(ge=0, le=10)]


class _Table(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    pass


class _Robot(_Table):
    gripper: str
    home: list[pydantic.StrictFloat] | None = None


class _Variation(_Table):
    shift: Annotated[list[_Range], pydantic.Field(min_length=3, max_length=3)] = [0.0, 0.0, 0.0]
    turn: Annotated[pydantic.StrictFloat, pydantic.Field(ge=0, le=math.tau)] = 0.0


class _File(_Table):
    model: str
    robot: _Robot
    vary: dict[str, _Variation] = {}
    latches: dict[str, str] = {}
    goals: Annotated[dict[str, Any], pydantic.Field(min_length=1)]


def is_scene_file(path: str | Path) -> bool:
    """Whether this file brings a scene, rather than goals alone."""
    return not _content(path).keys().isdisjoint(("model", "robot"))


def read_scene_file(
    path: str | Path, stored: Scene | None = None, simulator: bytes = b""
) -> GoalSet:
    """The file's goals in its scene. Whatever makes no sense is refused by name.

    With the scene that a run has `stored`, the file must describe that one, and its goals join it.
    With a `simulator`, as `Scene` has it, the file describes that environment's model.
    """
    try:
        file = _File.model_validate(_content(path))
    except pydantic.ValidationError as error:
        raise SceneError(f"{path} {explained(error, [_File, _Robot, _Variation])}") from None
    try:
        model = Model.read(file.model, expanded(path).parent)
        model = dataclasses.replace(model, latches=_latches(model, file))
        if model.latches and not (simulator or stored):
            fault = f"[latches] need the environment that keeps them, as {argument('simulator')}"
            raise SceneError(fault)
        vary = tuple(_vary(model, file).items())
        home = None if file.robot.home is None else tuple(file.robot.home)
        scene = measure_scene(model, find_gripper(model, file.robot.gripper), home, vary)
        if stored:
            _check_same(scene, stored)
            return declared_goals(file.goals, GoalSet(stored, ()))
        scene = dataclasses.replace(scene, tolerances=_tolerances(scene, file))
        moved(scene, scene.reset_state, at_rest(scene), np.random.default_rng(0))
        if simulator:
            scene = _in_environment(scene, simulator)
        else:
            scene = dataclasses.replace(scene, fewer_substeps=fewest_substeps(scene))
        return declared_goals(file.goals, GoalSet(scene, ()))
    except (SceneError, GoalError) as error:
        raise type(error)(f"{path}: {error}") from None


def find_gripper(model: Model, typed: str) -> str:
    """The site or the body that the user means."""
    sites, bodies = site_names(lean := model.lean()), body_names(lean)
    if gripper := matching(typed, sites + bodies):
        return gripper
    raise SceneError(
        f"`gripper` names {typed!r}, which is no site or body of the model; the sites are "
        f"{listed(sites)}; the bodies are {listed(bodies[1:])}"
    )


def _content(path: str | Path) -> dict[str, Any]:
    if Path(path).suffix.lower() in (".xml", ".mjcf"):
        raise SceneError(f"{path} is a model; `brigade scene {path}` writes a scene file for it")
    return parse_toml(Path(path), names=["vary", "latches"])


def _vary(model: Model, file: _File) -> dict[str, Variation]:
    bodies, found = body_names(lean := model.lean())[1:], {}
    for typed, given in file.vary.items():
        if (name := matching(typed, bodies)) is None:
            raise SceneError(
                f"[vary] names {typed!r}, which is no body; the bodies are {listed(bodies)}"
            )
        body = lean.body(name)
        if body.mocapid[0] >= 0 or (body.jntnum[0] and lean.jnt_type[body.jntadr[0]] != FREE):
            raise SceneError(
                f"[vary] names {name}, which has a joint or is a mocap body; vary a free body, or "
                "a fixed one such as the body that it is mounted on"
            )
        if name in found:
            raise SceneError(f"[vary] names {name} twice")
        found[name] = Variation(tuple(given.shift), given.turn)
    return found


def _latches(model: Model, file: _File) -> dict[str, str]:
    joints, found = joint_names(lean := model.lean()), dict[str, str]()
    for name, typed in file.latches.items():
        if matching(name, [*joints, *found, "qpos", "qvel"]) or not name.isidentifier():
            raise SceneError(
                f"the latch {name!r} needs a name of its own, of letters, digits and _"
            )
        button = matching(typed, joints)
        if button is None or not lean.jnt_limited[joints.index(button)]:
            raise SceneError(
                f"the button of {name} must be a joint with a range, and is {typed!r}; the joints "
                f"are {listed(joints)}"
            )
        if button in found.values():
            raise SceneError(f"{button} is the button of two latches; it can have only one")
        found[name] = button
    return found


def _in_environment(scene: Scene, simulator: bytes) -> Scene:
    if scene.varied_bodies:
        raise SceneError(
            f"[vary] names the fixed body {next(iter(scene.varied_bodies))}, but in an environment "
            "of your own only free bodies can vary"
        )
    actions, seconds = facts_of(simulator)
    return dataclasses.replace(scene, actions=actions, step_seconds=seconds, fewer_substeps=1)


def _tolerances(scene: Scene, file: _File) -> dict[str, float]:
    """A part is kept in place as strictly as its strictest goal asks. A free body that has no goals
    is in place anywhere in its range."""
    bodies = [part for part in scene.parts.values() if part.is_free_body]
    found = {p.name: p.tolerance + math.hypot(*p.variation.shift) for p in bodies if p.variation}
    goals = [declared(name, row, scene) for name, row in file.goals.items()]
    goals.sort(key=lambda goal: -goal.tolerance)
    return found | {goal.part.name: goal.tolerance for goal in goals}


def _check_same(scene: Scene, stored: Scene) -> None:
    """Only what a scene file says counts, since the rest is measured."""
    facts = {
        "model": lambda one: (one.model.checksum, one.environment),
        "gripper": lambda one: one.robot.arm.names,
        "home": lambda one: one.reset_pose[one.robot.arm.qpos].tolist(),
        "[latches]": lambda one: one.model.latches,
        "[vary]": lambda one: dict(one.vary),
    }
    for name, read in facts.items():
        if read(scene) != read(stored):
            raise SceneError(
                f"its {name} is not the one that the run was trained with, and a run keeps its "
                "scene; start a new run"
            )
