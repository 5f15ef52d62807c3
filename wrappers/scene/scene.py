"""`Scene`: a model and a few declared facts, from which everything else is resolved by name."""

import dataclasses
import functools
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from wrappers.scene.actions import OwnActions
from wrappers.scene.actuators import Gains
from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import Point
from wrappers.scene.handles import Handle
from wrappers.scene.joints import Joint, JointGroup, find_joints
from wrappers.scene.layout import AXES, Layout, Variation, VariedBodies, lay_out, layout_of
from wrappers.scene.model import Model, changes_between
from wrappers.scene.names import joint_names, plain
from wrappers.scene.parts import Part, find_parts
from wrappers.scene.robot import Hand, Robot, robot_joints
from wrappers.scene.state import State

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
    """The model's site between the fingers, or its hand's body."""
    environment: str | None = None
    """The Gymnasium environment that is its own physics. Without one, plain MuJoCo is."""
    step_seconds: float = 0.08
    """The time from one action to the next."""
    reach: float | list[float] = 0.16
    """As `Robot.reach`."""
    reset: Mapping[str, float | list[float]] = field(default_factory=dict)
    """Where each joint is at the reset, if not where the model has it."""
    servo_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By joint or tendon, the targets that its servo takes, if not those that the model allows."""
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
    """The arm's `home`, if that is not its pose at the reset."""
    lattice: tuple[tuple[float, ...], ...] = ()
    """The x, y and z of the points in free space by which the teacher plans its routes."""
    cameras: Mapping[str, View] = field(default_factory=dict)
    """The first is the one that videos show."""
    groups: Mapping[str, list[str]] = field(default_factory=dict)
    """Words that stand for several goals, such as `all`."""
    vary: Mapping[str, Variation] = field(default_factory=dict)
    """The bodies that stand elsewhere in each episode."""
    size: float = 1.0
    """The factor on the distances that the features and the teacher go by. It is below 1 for an arm
    that is shorter than about a metre."""
    hand: Hand | None = None
    """Without it the gripper is its site, and each finger's position is its distance from there."""
    gains: Mapping[str, Gains] = field(default_factory=dict)
    """Those of our servos on the torque motors, by joint or tendon."""
    handles: Mapping[str, Handle] = field(default_factory=dict)
    """The parts, each with a first guess at where to hold it. Without any, the parts are the bodies
    that have a site, and that site marks the handle."""
    scales: Mapping[str, float | list[float]] = field(default_factory=dict)
    """As `obstacles`, for the other parts."""
    fewer_substeps: int = 4
    """Practice takes one substep for so many of the scene's own. With 1 it is no different."""
    actions: OwnActions | None = None
    """If a user's environment is its own physics, that environment's actions."""
    simulator: bytes = b""
    """The function that makes that environment, pickled. It is not stored, and not compared."""

    def to_table(self) -> dict[str, Any]:
        """The form in which a run stores it."""
        return dict(json.loads(self._text))

    @staticmethod
    def from_table(table: Mapping[str, Any], folder: Path | None = None) -> "Scene":
        """The inverse of `to_table`. `folder` is where `Model.store` has kept a user's files."""
        return _from_text(json.dumps(table), Model(**table["model"]).stored_in(folder).files)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scene) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_text, (self._text, self.model.files, self.simulator)

    def __repr__(self) -> str:
        return f"<Scene: {self.label()}>"

    def as_in(self, model: mujoco.MjModel) -> "Scene":
        """This scene with whatever has been changed in a model of it, and nothing else."""
        return self._with(self.model.as_in(model))

    def with_gravity(self, gravity: float | None) -> "Scene":
        """This scene with another vertical gravity, in m/s², or with None that of its file."""
        gravity = self.own_gravity if gravity is None else gravity
        if gravity == self.gravity:
            return self
        vector, changes = [*self.lean.opt.gravity[:2].tolist(), gravity], self.model.changes
        options = {**changes.get("opt", {}), "gravity": [float(value) for value in vector]}
        if gravity == self.own_gravity:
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
        return float(self.lean.opt.gravity[2])

    @cached_property
    def own_gravity(self) -> float:
        """The vertical gravity in its model's file."""
        return float(dataclasses.replace(self.model, changes={}).lean().opt.gravity[2])

    @property
    def physical(self) -> "Scene":
        """This scene without its advice on how to move in it. Runs that differ only by that play in
        the same world, and each of their goals knows its own home."""
        return dataclasses.replace(self, posture=(), lattice=())

    def has_parts_of(self, other: "Scene") -> bool:
        """Whether the two differ at most by changes to one model, so that goals fit both."""
        files = [(one.model.file, one.environment or one.model.checksum) for one in (self, other)]
        others = [(one.varied_bodies, one.model.latches, one.actions) for one in (self, other)]
        return files[0] == files[1] and others[0] == others[1]

    def is_built_in(self, goal: str) -> bool:
        """Whether the goal of this name comes with the scene."""
        return any(goal in group for group in self.groups.values())

    def label(self, *also: str) -> str:
        """What goes with every figure: the scene's name, and whatever differs from its file.

        `also` has any differences in the test itself.
        """
        differences = []
        for name, rows in sorted(self.model.changes.items()):
            if name == "opt":
                differences += [f"gravity {self.gravity:g}" if o == "gravity" else o for o in rows]
            elif name in _LAYOUT:
                bodies = (self.lean.body(int(row)).name or "a body" for row in rows)
                differences += [f"{body} moved" for body in bodies]
            else:
                differences.append(name)
        listed = ", ".join(dict.fromkeys([*differences, *also]))
        unchanged = f"stock {self.name}" if self.environment else self.name
        return f"modified {self.name} ({listed})" if listed else unchanged

    @cached_property
    def joints(self) -> dict[str, Joint]:
        """Every joint, in the order in which an observation has them."""
        return self._found[0]

    @cached_property
    def observation_names(self) -> tuple[str, ...]:
        placement = (f"layout/{body}.{axis}" for body in self.varied_bodies for axis in AXES)
        return (*self._found[1], *placement)

    @cached_property
    def observation_size(self) -> int:
        return len(self.observation_names)

    @cached_property
    def placed(self) -> slice:
        """Where an observation has the placement of the varied fixed bodies."""
        return slice(len(self._found[1]), self.observation_size)

    @cached_property
    def varied_bodies(self) -> dict[str, Variation]:
        """Those in `vary` that are not free bodies."""
        free = {part.body for part in self.parts.values() if part.is_free_body} if self.vary else ()
        return {name: variation for name, variation in self.vary.items() if name not in free}

    @cached_property
    def varied(self) -> VariedBodies:
        return self.varied_in(self.lean)

    @cached_property
    def camera_names(self) -> tuple[str, ...]:
        """Those of `cameras`, and then the model's own."""
        return (*self.cameras, *(name for name in self.own_cameras if name not in self.cameras))

    @cached_property
    def own_cameras(self) -> dict[str, str]:
        """The model's names for its cameras, by names that a dataset's files and keys can have."""
        names = [self.lean.camera(number).name for number in range(self.lean.ncam)]
        return {plain(name): name for name in names if name}

    @cached_property
    def robot(self) -> Robot:
        servos = self.servo_ranges, self.reach, self.gains, self.hand, self.actions
        return Robot.find(self.lean, self.gripper, self.joints, *servos)

    @cached_property
    def parts(self) -> dict[str, Part]:
        others = {n: joint for n, joint in self.joints.items() if n not in self.robot.joints.names}
        facts = self.handles, self.tolerances, self.vary, self.size, not self.robot.hand.drift
        return find_parts(self.lean, others, self.reset_pose, self.model.latches, *facts)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.lean)

    @cached_property
    def reset_pose(self) -> np.ndarray:
        """The `qpos` at the reset."""
        qpos = self.lean.qpos0.copy()
        for name, values in self.reset.items():
            qpos[self.joints[name].qpos] = values
        qpos.flags.writeable = False
        return qpos

    @property
    def home(self) -> tuple[float, ...]:
        """The arm's angles between two goals. The teacher leans towards them too, so that all the
        goals share one way to stand."""
        return tuple(self.posture or self.reset_pose[self.robot.arm.qpos].tolist())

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

    def observe(
        self, qpos: np.ndarray, qvel: np.ndarray | float = 0.0, layout: Layout | None = None
    ) -> np.ndarray:
        """The observation of these, without noise. By default the layout is the usual one."""
        observation, joints = np.zeros(self.observation_size), self._in_model_order
        observation[joints.observed], observation[joints.observed_velocity] = qpos, qvel
        if layout is not None and self.varied_bodies:
            observation[self.placed] = self.varied.read(layout[:, :3], layout[:, 3:])
        return observation

    def state(self, observation: np.ndarray) -> State:
        """The state that an observation describes, taken at its word."""
        seen = observation.astype(np.float64)
        usual = State(self.positions(seen), self.velocities(seen), seen, self.layout)
        return self.with_placement(usual, seen[self.placed])

    def with_placement(self, state: State, placement: np.ndarray) -> State:
        """The state with the varied fixed bodies so far from their usual places."""
        if not self.varied_bodies:
            return state
        layout, observation = state.layout.copy(), state.observation.copy()
        self.varied.write(layout[:, :3], layout[:, 3:], placement)
        layout.flags.writeable, observation[self.placed] = False, placement
        return State(state.qpos, state.qvel, observation, layout)

    def posed(self, state: State, qpos: np.ndarray, qvel: np.ndarray | None = None) -> State:
        """The state with these positions and any velocities, and a reading with the same noise."""
        qvel = state.qvel if qvel is None else qvel
        observation = state.observation + self.observe(qpos - state.qpos, qvel - state.qvel)
        return State(qpos, qvel, observation, state.layout)

    def joints_in(self, model: mujoco.MjModel) -> JointGroup:
        """Where another model has this scene's joints. It may have others besides."""
        robot = self.robot.joints.names
        joints, names = find_joints(model, robot, [n for n in self.joints if n not in robot])
        if odd := set(names).symmetric_difference(self._found[1]):
            raise SceneError(f"the model has another kind of joint than the scene's for {min(odd)}")
        return JointGroup.of(list(joints.values()))

    def varied_in(self, model: mujoco.MjModel) -> VariedBodies:
        """Where another model has the fixed bodies that this scene varies."""
        usual = {name: self.layout[self.lean.body(name).id] for name in self.varied_bodies}
        return VariedBodies(model, usual)

    def _with(self, model: Model) -> "Scene":
        return self if model == self.model else dataclasses.replace(self, model=model)

    @cached_property
    def _text(self) -> str:
        table = dataclasses.asdict(self)
        del table["model"]["files"], table["simulator"]
        table["model"]["changes"] = dict(sorted(self.model.changes.items()))
        return json.dumps(table)

    @cached_property
    def lean(self) -> mujoco.MjModel:
        """A lean model to read. One to change or to step comes from `model.lean()`."""
        return self.model.lean()

    @cached_property
    def _found(self) -> tuple[dict[str, Joint], tuple[str, ...]]:
        arm, fingers = robot_joints(self.lean, self.gripper)
        every = joint_names(self.lean)
        return find_joints(self.lean, arm + fingers, [n for n in every if n not in arm + fingers])

    @cached_property
    def _in_model_order(self) -> JointGroup:
        return JointGroup.of(sorted(self.joints.values(), key=lambda joint: joint.qpos.start))


@functools.lru_cache(maxsize=16)
def _from_text(text: str, files: bytes, simulator: bytes = b"") -> Scene:
    """Equal scenes share what has been resolved, so passing one to a worker costs little."""
    table = json.loads(text)
    model = Model(**table["model"], files=files)
    if model.read_checksum() != model.checksum != "":
        if files:
            raise SceneError(
                f"the stored files of {model.file} are damaged: their checksum differs"
            )
        warnings.warn(f"{model.file} has changed since this scene was stored", stacklevel=1)
    values: dict[str, Any] = {"model": model, "simulator": simulator}
    for key, one in (("hand", Hand), ("actions", OwnActions)):
        values[key] = table.get(key) and _value(one, table[key])
    for key, kind in (("cameras", View), ("vary", Variation), ("handles", Handle)):
        values[key] = {name: _value(kind, row) for name, row in table.get(key, {}).items()}
    return Scene(**table | values)


def _value(kind: type, row: Mapping[str, Any]) -> Any:
    """A frozen dataclass from JSON, which has made its tuples into lists."""
    return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in row.items()})
