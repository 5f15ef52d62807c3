"""Forward kinematics: where the gripper and a handle are in an observation."""

import math
import threading
from typing import Any, NamedTuple

import mujoco
import numpy as np

from wrappers.scene.geometry import Pose, cross, matrix, unit
from wrappers.scene.handles import Handle
from wrappers.scene.names import joint_names, number_of, site_names
from wrappers.scene.parts import Part
from wrappers.scene.scene import Scene


class Poses(NamedTuple):
    """For N observations, in the world's frame."""

    gripper: np.ndarray
    """(N, 3)."""
    axes: np.ndarray
    """(N, 9): the gripper's rotation matrix, by rows."""
    to_handle: np.ndarray
    """(N, 3): from the gripper to the handle."""
    handle_axes: np.ndarray
    """(N, 9): the rotation that the gripper would have if it held the handle."""


class Mount(NamedTuple):
    """A frame that is fixed to a body of some model."""

    body: int
    position: np.ndarray
    orientation: np.ndarray

    @classmethod
    def of_site(cls, model: mujoco.MjModel, name: str) -> "Mount":
        site = model.site(number_of(name, site_names(model), "site"))
        return cls(int(site.bodyid[0]), site.pos, site.quat)

    @classmethod
    def of_name(cls, model: mujoco.MjModel, name: str) -> "Mount":
        """The site of this name, or else the body."""
        if name in site_names(model):
            return cls.of_site(model, name)
        return cls(model.body(name).id, np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0]))

    @classmethod
    def of_gripper(cls, scene: Scene, model: mujoco.MjModel) -> "Mount":
        robot = scene.robot
        if robot.hand.position is None:
            return cls.of_site(model, scene.gripper)
        link = model.jnt_bodyid[number_of(robot.arm.names[-1], joint_names(model), "joint")]
        orientation = np.array(robot.hand.orientation)
        return cls(
            int(link), np.array(robot.hand.position), orientation / np.linalg.norm(orientation)
        )

    def read(self, data: mujoco.MjData, position: np.ndarray, axes: np.ndarray) -> None:
        """Writes its pose in the world into those arrays, of 3 and 9 numbers."""
        mujoco.mj_local2Global(data, position, axes, self.position, self.orientation, self.body, 0)

    def pose(self, data: mujoco.MjData) -> Pose:
        self.read(data, position := np.empty(3), axes := np.empty(9))
        return Pose(position, axes.reshape(3, 3))


class Kinematics(threading.local):
    """Poses a model in data of its own, which is each thread's own too.

    By default that is the scene's model, laid out as each observation says. Given the one that is
    being simulated, it finds the bodies wherever that has them at the time, and never changes it.
    """

    def __init__(self, scene: Scene, model: mujoco.MjModel | None = None) -> None:
        self.scene, self.model, self._given = scene, model or scene.model.lean(), model
        self.data = mujoco.MjData(self.model)
        self.joints = scene.joints_in(self.model)
        self.gripper = Mount.of_gripper(scene, self.model)
        self._bodies = dict(zip(joint_names(self.model), self.model.jnt_bodyid, strict=True))
        self._placement = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return Kinematics, (self.scene, self._given)

    def lay_out(self, placement: np.ndarray) -> None:
        """Puts the varied bodies where an observation has them, unless the model was given."""
        if self._given is None and (key := placement.tobytes()) != self._placement:
            self._placement = key
            self.scene.varied.write(self.model.body_pos, self.model.body_quat, placement)

    def poses(self, rows: np.ndarray, part: Part, handle: Handle | None = None) -> Poses:
        """For observations of shape (N, size), and this handle or else the part's own."""
        model, data, placed = self.model, self.data, self.scene.placed
        found = Poses(*(np.empty((len(rows), width)) for width in (3, 9, 3, 9)))
        handle = handle or part.handle
        for row, pose in enumerate(rows.take(self.joints.observed, axis=1)):
            data.qpos[self.joints.qpos] = pose
            self.lay_out(rows[row, placed])
            mujoco.mj_kinematics(model, data)
            self.gripper.read(data, found.gripper[row], found.axes[row])
            held = self.handle(part, handle, found.axes[row].reshape(3, 3))
            found.to_handle[row], found.handle_axes[row] = held.position, held.rotation.ravel()
        found.to_handle[:] -= found.gripper
        return found

    def handle(self, part: Part, handle: Handle, gripper: np.ndarray) -> Pose:
        """A handle's pose in the model as it was last posed.

        A symmetric body has several that are alike. It is the one nearest to the mean of the
        `gripper`'s rotation and the handle's usual one. The gripper thus keeps to the one that it
        has begun on, and yet does not wind up from one command to the next.
        """
        body = Pose.of_body(self.data, self._bodies[part.handled.name])
        if handle.bar:
            usual = part.frame.rotation @ matrix(handle.orientation)
            position = body.to_world(handle.position)
            ahead = unit(position - handle.pivot)
            across = unit(cross(ahead, body.rotation @ handle.bar))
            across *= math.copysign(1.0, across @ (gripper + usual)[:, 1])
            rotation = np.array((cross(across, ahead), across, ahead)).T
            return Pose(position, rotation)
        alike, best = part.symmetry.alike(handle), 0
        if len(alike.position) > 1:
            wanted = body.rotation.T @ (gripper + part.frame.rotation @ matrix(handle.orientation))
            best = int((alike.rotation.reshape(-1, 9) @ wanted.ravel()).argmax())
        return Pose(body.to_world(alike.position[best]), body.rotation @ alike.rotation[best])
