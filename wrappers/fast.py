"""The training kitchen: the stock scene, servos and noise on cheaper physics."""

from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from wrappers.goals import ACTION_SIZE, OBSERVATION_SIZE
from wrappers.model import REACH, RESET_POSE, SERVO_HIGH, SERVO_LOW, STEP_SECONDS, lean_model
from wrappers.stock import GRAVITY

SUBSTEPS = 10

# Half-widths of the stock kitchen's uniform observation noise.
_SPREAD = [0.1] + [0.005] * 2 + [0.0005] * 6 + ([0.005] * 3 + [0.1] * 3) * 2
_SPREAD += [0.005] * 11 + [0.1] * 3 + [0.005] * 3 + [0.1] * 3
NOISE = np.concatenate((np.full(18, 0.001), 0.0005 * np.array(_SPREAD)))


class FastKitchen(gym.Env):
    """Takes 10 substeps in place of 40, and lets objects at rest sleep.

    It only simulates: rewards and the end of an episode are `FrankaObservationWrapper`'s work.
    """

    def __init__(self, gravity: float = GRAVITY) -> None:
        self.model = lean_model()
        self.model.opt.timestep = STEP_SECONDS / SUBSTEPS
        self.model.opt.gravity[2] = gravity
        self.model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        self.data = mujoco.MjData(self.model)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (ACTION_SIZE,), np.float64)
        numbers = gym.spaces.Box(-np.inf, np.inf, (OBSERVATION_SIZE,), np.float64)
        self.observation_space = gym.spaces.Dict({"observation": numbers})
        self._last_robot_qpos = RESET_POSE[:9]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:] = RESET_POSE
        return self._observe(), {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        # As in the stock kitchen, the servo's target is relative to the last noisy reading.
        target = self._last_robot_qpos + REACH * np.minimum(np.maximum(action, -1.0), 1.0)
        np.minimum(np.maximum(target, SERVO_LOW), SERVO_HIGH, out=self.data.ctrl)
        mujoco.mj_step(self.model, self.data, SUBSTEPS)
        return self._observe(), 0.0, False, False, {}

    def _observe(self) -> dict[str, np.ndarray]:
        qpos, qvel = self.data.qpos, self.data.qvel
        observation = np.concatenate((qpos[:9], qvel[:9], qpos[9:], qvel[9:]))
        observation += NOISE * self.np_random.uniform(-1.0, 1.0, OBSERVATION_SIZE)
        self._last_robot_qpos = observation[:9].copy()
        return {"observation": observation}
