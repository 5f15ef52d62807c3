"""The parts that a goal can move, found in the model: each joint or free body that has a handle."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import mujoco
import numpy as np

from wrappers.scene.joints import Joint

Position = tuple[float, ...]
"""Where a part is: a joint's one value, or a free body's x and y."""

UPRIGHT = math.cos(math.radians(10))
"""The cosine of the greatest tilt at which a free body counts as upright."""
STANDING = 0.015
"""A free body stands if it is less than so many metres above its height at the reset."""
_TOLERANCE_SHARE, _BODY_TOLERANCE = 0.09, 0.06
"""Unless the scene gives one, a part's tolerance is this share of its range, or so many metres."""


@dataclass(frozen=True)
class Part:
    """A door, knob or switch on its joint, or a free body. It has its joint's name."""

    joint: Joint
    handle: str
    """The model's site on it."""
    limits: tuple[float, float] | None = field(compare=False)
    """A joint's range. A free body has none."""
    unit: str = field(compare=False)
    rest: Position = field(compare=False)
    """Where the model has a joint, or the scene's reset a free body."""
    height: float = field(compare=False)
    """A free body's height there."""
    tolerance: float = field(compare=False)
    """How near to a place it must be, unless a goal says otherwise."""
    follower: tuple[Joint, float] | None = field(compare=False)
    """A joint that it drives, such as a knob's burner, and how many times less that one moves."""

    @property
    def name(self) -> str:
        return self.joint.name

    @property
    def is_free_body(self) -> bool:
        return self.limits is None

    @cached_property
    def observed(self) -> slice:
        """Its position's place in an observation."""
        return _first(self.joint.observed, len(self.rest))

    @cached_property
    def observed_velocity(self) -> slice:
        """Its velocity's place there. For a free body that is its x, y and z."""
        return _first(self.joint.observed_velocity, 3)

    def put(self, qpos: np.ndarray, position: Position) -> None:
        """Sets its position in `qpos`, and that of whatever it drives."""
        qpos[_first(self.joint.qpos, len(position))] = position
        if self.follower:
            qpos[self.follower[0].qpos] = position[0] / self.follower[1]

    def speed(self, observation: np.ndarray) -> float:
        return math.hypot(*observation[self.observed_velocity].tolist())

    def stands(self, observation: np.ndarray) -> bool:
        """Whether this free body is upright, and no higher than at the reset."""
        _, _, height, w, x, y, z = observation[_first(self.joint.observed, 7)].tolist()
        upright = 1 - 2 * (x * x + y * y) / (w * w + x * x + y * y + z * z or 1) > UPRIGHT
        return bool(upright and height < self.height + STANDING)

    def heading(self, observation: np.ndarray) -> float:
        """The angle by which a free body is turned about the vertical, or 0 for a joint."""
        if not self.is_free_body:
            return 0.0
        w, _, _, z = observation[self.joint.observed[3:]].tolist()
        return math.remainder(2 * math.atan2(z, w), math.tau)

    def turn(self, qpos: np.ndarray, heading: float) -> None:
        """Stands this free body upright in `qpos`, at this heading."""
        qpos[self.joint.qpos[3:]] = math.cos(heading / 2), 0.0, 0.0, math.sin(heading / 2)


def find_parts(
    model: mujoco.MjModel,
    joints: Mapping[str, Joint],
    reset_pose: np.ndarray,
    tolerances: Mapping[str, float],
) -> dict[str, Part]:
    """The parts among these joints, by name."""
    followers = {
        model.joint(model.eq_obj1id[row]).name: (joints[name], float(model.eq_data[row, 1]))
        for row in np.flatnonzero(model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT))
        if (name := mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_JOINT, model.eq_obj2id[row]))
        in joints
    }
    parts = {}
    for site in map(model.site, range(model.nsite)):
        body = model.body(model.body_weldid[site.bodyid[0]])
        if not body.jntnum[0] or (found := model.joint(body.jntadr[0])).name not in joints:
            continue
        joint, kind = joints[found.name], int(found.type[0])
        pose = reset_pose[joint.qpos]
        if kind == int(mujoco.mjtJoint.mjJNT_FREE):
            limits, rest, height, tolerance = None, pose[:2].round(3), pose[2], _BODY_TOLERANCE
        else:
            limits, rest, height = tuple(found.range.tolist()), found.qpos0, 0.0
            tolerance = round(_TOLERANCE_SHARE * float(np.ptp(found.range)), 3)
        parts[joint.name] = Part(
            joint=joint,
            handle=site.name,
            limits=limits,
            unit="rad" if kind == int(mujoco.mjtJoint.mjJNT_HINGE) else "m",
            rest=tuple(rest.tolist()),
            height=float(height),
            tolerance=tolerances.get(joint.name, tolerance),
            follower=followers.get(joint.name),
        )
    return parts


def _first(indices: range, count: int) -> slice:
    return slice(indices.start, indices[:count].stop)
