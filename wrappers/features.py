"""What a controller sees: named observation sets, computed from the 59 observed numbers alone."""

import threading

import mujoco
import numpy as np

from brigade_errors import SettingError, argument
from wrappers.goals import Goal
from wrappers.scene import GRIPPER, OBSERVATION_SIZE, SCENE, lean_model

FULL_NAMES = (
    *(f"scaled/{name}" for name in SCENE.observation_names),
    *(f"gripper/{axis}" for axis in "xyz"),
    *(f"gripper/rotation.{row}{column}" for row in "xyz" for column in "xyz"),
    *(f"to_handle/{axis}" for axis in "xyz"),
    *(f"to_handle_fine/{axis}" for axis in "xyz"),
    "goal_distance",
)
PRECISE_NAMES = (
    *(f"to_handle_in_gripper/{axis}" for axis in "xyz"),
    *(f"{kind}/{axis}" for kind in ("error", "error_fine", "speed") for axis in "xy"),
)
"""What a precise goal's networks read after the other features. A joint has only an x."""
PRECISE_SCALE = np.repeat([15.0, 1 / 6, 2 / 3, 1 / 3], [3, 2, 2, 2])
"""Their factors inside a tanh. The error is in tolerances, and the speed in units of `still`."""
_ROBOT_POSITIONS = SCENE.position_columns[SCENE.robot]
_ROBOT_VELOCITIES = SCENE.velocity_columns[SCENE.robot]
COLUMNS = {
    name: np.delete(np.arange(len(FULL_NAMES)), list(left_out))
    for name, left_out in {
        "full": [],
        "no-joint-velocities": [*_ROBOT_VELOCITIES],
        "no-joint-positions": [*_ROBOT_POSITIONS],
        "no-joints": [*_ROBOT_POSITIONS, *_ROBOT_VELOCITIES],
    }.items()
}
"""The columns of `full` that each set keeps."""
OBSERVATION_SETS = (*COLUMNS, "raw")

WORKSPACE_CENTRE = np.array([-0.35, 0.4, 2.2])
_HALF_OPEN = 0.02
_OBJECT_SCALES = {
    "slide_cabinet": 4.0,
    "left_hinge_cabinet": 1.0,
    "right_hinge_cabinet": 1.0,
    "microwave": 2.0,
    "kettle": [5.0] * 3 + [2.0] * 4,
}
"""The large objects, and the factors on their positions."""


def _centre_and_scale() -> tuple[np.ndarray, np.ndarray]:
    pose = SCENE.reset_pose.copy()
    pose[SCENE.fingers] = _HALF_OPEN
    positions = np.full(len(SCENE.position_columns), 1.5)  # the knobs and the light switch
    velocities = np.full(len(SCENE.velocity_columns), 0.1)  # all the objects
    positions[SCENE.arm], velocities[SCENE.arm] = 1.0, 0.3
    positions[SCENE.fingers], velocities[SCENE.fingers] = 25.0, 1.0
    for name, scale in _OBJECT_SCALES.items():
        positions[SCENE.joints[name].qpos] = scale
    return SCENE.observe(pose), SCENE.observe(positions, velocities)


CENTRE, SCALE = _centre_and_scale()
"""`full` opens with (observation - CENTRE) * SCALE, which makes what matters about unit size."""


class _Scratch(threading.local):
    """Each thread's own kitchen to pose."""

    def __init__(self) -> None:
        self.model = lean_model()
        self.data = mujoco.MjData(self.model)


scratch = _Scratch()


def kinematics(rows: np.ndarray, goal: Goal) -> list[np.ndarray]:
    """For (N, 59) observations: the gripper's position (N, 3), its axes (N, 9), and the position
    of the goal's handle (N, 3)."""
    model, data = scratch.model, scratch.data
    gripper, handle = model.site(GRIPPER).id, model.site(goal.handle).id
    qpos, site_positions, site_axes = data.qpos, data.site_xpos, data.site_xmat
    found = [np.empty((len(rows), width)) for width in (3, 9, 3)]
    for row, pose in enumerate(SCENE.positions(rows)):
        qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        found[0][row] = site_positions[gripper]
        found[1][row] = site_axes[gripper]
        found[2][row] = site_positions[handle]
    return found


class Features:
    """Turns observations into a goal's network inputs.

    `raw` is the tutorial layout: the observation, then the goal's achieved and desired values.
    `full` has one width for every goal: the scaled observation; the gripper's position and axes;
    the vector from gripper to handle, coarse and fine; and the goal's distance from its target.
    The other sets are some of its `COLUMNS`. A precise goal adds `PRECISE_NAMES` to all but `raw`.
    `meta_agent.export.graph` computes the same in ONNX.
    """

    def __init__(self, name: str = "full") -> None:
        if name not in OBSERVATION_SETS:
            valid = " or ".join(OBSERVATION_SETS)
            raise SettingError(f"{argument('observation')} must be {valid}, not {name!r}")
        self.name = name

    def names(self, goal: Goal) -> list[str]:
        """A name for each number that the goal's networks read."""
        if self.name != "raw":
            kept = [FULL_NAMES[column] for column in COLUMNS[self.name]]
            return kept + list(PRECISE_NAMES if goal.precise else ())
        own = SCENE.observation_names[goal.observed]
        return [
            *SCENE.observation_names,
            *(f"{kind}/{name}" for kind in ("achieved", "desired") for name in own),
        ]

    def distractors(self, goal: Goal) -> set[int]:
        """The places of the features that a controller for this goal does better without.

        They are the other objects' velocities, and the positions of those too small to be in the
        way. A knob that is seldom turned would otherwise confuse it whenever it is. `raw` has none.
        """
        unrelated: set[str] = set()
        for name in SCENE.joints.keys() - {*SCENE.action_names, *goal.joint_names}:
            unrelated.update(FULL_NAMES[SCENE.joints[name].observed_velocity])
            if name not in _OBJECT_SCALES:
                unrelated.update(FULL_NAMES[SCENE.joints[name].observed])
        return {place for place, name in enumerate(self.names(goal)) if name in unrelated}

    def size(self, goal: Goal) -> int:
        """How many numbers the goal's networks read."""
        return self(CENTRE, goal).size

    def __call__(self, observation: np.ndarray, goal: Goal) -> np.ndarray:
        """Float32 features for one observation, (59,), or for many, (N, 59)."""
        rows = np.asarray(observation, np.float64).reshape(-1, OBSERVATION_SIZE)
        if self.name == "raw":
            parts = [rows, rows[:, goal.observed], np.tile(goal.target, (len(rows), 1))]
        else:
            gripper, axes, handle = kinematics(rows, goal)
            to_handle = handle - gripper
            parts = [
                (rows - CENTRE) * SCALE,
                3.0 * (gripper - WORKSPACE_CENTRE),
                axes,
                4.0 * to_handle,
                np.tanh(25.0 * to_handle),  # this resolves the last few centimetres
                2.0 * goal.distance(rows)[:, None],
            ]
        features = np.concatenate(parts, axis=1, dtype=np.float32)
        if self.name not in ("full", "raw"):
            features = features.take(COLUMNS[self.name], axis=1)
        if goal.precise and self.name != "raw":
            features = np.hstack(
                (features, _precise(rows, goal, axes, to_handle)), dtype=np.float32
            )
        return features[0] if np.ndim(observation) == 1 else features


def _precise(rows: np.ndarray, goal: Goal, axes: np.ndarray, to_handle: np.ndarray) -> np.ndarray:
    """The handle as the gripper sees it, and the part's error and speed beside their limits."""
    in_gripper = (to_handle[:, None] @ axes.reshape(-1, 3, 3))[:, 0]
    error, speed = np.zeros((2, len(rows), 2))
    error[:, : len(goal.target)] = (goal.target - rows[:, goal.observed]) / goal.tolerance
    speed[:, : len(goal.target)] = rows[:, goal.drifting] / goal.still
    return np.tanh(np.hstack((in_gripper, error, error, speed)) * PRECISE_SCALE)
