"""Plain MuJoCo as a Gymnasium environment, for `make_env` to wrap."""

from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from wrappers.scene import Scene, SceneError
from wrappers.scene.model import changes_between
from wrappers.simulators.plain import MujocoSimulator
from wrappers.simulators.protocol import BlowUpError


class FastEnv(gym.Env):
    """The scene in cheaper physics. It pays nothing, and truncates only if it blows up.

    It takes a scene, or that scene's table, which is how a spec in JSON has it.
    """

    def __init__(self, scene: Scene | dict[str, Any]) -> None:
        scene = scene if isinstance(scene, Scene) else Scene.from_table(scene)
        self.simulator = MujocoSimulator(scene, fast=True)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (scene.robot.action_size,), np.float64)
        numbers = gym.spaces.Box(-np.inf, np.inf, (scene.observation_size,), np.float64)
        self.observation_space = gym.spaces.Dict({"observation": numbers})

    @property
    def model(self) -> mujoco.MjModel:
        return self.simulator.model

    @property
    def data(self) -> mujoco.MjData:
        return self.simulator.data

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        return {"observation": self.simulator.reset(seed)}, {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        try:
            observation, truncated = self.simulator.step(action)
        except BlowUpError:
            observation, truncated = self.simulator.get_state().observation, True
        return {"observation": observation}, 0.0, False, truncated, {}

    def read_scene(self) -> Scene:
        """The scene at the model's present gravity.

        Its bodies are merged, so no other change to the model can be carried over to the scene.
        """
        scene = self.simulator.scene.with_gravity(self.model.opt.gravity[2])
        changes = changes_between(MujocoSimulator(scene, fast=True).model, self.model)
        if changed := ({*changes, *changes.get("opt", ())} - {"opt", "timestep"}):
            raise SceneError(
                f"the model's {min(changed)} was changed in the fast physics, where Brigade can't "
                'follow that; change it in an environment with physics="stock"'
            )
        return scene


def fast_env(scene: Scene, max_steps: int) -> gym.Env:
    """A new `FastEnv` with a step limit, and with a spec that can rebuild it."""
    spec = gym.envs.registration.EnvSpec("BrigadeFast-v0", f"{__name__}:FastEnv")
    return gym.make(spec, max_steps, disable_env_checker=True, scene=scene.to_table())
