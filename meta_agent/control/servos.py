"""The robot's servos: driving them in a user's own MuJoCo data, and holding them still."""

import math

import mujoco
import numpy as np

from brigade_errors import InputError
from wrappers.scene import Kinematics, Robot, Scene
from wrappers.scene.actuators import Drive

HOLD_GAIN = 0.3


class Servos:
    """The scene's robot in any model that has the scene's joints and actuators, by name."""

    def __init__(self, scene: Scene, model: mujoco.MjModel) -> None:
        if scene.actions:
            raise InputError(
                "this policy gives the actions of an environment of your own, and not controls; "
                "step that environment with act()"
            )
        self.kinematics = Kinematics(scene, model)
        self._scene = scene
        self._drive = Drive(model, (*scene.robot.servos, *scene.robot.others))
        self._varied = scene.varied_in(model)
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
        model, joints, own = self.kinematics.model, self.kinematics.joints, self.kinematics.data
        if self._acted_at == -math.inf:
            self._drive.hold(data.qpos)  # the actuators that are not the robot's keep to this
        self._acted_at = data.time
        own.qpos[:] = data.qpos
        own.mocap_pos[:], own.mocap_quat[:] = data.mocap_pos, data.mocap_quat
        observation = np.empty(self._scene.observation_size)
        observation[joints.observed] = data.qpos[joints.qpos]
        observation[joints.observed_velocity] = data.qvel[joints.qvel]
        observation[self._scene.placed] = self._varied.read(model.body_pos, model.body_quat)
        return observation

    def write(self, data: mujoco.MjData, observation: np.ndarray, action: np.ndarray) -> None:
        self._drive.aim(data, self._scene.robot.targets(observation, action))

    def steer(self, data: mujoco.MjData) -> None:
        """Between two actions, keeps any torque motors on their way."""
        self._drive.steer(data)


class Hold:
    """Keeps the joints where an observation had them.

    Actions are relative to the observed pose, so with actions of zero the arm would sink under its
    weight. The targets here stay put, but for a slow correction that comes to bear that weight.
    """

    def __init__(self, robot: Robot, observation: np.ndarray) -> None:
        self._robot, self._pose = robot, robot.readings(observation)
        self._correction = np.zeros(robot.action_size)

    def act(self, observation: np.ndarray) -> np.ndarray:
        if self._robot.own_actions:  # with these it is zeros that hold the arm
            return np.zeros(self._robot.action_size)
        error = (self._pose - self._robot.readings(observation)) / self._robot.reach
        self._correction = np.clip(self._correction + HOLD_GAIN * error, -1.0, 1.0)
        return np.clip(error + self._correction, -1.0, 1.0)
