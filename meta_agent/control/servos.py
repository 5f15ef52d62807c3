"""Reading a user's MuJoCo data as an observation, and writing an action to its servos."""

import math

import mujoco
import numpy as np

from wrappers.scene import Kinematics, Scene
from wrappers.scene.joints import named


class Servos:
    """The scene's robot in any model that has the scene's joints and actuators, by name."""

    def __init__(self, scene: Scene, model: mujoco.MjModel) -> None:
        self.kinematics = Kinematics(scene, model)
        self._scene = scene
        self._controls = [named(model, "actuator", name).id for name in scene.robot.actuators]
        self._acted_at = -math.inf

    def restart(self) -> None:
        """Makes the next action due at once."""
        self._acted_at = -math.inf

    def is_due(self, data: mujoco.MjData) -> bool:
        """Whether the last action has had its time, or the clock has been set back since."""
        waited, timestep = data.time - self._acted_at, self.kinematics.model.opt.timestep
        return not 0 <= waited < self._scene.step_seconds - timestep / 2

    def read(self, data: mujoco.MjData) -> np.ndarray:
        """The observation for the next action. `kinematics` then has whatever else has moved."""
        self._acted_at, joints, own = data.time, self.kinematics.joints, self.kinematics.data
        own.qpos[:], own.mocap_pos[:], own.mocap_quat[:] = (
            data.qpos,
            data.mocap_pos,
            data.mocap_quat,
        )
        observation = np.empty(self._scene.observation_size)
        observation[joints.observed] = data.qpos[joints.qpos]
        observation[joints.observed_velocity] = data.qvel[joints.qvel]
        return observation

    def write(self, data: mujoco.MjData, observation: np.ndarray, action: np.ndarray) -> None:
        data.ctrl[self._controls] = self._scene.robot.targets(observation, action)
