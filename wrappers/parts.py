"""The parts that a goal can move, found in the model: each joint or free body that has a handle."""

from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene import GRIPPER, SCENE, lean_model

_FOOTPRINT = 0.06
"""A free body stands on something if there is support this many metres around its centre."""


@dataclass(frozen=True)
class Part:
    """A door, knob or switch on its joint, or a free body. It has its joint's name."""

    name: str
    handle: str
    """The model's site on it."""
    limits: tuple[float, float] | None
    """A joint's range. A free body has none, and its position is its x and y."""
    unit: str
    follower: tuple[str, float] | None
    """A joint that it drives, such as a knob's burner, and how many times less that one moves."""

    @property
    def free(self) -> bool:
        return self.limits is None

    @property
    def qpos(self) -> slice:
        """Its position's place in `qpos`."""
        start = SCENE.joints[self.name].qpos.start
        return slice(start, start + 1 + self.free)

    @property
    def observed(self) -> slice:
        """Its position's place in an observation."""
        start = SCENE.joints[self.name].observed.start
        return slice(start, start + 1 + self.free)

    @property
    def rest(self) -> tuple[float, ...]:
        """Its position at the stock reset, which leaves a joint within 0.01 of zero."""
        return tuple(SCENE.reset_pose[self.qpos].round(3).tolist()) if self.free else (0.0,)

    def put(self, qpos: np.ndarray, position: tuple[float, ...]) -> None:
        """Sets its position in `qpos`, and that of whatever it drives."""
        qpos[self.qpos] = position
        if self.follower:
            qpos[SCENE.joints[self.follower[0]].qpos] = position[0] / self.follower[1]


def can_stand(part: Part, position: tuple[float, ...]) -> bool:
    """Whether a free body at this x and y would be on the worktop, and inside nothing."""
    model = lean_model()
    data, body = mujoco.MjData(model), model.jnt_bodyid[model.joint(part.name).id]
    data.qpos[:] = SCENE.reset_pose
    height = data.qpos[part.qpos.stop] + 0.03
    data.qpos[part.qpos.stop] = 10.0  # out of the rays' way
    mujoco.mj_forward(model, data)
    for offset in _FOOTPRINT * np.vstack((np.eye(2), -np.eye(2))):
        above, down = np.append(position + offset, height), np.array([0.0, 0.0, -1.0])
        if (
            not 0
            < mujoco.mj_ray(model, data, above, down, None, 1, -1, np.zeros(1, np.int32))
            < 0.06
        ):
            return False
    data.qpos[part.qpos], data.qpos[part.qpos.stop] = position, height
    mujoco.mj_forward(model, data)
    roots = model.body_rootid[model.geom_bodyid[data.contact.geom]]
    robot = model.body_rootid[model.site(GRIPPER).bodyid[0]]
    return not ((roots == body).any(axis=1) & (roots != robot).all(axis=1)).any()


def _find_parts(model: mujoco.MjModel) -> dict[str, Part]:
    drives = zip(model.eq_obj1id, model.eq_obj2id, model.eq_data[:, 1].tolist(), strict=True)
    followers = {driver: (model.joint(driven).name, ratio) for driver, driven, ratio in drives}
    parts = {}
    for site in map(model.site, range(model.nsite)):
        body = model.body(model.body_weldid[site.bodyid[0]])
        if body.jntnum[0] and (joint := model.joint(body.jntadr[0])).name not in SCENE.action_names:
            limits = None if SCENE.joints[joint.name].free else tuple(joint.range.tolist())
            unit = "rad" if joint.type[0] == int(mujoco.mjtJoint.mjJNT_HINGE) else "m"
            parts[joint.name] = Part(joint.name, site.name, limits, unit, followers.get(joint.id))
    return parts


PARTS = _find_parts(lean_model())
