"""A user's hand in the scene: it pulls a part after the pointer, by forces alone."""

from typing import NamedTuple

import mujoco
import numpy as np

from wrappers.scene import Part
from wrappers.scene.geometry import UP, Pose, rotation_matrix
from wrappers.scene.names import HINGE, joint_names

_FOLLOWING, _RESPONSE = 0.1, 0.03
"""The seconds in which a part would reach the pointer, and in which it would get up to speed."""
_METRES, _RADIANS = 1.5, 4.0
"""The most in a second, in a scene of size 1. This keeps a hard drag from doing harm."""
_REACH, _HOVER = 2.0, 0.02
"""In such a scene, the metres for which a body follows, and by which it is raised meanwhile."""
_TRIED = 200
"""So many of a joint's values are compared with the pointer."""


class Ray(NamedTuple):
    """From the camera through the pointer, in the world."""

    eye: np.ndarray
    point: np.ndarray


class Drag:
    """Holds a part at the point where it was grabbed. A free body is kept upright."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, part: Part, grabbed: np.ndarray
    ) -> None:
        self._model, self._data, self._part = model, data, part
        self._joint = data.joint(joint_names(model).index(part.name))
        self._hinged = model.jnt_type[self._joint.id] == HINGE
        self._grabbed, self._start = grabbed, self._joint.qpos.copy()
        self._target = data.qpos.copy()
        self._fastest = np.array([_RADIANS if self._hinged else _METRES * part.size])
        if part.is_free_body:
            self._fastest = np.repeat([_METRES * part.size, _RADIANS], 3)
            part.turn_by(self._target, 0.0)  # this stands it upright

    def aim(self, ray: Ray, lifting: bool = False) -> None:
        """A free body follows at its own height, or if `lifting` in the plane of the screen."""
        ahead = (ray.point - ray.eye) / np.linalg.norm(ray.point - ray.eye)
        if not self._part.is_free_body:
            self._part.put(self._target, (self._nearest_value(ray.eye, ahead),))
            return
        size, way = self._part.size, ray.point - self._grabbed
        if not lifting:
            drop = (self._grabbed - ray.eye) @ UP
            if drop * (ahead @ UP) <= 0:  # the pointer is beyond the horizon
                return
            way = ray.eye + ahead * drop / (ahead @ UP) - self._grabbed
        way /= max(1.0, np.linalg.norm(way) / (_REACH * size))
        self._part.put(self._target, tuple(self._start[:3] + way + _HOVER * size * UP))

    def pull(self) -> None:
        """Sets the forces for the next step of the physics, whatever the part weighs."""
        model, data, dofs = self._model, self._data, list(self._part.joint.qvel)
        wanted, change, force = np.zeros((3, model.nv))
        mujoco.mj_differentiatePos(model, wanted, _FOLLOWING, data.qpos, self._target)
        speed = wanted[dofs].clip(-self._fastest, self._fastest)
        change[dofs] = (speed - data.qvel[dofs]) / _RESPONSE
        mujoco.mj_mulM(model, data, force, change)
        friction = model.dof_frictionloss[dofs] * np.tanh(50 * speed / self._fastest)
        resisted = data.qfrc_bias[dofs] + model.dof_damping[dofs] * speed + friction
        data.qfrc_applied[dofs] = force[dofs] + resisted

    def _nearest_value(self, eye: np.ndarray, ahead: np.ndarray) -> float:
        """The joint's value that brings the grabbed point nearest to the pointer's ray. Where two
        are about as near, it is the one nearer to where the joint is."""
        assert self._part.limits
        start, anchor, axis = self._start[0], self._joint.xanchor, self._joint.xaxis
        span = np.pi if self._hinged else _REACH * self._part.size
        low, high = np.clip(self._part.limits, start - span, start + span)
        values = np.linspace(low, high, _TRIED)
        if self._hinged:
            turns = (Pose(anchor, rotation_matrix(axis * (value - start))) for value in values)
            points = np.array([turn.to_world(self._grabbed - anchor) for turn in turns])
        else:
            points = self._grabbed + np.outer(values - start, axis)
        off_ray = np.linalg.norm(np.cross(points - eye, ahead), axis=1)
        now = points[np.abs(values - self._joint.qpos[0]).argmin()]
        return float(values[(off_ray + 0.1 * np.linalg.norm(points - now, axis=1)).argmin()])
