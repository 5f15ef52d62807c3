"""Forward kinematics: where the gripper and a handle are in an observation."""

import threading
from typing import Any, NamedTuple

import mujoco
import numpy as np

from wrappers.scene.joints import named
from wrappers.scene.scene import Scene


class Poses(NamedTuple):
    """For N observations, in the world's frame."""

    gripper: np.ndarray
    """(N, 3)."""
    axes: np.ndarray
    """(N, 9): the gripper's rotation matrix, by rows."""
    to_handle: np.ndarray
    """(N, 3): from the gripper to the handle."""


class Kinematics(threading.local):
    """Poses a model in data of its own, which is each thread's own too.

    By default that is the scene's model. Given the one that is being simulated, it finds the bodies
    wherever that has them at the time.
    """

    def __init__(self, scene: Scene, model: mujoco.MjModel | None = None) -> None:
        self.scene, self.model = scene, model or scene.model.lean()
        self.data = mujoco.MjData(self.model)
        self.joints = scene.joints_in(self.model)
        self._gripper = named(self.model, "site", scene.gripper).id

    def __reduce__(self) -> tuple[Any, ...]:
        return Kinematics, (self.scene, self.model)

    def poses(self, rows: np.ndarray, handle: str) -> Poses:
        """For observations of shape (N, size), and the site of this name."""
        model, data, site = self.model, self.data, named(self.model, "site", handle).id
        qpos, positions, axes = data.qpos, data.site_xpos, data.site_xmat
        found = Poses(*(np.empty((len(rows), width)) for width in (3, 9, 3)))
        for row, pose in enumerate(rows.take(self.joints.observed, axis=1)):
            qpos[self.joints.qpos] = pose
            mujoco.mj_kinematics(model, data)
            found.gripper[row] = positions[self._gripper]
            found.axes[row] = axes[self._gripper]
            found.to_handle[row] = positions[site] - positions[self._gripper]
        return found
