"""The Franka kitchen for example.py, as it was in training. It needs gymnasium-robotics."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium_robotics.utils import mujoco_utils

# gymnasium-robotics 1.4.2 needs these two replaced on MuJoCo 3.12 and later.
mujoco_utils.get_joint_qpos = lambda _, data, name: data.joint(name).qpos.copy()
mujoco_utils.get_joint_qvel = lambda _, data, name: data.joint(name).qvel.copy()


class World:
    """`facts` is the content of chain.json, which is in the `folder`."""

    def __init__(self, folder: Path, facts: dict) -> None:
        self.env = gym.make(facts["environment"], 2**31, disable_env_checker=True)
        self.model = self.env.get_wrapper_attr("model")

    def reset(self, start: dict[int, float]) -> np.ndarray:
        """The first observation, with these values in `qpos`."""
        for place, value in start.items():
            self.env.get_wrapper_attr("robot_env").init_qpos[place] = value
        return np.asarray(self.env.reset(seed=10_000)[0]["observation"])

    def step(self, action: np.ndarray) -> np.ndarray:
        return np.asarray(self.env.step(action)[0]["observation"])
