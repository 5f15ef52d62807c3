"""The parts that a goal can move, found in the model: each joint or free body that has a handle."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import mujoco
import numpy as np

from wrappers.scene.geometry import UP, Pose, matrix, quaternion, turn_between, turned
from wrappers.scene.handles import NO_SYMMETRY, Handle, Symmetry, find_symmetry
from wrappers.scene.joints import Joint
from wrappers.scene.layout import Variation
from wrappers.scene.names import FREE, HINGE, joint_names

Position = tuple[float, ...]
"""Where a part is: a joint's one value, or a free body's x, y and z. In a scene that marks its
handles with sites, free bodies keep to one height, and have no z."""

UPRIGHT = math.cos(math.radians(10))
"""The cosine of the greatest tilt at which a free body counts as upright."""
STANDING = 0.015
"""A free body stands if it is less than so many metres, times the scene's size, above its place."""
SQUARE = 0.35
"""A free body is left within so many radians of its usual heading, unless it starts further off."""
_TOLERANCE_SHARE, _BODY_TOLERANCE = 0.09, 0.06
"""Unless the scene gives one, a part's tolerance is this share of its range, or so many metres."""
_FINEST = 0.002


class Button(NamedTuple):
    """The joint that toggles a latch, where that rests, and the far end of its range."""

    joint: Joint
    rest: float
    pressed: float


@dataclass(frozen=True)
class Part:
    """A door, knob or switch on its joint, a free body, or a latch. It has its joint's name."""

    joint: Joint
    site: str | None
    """The model's site on its handle, in a scene that marks its handles so."""
    handle: Handle = field(compare=False)
    """Where that site is, or else where its shapes suggest taking hold of it."""
    body: str = field(compare=False)
    """The name of its body, which may be empty."""
    frame: Pose = field(compare=False)
    """That body's pose in the world at the reset."""
    limits: tuple[float, float] | None = field(compare=False)
    """A joint's range. A free body has none."""
    unit: str = field(compare=False)
    rest: Position = field(compare=False)
    """Where it is at the reset."""
    tolerance: float = field(compare=False)
    """How near to a place it must be, unless a goal says otherwise."""
    size: float = field(compare=False)
    """The scene's."""
    follower: tuple[Joint, float] | None = field(compare=False)
    """A joint that it drives, such as a knob's burner, and how many times less that one moves."""
    upright: tuple[float, ...] = field(compare=False)
    """A free body's quaternion as the model has it."""
    symmetry: Symmetry = field(compare=False)
    variation: Variation | None = field(compare=False)
    """How a free body's start varies. One with a site has none, unless the scene gives it one."""
    button: Button | None = field(compare=False)
    """A latch's. The `handle`, `body`, `frame` and `unit` are then the button's."""

    @property
    def name(self) -> str:
        return self.joint.name

    @property
    def handled(self) -> Joint:
        """The joint that the robot moves by the handle."""
        return self.button.joint if self.button else self.joint

    @property
    def is_free_body(self) -> bool:
        return self.limits is None

    @property
    def height(self) -> float:
        """A free body's height at the reset."""
        return float(self.frame.position[2])

    @cached_property
    def observed(self) -> slice:
        """Its position's place in an observation."""
        return _first(self.joint.observed, len(self.rest))

    @cached_property
    def observed_velocity(self) -> slice:
        """Its velocity's place there. For a free body that is its x, y and z."""
        return _first(self.joint.observed_velocity, 3)

    @cached_property
    def period(self) -> float:
        """The least turn about the vertical that leaves a free body's shape as it was."""
        up = matrix(self.upright).T @ UP if self.is_free_body else UP
        return math.tau / int((self.symmetry.turns @ up @ up > UPRIGHT).sum())

    @cached_property
    def square(self) -> float:
        """The radians from its usual heading within which a free body must be left. They are
        infinite if it may start at any heading."""
        square = max(SQUARE, self.variation.turn if self.is_free_body and self.variation else 0.0)
        return square if square < 0.49 * self.period else math.inf

    def put(self, qpos: np.ndarray, position: Position) -> None:
        """Sets its position in `qpos`, and that of whatever it drives."""
        qpos[_first(self.joint.qpos, len(position))] = position
        if self.follower:
            qpos[self.follower[0].qpos] = position[0] / self.follower[1]

    def speed(self, observation: np.ndarray) -> float:
        return math.hypot(*observation[self.observed_velocity].tolist())

    def uprightness(self, observation: np.ndarray) -> float:
        """The cosine of this free body's tilt."""
        w, x, y, z = self._turn(observation[self.joint.observed[3:]])
        return 1 - 2 * (x * x + y * y) / (w * w + x * x + y * y + z * z or 1)

    def stands(self, observation: np.ndarray, height: float) -> bool:
        """Whether this free body is upright, and hardly above this height."""
        is_low = observation[self.joint.observed[2]] < height + STANDING * self.size
        return bool(is_low and self.uprightness(observation) > UPRIGHT)

    def heading(self, observation: np.ndarray) -> float:
        """The angle about the vertical between a free body and the nearest heading at which it
        looks as usual. It is 0 for a joint."""
        if not self.is_free_body:
            return 0.0
        w, _, _, z = self._turn(observation[self.joint.observed[3:]])
        return math.remainder(2 * math.atan2(z, w), self.period)

    def turn(self, qpos: np.ndarray, heading: float) -> None:
        """Stands this free body upright in `qpos`, at this angle from the model's heading."""
        qpos[self.joint.qpos[3:]] = turned(self.upright, heading)

    def turn_by(self, qpos: np.ndarray, angle: float) -> None:
        """Stands this free body upright in `qpos`, turned further by this angle."""
        w, _, _, z = self._turn(qpos[self.joint.qpos[3:]])
        self.turn(qpos, 2 * math.atan2(z, w) + angle)

    def _turn(self, orientation: np.ndarray) -> list[float]:
        """The quaternion that takes it from upright to this orientation."""
        if self.upright[0] != 1:
            orientation = turn_between(self.upright, orientation)
        return list(orientation.tolist())


def find_parts(
    model: mujoco.MjModel,
    joints: Mapping[str, Joint],
    reset_pose: np.ndarray,
    latches: Mapping[str, str],
    handles: Mapping[str, Handle],
    tolerances: Mapping[str, float],
    vary: Mapping[str, Variation],
    size: float,
    equal_fingers: bool,
) -> dict[str, Part]:
    """The parts among these joints, by name: those with `handles`, or else those with a site."""
    names, data = joint_names(model), mujoco.MjData(model)
    data.qpos[:] = reset_pose
    mujoco.mj_kinematics(model, data)
    followers = {
        names[driver]: (joints[names[follower]], ratio)
        for driver, follower, ratio in coupled_joints(model)
        if names[follower] in joints
    }
    sites = {} if handles else _sites(model, names)
    parts = {}
    for name in filter(joints.__contains__, handles or sites):
        number, site = names.index(name), sites.get(name)
        handled, kind = names.index(latches.get(name, name)), model.jnt_type[number]
        body = int(model.jnt_bodyid[handled])
        frame, usual = Pose.of_body(data, body), model.qpos0[joints[name].qpos]
        now, symmetry = reset_pose[joints[name].qpos], NO_SYMMETRY
        if kind == FREE:
            limits, tolerance = None, _BODY_TOLERANCE * size
            rest = now[:2].round(3) if site else now[:3]
            symmetry = symmetry if site else find_symmetry(model, data, body, equal_fingers)
        else:
            limited, usual_travel = model.jnt_limited[number], 1.0 if kind == HINGE else size / 3
            limits = tuple(model.jnt_range[number].tolist()) if limited else (-math.inf, math.inf)
            travel = limits[1] - limits[0] if limited else usual_travel
            tolerance = max(round(_TOLERANCE_SHARE * travel, 3), _FINEST)
            rest = usual if abs(now - usual).max() < tolerance / 2 else now
        parts[name] = Part(
            joint=joints[name],
            site=site,
            handle=_at_site(data, body, site) if site else handles[name],
            body=model.body(body).name,
            frame=frame,
            limits=limits,
            unit="rad" if model.jnt_type[handled] == HINGE else "m",
            rest=tuple(rest.tolist()),
            tolerance=tolerances.get(name, tolerance),
            size=size,
            follower=followers.get(name),
            upright=tuple(usual[3:].tolist()),
            symmetry=symmetry,
            variation=vary.get(model.body(body).name, None if site else Variation()),
            button=_button(model, joints[latches[name]], reset_pose) if name in latches else None,
        )
    return parts


def _button(model: mujoco.MjModel, joint: Joint, reset_pose: np.ndarray) -> Button:
    rest, ends = reset_pose[joint.qpos[0]], model.joint(joint.name).range
    return Button(joint, float(rest), float(ends[np.abs(ends - rest).argmax()]))


def coupled_joints(model: mujoco.MjModel) -> list[tuple[int, int, float]]:
    """Each joint that drives another, that one, and how many times less that one moves."""
    rows = np.flatnonzero(model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT))
    found = ((model.eq_obj1id[row], model.eq_obj2id[row], model.eq_data[row, 1]) for row in rows)
    return [(int(a), int(b), float(ratio)) for a, b, ratio in found if b >= 0 and ratio]


def _sites(model: mujoco.MjModel, names: list[str]) -> dict[str, str]:
    """The last site on each joint's body."""
    joints = model.body_jntadr[model.body_weldid[model.site_bodyid]]
    return {names[joint]: model.site(site).name for site, joint in enumerate(joints) if joint >= 0}


def _at_site(data: mujoco.MjData, body: int, site: str) -> Handle:
    frame = Pose.of_body(data, body)
    position, rotation = frame.from_world(data.site(site).xpos), frame.rotation.T
    return Handle(tuple(position.tolist()), tuple(quaternion(rotation).tolist()))


def _first(indices: range, count: int) -> slice:
    return slice(indices.start, indices[:count].stop)
