"""What a controller sees: named observation sets, computed from the 59 observed numbers alone."""

import mujoco
import numpy as np

from wrappers.goals import OBSERVATION_SIZE, Goal
from wrappers.model import RESET_POSE, lean_model, positions

FULL_SIZE = 78
COLUMNS = {
    "full": np.arange(FULL_SIZE),
    "no-joint-velocities": np.r_[:9, 18:FULL_SIZE],
    "no-joint-positions": np.r_[9:FULL_SIZE],
    "no-joints": np.r_[18:FULL_SIZE],
}
"""What each set keeps of `full`. The joints left out are the robot's."""
OBSERVATION_SETS = (*COLUMNS, "raw")

# `full` opens with (observation - CENTRE) * SCALE, which brings what matters to about unit size.
CENTRE = np.concatenate((RESET_POSE[:7], [0.02, 0.02], np.zeros(9), RESET_POSE[9:], np.zeros(20)))
SCALE = np.concatenate(
    (
        [1.0] * 7 + [25.0] * 2,  # arm and finger positions
        [0.3] * 7 + [1.0] * 2,  # their velocities
        [1.5] * 10 + [4.0] + [1.0] * 2 + [2.0] + [5.0] * 3 + [2.0] * 4,  # object positions
        [0.1] * 20,  # their velocities
    )
)
WORKSPACE_CENTRE = np.array([-0.35, 0.4, 2.2])


class Kinematics:
    """Where things are, by forward kinematics from the observed joint positions."""

    def __init__(self) -> None:
        self._model = lean_model()
        self._data = mujoco.MjData(self._model)
        self._gripper = self._model.site("end_effector").id

    def __call__(self, rows: np.ndarray, goal: Goal) -> list[np.ndarray]:
        """The gripper's position (N, 3) and axes (N, 9), and the handle's position (N, 3)."""
        data, handle = self._data, self._model.site(goal.handle).id
        qpos, site_positions, site_axes = data.qpos, data.site_xpos, data.site_xmat
        found = [np.empty((len(rows), width)) for width in (3, 9, 3)]
        for row, pose in enumerate(positions(rows)):
            qpos[:] = pose
            mujoco.mj_kinematics(self._model, data)
            found[0][row] = site_positions[self._gripper]
            found[1][row] = site_axes[self._gripper]
            found[2][row] = site_positions[handle]
        return found


class Features:
    """Turns observations into a goal's network inputs.

    `raw` is the tutorial layout: the observation, then the goal's achieved and desired values.
    `full` has one width for every goal: the scaled observation; the gripper's position and axes;
    the vector from gripper to handle, coarse and fine; and the goal's distance from its target.
    The other sets are some of its `COLUMNS`. `meta_agent.export.graph` computes the same in ONNX.
    """

    def __init__(self, name: str = "full") -> None:
        if name not in OBSERVATION_SETS:
            valid = ", ".join(OBSERVATION_SETS)
            raise ValueError(f"unknown observation set {name!r}; the sets are {valid}")
        self.name = name
        self._kinematics = Kinematics()

    def size(self, goal: Goal) -> int:
        """How many numbers the goal's networks read."""
        return self(CENTRE, goal).size

    def __call__(self, observation: np.ndarray, goal: Goal) -> np.ndarray:
        """Float32 features for one observation, (59,), or for many, (N, 59)."""
        rows = np.asarray(observation, np.float64).reshape(-1, OBSERVATION_SIZE)
        if self.name == "raw":
            parts = [rows, rows[:, goal.observed], np.tile(goal.target, (len(rows), 1))]
        else:
            gripper, axes, handle = self._kinematics(rows, goal)
            to_handle = handle - gripper
            parts = [
                (rows - CENTRE) * SCALE,
                3.0 * (gripper - WORKSPACE_CENTRE),
                axes,
                4.0 * to_handle,
                np.tanh(25.0 * to_handle),  # resolves the last few centimetres
                2.0 * goal.distance(rows)[:, None],
            ]
        features = np.concatenate(parts, axis=1, dtype=np.float32)
        if self.name not in ("full", "raw"):
            features = features.take(COLUMNS[self.name], axis=1)
        return features[0] if np.ndim(observation) == 1 else features
