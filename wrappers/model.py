"""The kitchen's MuJoCo model without its decoration, and the robot's constants."""

from pathlib import Path

import mujoco
import numpy as np

from wrappers.stock import gymnasium_robotics

STEP_SECONDS = 0.08
REACH = 0.16
"""An action of 1 sets a joint's servo target this far (rad, or m) from its observed position."""

SERVO_LOW = np.array([-2.9, -1.8, -2.9, -3.1, -2.9, 0.0, -2.9, 0.0, 0.0])
SERVO_HIGH = np.array([2.9, 1.8, 2.9, 0.0, 2.9, 3.8, 2.9, 0.04, 0.04])

RESET_POSE = np.array(
    [
        *(0.148388, -1.768486, 1.843903, -2.476858, 0.260252, 0.712533, 1.595154),  # arm
        *(0.047927, 0.037135),  # fingers
        *(-0.000266, -0.000052, 0.000031, -0.000045, -0.000004, -0.000042, 0.000063, 0.000040),
        *(0.000463, -0.000227, -0.000466, -0.006441, -0.001770, 0.001080),  # switch and doors
        *(-0.269397, 0.350383, 1.619447, 1.006188, 0.004064, -0.006621, -0.000268),  # kettle
    ]
)
"""The `qpos` from which every stock episode starts."""


def model_path() -> Path:
    """The stock kitchen's XML file."""
    assets = Path(gymnasium_robotics.__file__).parent / "envs/assets/kitchen_franka"
    return assets / "kitchen_assets/kitchen_env_model.xml"


def lean_model() -> mujoco.MjModel:
    """The stock bodies, joints and collision shapes. It loads in milliseconds, but can't render."""
    spec = mujoco.MjSpec.from_file(str(model_path()))
    spec.compiler.discardvisual = True
    return spec.compile()


def positions(observation: np.ndarray) -> np.ndarray:
    """The 30 `qpos` values inside observations of shape (..., 59)."""
    return np.concatenate((observation[..., :9], observation[..., 18:39]), axis=-1)
