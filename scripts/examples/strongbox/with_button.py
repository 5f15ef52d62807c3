"""An environment with a rule that lives in Python: a button locks and unlocks the strongbox's bolt.

It has what docs/environments.md asks for, and its own actions: six joints and one grip.
"""

from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np

from meta_agent import ArmPose

HOME = 0.0, 0.2, 1.5, 1.44, 0.0, 0.0
ARM = slice(3, 9)
"""The arm's place in `qpos`."""
STRIDE = 0.2
"""The radians by which an action of 1 aims ahead of a joint."""
PRESSED = -0.012


class Strongbox(gym.Env):
    action_space = gym.spaces.Box(-1.0, 1.0, (7,))
    dt = 0.08

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_suffix(".xml")))
        self.data, self.unlocked = mujoco.MjData(self.model), 0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        qpos = self.model.qpos0.copy()
        qpos[ARM] = HOME
        self.set_state({"qpos": qpos, "qvel": np.zeros(self.model.nv), "unlocked": 0})
        return self.get_state(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        data, button = self.data, self.data.joint("button")
        sag = data.qfrc_bias[ARM] / self.model.actuator_gainprm[:6, 0]
        data.ctrl[:6] = data.qpos[ARM] + STRIDE * action[:6] + sag
        data.ctrl[6:] = (data.joint("left").qpos[0] + 0.02 * action[6]) * np.array([1, -1])
        self.model.joint("bolt").damping[0] = 5 if self.unlocked else 1e6
        was_up = button.qpos[0] > PRESSED
        mujoco.mj_step(self.model, data, round(self.dt / self.model.opt.timestep))
        if was_up and button.qpos[0] <= PRESSED:
            self.unlocked = 1 - self.unlocked
        return self.get_state(), 0.0, False, False, {}

    def get_state(self) -> dict:
        data = self.data
        return {"qpos": data.qpos.copy(), "qvel": data.qvel.copy(), "unlocked": self.unlocked}

    def set_state(self, state: dict) -> None:
        self.data.qpos[:], self.data.qvel[:] = state["qpos"], state["qvel"]
        self.unlocked = state["unlocked"]
        mujoco.mj_forward(self.model, self.data)

    def action_towards(self, now: ArmPose, target: ArmPose) -> np.ndarray:
        move = (target.joints - now.joints) / STRIDE
        return np.append(move / max(1.0, np.abs(move).max()), 2 * target.opening - 1)
