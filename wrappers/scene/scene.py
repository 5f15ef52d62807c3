"""`Scene`: a model and a few declared facts, from which everything else is resolved by name."""

import dataclasses
import functools
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from wrappers.scene.joints import Joint, JointGroup, find_joints
from wrappers.scene.model import Model, SceneError, changes_between
from wrappers.scene.parts import Part, find_parts
from wrappers.scene.robot import Robot, robot_joints
from wrappers.scene.state import Layout, State, lay_out, layout_of

Point = tuple[float, float, float]
_LAYOUT = ("body_pos", "body_quat")


@dataclass(frozen=True)
class View:
    """A camera that is fixed to a body of the model. Its points are in that body's frame."""

    body: str
    position: Point
    target: Point
    up: Point
    degrees: float
    """The field of view, from top to bottom. A wider picture shows more at its sides."""


@dataclass(frozen=True, eq=False)
class Scene:
    """The fields are what a run stores. Two scenes with equal fields are equal."""

    name: str
    """What figures call it, as in "the stock kitchen"."""
    model: Model
    gripper: str
    """The model's site between the fingers."""
    environment: str | None = None
    """The Gymnasium environment that is its own physics. Without one, plain MuJoCo is."""
    step_seconds: float = 0.08
    """The time from one action to the next."""
    reach: float = 0.16
    """As `Robot.reach`."""
    reset: Mapping[str, float | list[float]] = field(default_factory=dict)
    """Where each joint is at the reset, if not where the model has it."""
    servo_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By joint, the targets that its servo takes, if not those that the model allows."""
    noise: list[float] | float = 0.0
    """The half-width of the uniform noise on each observed number."""
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """As `Part.tolerance`, by part."""
    obstacles: Mapping[str, float | list[float]] = field(default_factory=dict)
    """The parts that are large enough to be in the way, each with the factor on its position in the
    features."""
    workspace_centre: Point = (0.0, 0.0, 0.0)
    """The features give the gripper's position from here."""
    out_of_reach: tuple[str, ...] = ()
    """Links of the robot that can't reach the fixed bodies, so that practice need not check."""
    posture: tuple[float, ...] = ()
    """The arm's angles that the teacher leans towards, so that all goals share one way to stand."""
    lattice: tuple[tuple[float, ...], ...] = ()
    """The x, y and z of the points in free space by which the teacher plans its routes."""
    cameras: Mapping[str, View] = field(default_factory=dict)
    """The first is the one that videos show."""
    groups: Mapping[str, list[str]] = field(default_factory=dict)
    """Words that stand for several goals, such as `all`."""

    def to_table(self) -> dict[str, Any]:
        """The form in which a run stores it."""
        return dict(json.loads(self._text))

    @staticmethod
    def from_table(table: Mapping[str, Any]) -> "Scene":
        """The inverse of `to_table`."""
        return _from_text(json.dumps(table))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scene) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_text, (self._text,)

    def __repr__(self) -> str:
        return f"<Scene: {self.label()}>"

    def as_in(self, model: mujoco.MjModel) -> "Scene":
        """This scene with whatever has been changed in a model of it, and nothing else."""
        return self._with(self.model.as_in(model))

    def with_gravity(self, gravity: float) -> "Scene":
        """This scene with another vertical gravity, in m/s²."""
        if gravity == self.gravity:
            return self
        vector, changes = [*self._lean.opt.gravity[:2].tolist(), gravity], self.model.changes
        options = {**changes.get("opt", {}), "gravity": [float(value) for value in vector]}
        if vector == self.model.spec().option.gravity.tolist():
            del options["gravity"]
        changes = {name: rows for name, rows in (changes | {"opt": options}).items() if rows}
        return self._with(dataclasses.replace(self.model, changes=changes))

    def laid_out(self, layout: Layout) -> "Scene":
        """This scene with its bodies in these places."""
        kept = {name: rows for name, rows in self.model.changes.items() if name not in _LAYOUT}
        before, after = (dataclasses.replace(self.model, changes=kept).lean() for _ in range(2))
        lay_out(after, layout)
        changes = kept | changes_between(before, after)
        return self._with(dataclasses.replace(self.model, changes=changes))

    @property
    def gravity(self) -> float:
        return float(self._lean.opt.gravity[2])

    def is_built_in(self, goal: str) -> bool:
        """Whether the goal of this name comes with the scene."""
        return any(goal in group for group in self.groups.values())

    def label(self, *also: str) -> str:
        """What goes with every figure: whether it is the stock scene, and if not what differs.

        `also` has any differences in the test itself.
        """
        differences = []
        for name, rows in sorted(self.model.changes.items()):
            if name == "opt":
                differences += [f"gravity {self.gravity:g}" if o == "gravity" else o for o in rows]
            elif name in _LAYOUT:
                bodies = (self._lean.body(int(row)).name or "a body" for row in rows)
                differences += [f"{body} moved" for body in bodies]
            else:
                differences.append(name)
        listed = ", ".join(dict.fromkeys([*differences, *also]))
        return f"modified {self.name} ({listed})" if listed else f"stock {self.name}"

    @cached_property
    def joints(self) -> dict[str, Joint]:
        """Every joint, in the order in which an observation has them."""
        return self._found[0]

    @cached_property
    def observation_names(self) -> tuple[str, ...]:
        return self._found[1]

    @cached_property
    def observation_size(self) -> int:
        return len(self.observation_names)

    @cached_property
    def robot(self) -> Robot:
        return Robot.find(self._lean, self.gripper, self.joints, self.servo_ranges, self.reach)

    @cached_property
    def parts(self) -> dict[str, Part]:
        others = {n: joint for n, joint in self.joints.items() if n not in self.robot.joints.names}
        return find_parts(self._lean, others, self.reset_pose, self.tolerances)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self._lean)

    @cached_property
    def reset_pose(self) -> np.ndarray:
        """The `qpos` at the reset."""
        qpos = self._lean.qpos0.copy()
        for name, values in self.reset.items():
            qpos[self.joints[name].qpos] = values
        qpos.flags.writeable = False
        return qpos

    @property
    def reset_state(self) -> State:
        """The state at the reset, without noise."""
        return self.state(self.observe(self.reset_pose))

    def positions(self, observation: np.ndarray) -> np.ndarray:
        """The `qpos` inside one observation or many."""
        return observation.take(self._in_model_order.observed, axis=-1)

    def velocities(self, observation: np.ndarray) -> np.ndarray:
        """The `qvel` inside one observation or many."""
        return observation.take(self._in_model_order.observed_velocity, axis=-1)

    def observe(self, qpos: np.ndarray, qvel: np.ndarray | float = 0.0) -> np.ndarray:
        """The observation of these positions and velocities, without noise."""
        observation, joints = np.empty(self.observation_size), self._in_model_order
        observation[joints.observed], observation[joints.observed_velocity] = qpos, qvel
        return observation

    def state(self, observation: np.ndarray) -> State:
        """The state that an observation describes, taken at its word."""
        seen = observation.astype(np.float64)
        return State(self.positions(seen), self.velocities(seen), seen, self.layout)

    def posed(self, state: State, qpos: np.ndarray, qvel: np.ndarray | None = None) -> State:
        """The state with these positions and any velocities, and a reading with the same noise."""
        qvel = state.qvel if qvel is None else qvel
        observation = state.observation + self.observe(qpos - state.qpos, qvel - state.qvel)
        return State(qpos, qvel, observation, state.layout)

    def joints_in(self, model: mujoco.MjModel) -> JointGroup:
        """Where another model has this scene's joints. It may have others besides."""
        robot = self.robot.joints.names
        joints, names = find_joints(model, robot, [n for n in self.joints if n not in robot])
        if odd := set(names).symmetric_difference(self.observation_names):
            raise SceneError(f"the model has another kind of joint than the scene's for {min(odd)}")
        return JointGroup.of(list(joints.values()))

    def _with(self, model: Model) -> "Scene":
        return self if model == self.model else dataclasses.replace(self, model=model)

    @cached_property
    def _text(self) -> str:
        table = dataclasses.asdict(self)
        table["model"]["changes"] = dict(sorted(self.model.changes.items()))
        return json.dumps(table)

    @cached_property
    def _lean(self) -> mujoco.MjModel:
        return self.model.lean()

    @cached_property
    def _found(self) -> tuple[dict[str, Joint], tuple[str, ...]]:
        arm, fingers = robot_joints(self._lean, self.gripper)
        every = (self._lean.joint(number).name for number in range(self._lean.njnt))
        return find_joints(self._lean, arm + fingers, [n for n in every if n not in arm + fingers])

    @cached_property
    def _in_model_order(self) -> JointGroup:
        return JointGroup.of(sorted(self.joints.values(), key=lambda joint: joint.qpos.start))


@functools.lru_cache(maxsize=16)
def _from_text(text: str) -> Scene:
    """Equal scenes share what has been resolved, so passing one to a worker costs little."""
    table = json.loads(text)
    model = Model(**table["model"])
    if model.read_checksum() != model.checksum != "":
        warnings.warn(f"{model.file} has changed since this scene was stored", stacklevel=1)
    cameras = {name: View(**view) for name, view in table.get("cameras", {}).items()}
    return Scene(**table | {"model": model, "cameras": cameras})
