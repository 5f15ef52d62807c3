"""The fast kitchen, for practice: the stock scene, servos and noise on cheaper physics."""

import math
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from wrappers.scene import (
    ACTION_SIZE,
    GRIPPER,
    OBSERVATION_SIZE,
    REACH,
    SCENE,
    STEP_SECONDS,
    lean_model,
)
from wrappers.stock import GRAVITY

SUBSTEPS, STOCK_SUBSTEPS = 10, 40
_NEAR = 0.27
"""Within this many metres of a free body's centre, the gripper may touch it in the next step."""
_MOVING = 0.02


class FastKitchen(gym.Env):
    """Takes 10 substeps in place of 40, and lets objects at rest sleep.

    A free body slides and turns differently under long substeps, so all 40 are taken while one is
    moving or within the gripper's reach.

    It only simulates: rewards and the end of an episode are `FrankaObservationWrapper`'s work.
    """

    def __init__(self, gravity: float = GRAVITY) -> None:
        self.model = lean_model(fused=True)
        self.model.opt.gravity[2] = gravity
        self.model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        self.data = mujoco.MjData(self.model)
        self._gripper = self.model.site(GRIPPER).id
        free = [self.model.joint(name) for name, joint in SCENE.joints.items() if joint.free]
        self._free_bodies = [(int(joint.bodyid[0]), int(joint.dofadr[0])) for joint in free]
        self.action_space = gym.spaces.Box(-1.0, 1.0, (ACTION_SIZE,), np.float64)
        numbers = gym.spaces.Box(-np.inf, np.inf, (OBSERVATION_SIZE,), np.float64)
        self.observation_space = gym.spaces.Dict({"observation": numbers})
        self._last_robot_qpos = SCENE.reset_pose[SCENE.robot]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:] = SCENE.reset_pose
        return self._observe(), {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        # As in the stock kitchen, the servo's target is relative to the last noisy reading.
        target = self._last_robot_qpos + REACH * np.minimum(np.maximum(action, -1.0), 1.0)
        low, high = SCENE.servo_range
        np.minimum(np.maximum(target, low), high, out=self.data.ctrl)
        substeps = STOCK_SUBSTEPS if self._body_in_play() else SUBSTEPS
        self.model.opt.timestep = STEP_SECONDS / substeps
        mujoco.mj_step(self.model, self.data, substeps)
        return self._observe(), 0.0, False, False, {}

    def _body_in_play(self) -> bool:
        data = self.data
        gripper = data.site_xpos[self._gripper].tolist()
        return any(
            math.dist(gripper, data.xipos[body].tolist()) < _NEAR
            or math.hypot(*data.qvel[first : first + 3].tolist()) > _MOVING
            for body, first in self._free_bodies
        )

    def _observe(self) -> dict[str, np.ndarray]:
        observation = SCENE.observe(self.data.qpos, self.data.qvel)
        observation += SCENE.noise * self.np_random.uniform(-1.0, 1.0, OBSERVATION_SIZE)
        self._last_robot_qpos = observation[SCENE.robot].copy()
        return {"observation": observation}


def fast_kitchen(max_steps: int, gravity: float = GRAVITY) -> gym.Env:
    """A new `FastKitchen` with a step limit, and with a spec that can rebuild it."""
    spec = gym.envs.registration.EnvSpec("FastKitchen-v0", f"{__name__}:FastKitchen")
    return gym.make(spec, max_steps, disable_env_checker=True, gravity=gravity)
