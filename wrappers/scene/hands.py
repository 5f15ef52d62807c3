"""Measuring a gripper: which way it opens, how far, and where its fingertips are.

The fingers are driven through their range with no gravity and no contacts, and their collision
shapes are watched from the arm's last link.
"""

import copy
from typing import NamedTuple

import mujoco
import numpy as np

from wrappers.scene.actuators import Drive, refuse_if_unstable
from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import Pose, outline, quaternion, rounded, solid_shapes, unit
from wrappers.scene.names import joint_names, subtree
from wrappers.scene.robot import Hand, Robot

_SETTLING_SECONDS = 1.5
_LEVELS = np.linspace(0.0, 1.0, 11)
"""The shares of their range at which the fingers are measured."""
_TIP = 0.15
"""The share of a finger's length that counts as its tip."""
_WIDEST_JAW = 0.65
"""A single jaw opens until its tip has moved this share of its length. Beyond that it would point
sideways, and sweep things off the table."""
_ALONG_AN_AXIS = np.cos(np.radians(25))
_MOVES = 0.002
"""A point that travels more than so many metres is on a moving finger."""


class _Sight(NamedTuple):
    """The hand with its fingers at some targets. Points are in the frame of the arm's last link."""

    joints: np.ndarray
    centres: np.ndarray
    outline: np.ndarray


def measure_hand(
    model: mujoco.MjModel, robot: Robot, qpos: np.ndarray
) -> tuple[Hand, np.ndarray, np.ndarray]:
    """The hand, and the targets of the fingers' servos that shut it and that open it."""
    see = _Bench(model, robot, qpos).see
    shut, wide = robot.servo_range[:, len(robot.arm.names) :].copy()
    middle = (shut + wide) / 2
    for servo, alone in enumerate(np.eye(len(middle), dtype=bool)):
        low, high = (see(np.where(alone, end, middle)).centres.var(0).sum() for end in (shut, wide))
        if low > high:  # shut fingers are the ones whose shapes are nearest together
            shut[servo], wide[servo] = wide[servo], shut[servo]
    sights = [see(shut + level * (wide - shut)) for level in _LEVELS]
    points = sights[0].outline
    moving = np.linalg.norm(sights[-1].outline - points, axis=1) > _MOVES
    if not moving.any():
        raise SceneError("no collision shape of the gripper moves when its fingers are driven")

    ahead = _snapped(unit(points[moving].mean(axis=0)))
    depths = points @ ahead
    furthest, length = depths[moving].max(), np.ptp(depths[moving])
    tips = depths > furthest - _TIP * length
    motions = (sights[3].outline - points)[tips]
    motions -= np.outer(motions @ ahead, ahead)
    across = np.linalg.svd(motions, full_matrices=False)[2][0]
    across *= 1.0 if (motions @ across).max() > _MOVES else -1.0  # a single jaw opens towards +y
    upper = motions @ across > _MOVES
    if upper.all():
        raise SceneError("the gripper has one finger, and nothing to press an object against")

    gaps = []
    for sight in sights:
        sides = sight.outline[tips] @ across
        gaps.append((sides[~upper].max(), sides[upper].min()))
    middles, halves = np.mean(gaps, axis=1), np.diff(gaps)[:, 0] / 2
    one_jaw = not moving[tips][~upper].any()
    last = max(np.flatnonzero(2 * (halves - halves[0]) <= _WIDEST_JAW * length)) if one_jaw else -1
    sideways, opening = np.cross(across, ahead), float(halves[last])
    reach = 0.4 * opening
    frame = np.column_stack((sideways, across, ahead))
    edges = points[tips] @ sideways
    hand = Hand(
        position=rounded(frame @ [(edges.min() + edges.max()) / 2, middles[0], furthest - reach]),
        orientation=rounded(quaternion(frame)),
        tips=round(reach, 5),
        opening=round(opening, 5),
        drift=round(float(middles[last] - middles[0]), 5) * one_jaw,
        shut=rounded(sights[0].joints),
        wide=rounded(sights[last].joints),
    )
    return hand, shut, shut + _LEVELS[last] * (wide - shut)


class _Bench:
    """A copy of the model in which only the fingers move."""

    def __init__(self, model: mujoco.MjModel, robot: Robot, qpos: np.ndarray) -> None:
        self._model, self._robot, self._qpos = copy.copy(model), robot, qpos
        self._model.opt.gravity[:] = 0.0
        self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self._data, self._drive = mujoco.MjData(model), Drive(model, robot.servos)
        self._link = model.jnt_bodyid[joint_names(model).index(robot.arm.names[-1])]
        self._shapes = solid_shapes(model, subtree(model, self._link))
        if not len(self._shapes):
            raise SceneError("the gripper has no collision shapes, so it could hold nothing")
        self._data.qpos[:] = qpos
        self._drive.hold(qpos)

    def see(self, fingers: np.ndarray) -> _Sight:
        model, data = self._model, self._data
        self._drive.aim(data, np.append(self._qpos[self._robot.arm.qpos], fingers))
        self._drive.run(model, data, round(_SETTLING_SECONDS / model.opt.timestep))
        refuse_if_unstable(data)
        mujoco.mj_kinematics(model, data)
        link = Pose.of_body(data, self._link)
        points = data.geom_xpos[self._shapes], outline(model, data, self._shapes)
        return _Sight(data.qpos[self._robot.fingers.qpos], *map(link.from_world, points))


def _snapped(direction: np.ndarray) -> np.ndarray:
    """The link's own axis that is nearly this direction, if there is one."""
    axis = np.abs(direction).argmax()
    along = np.eye(3)[axis] * np.sign(direction[axis])
    return along if along @ direction > _ALONG_AN_AXIS else direction
