"""Any scene as a Gymnasium environment, for `make_env` to wrap."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from checkpoints.files import expanded
from wrappers.known import SceneSource, known_goals
from wrappers.scene import Scene, SceneError
from wrappers.scene.model import changes_between
from wrappers.simulators import BlowUpError, MujocoSimulator
from wrappers.simulators.own import OwnSimulator


class SceneEnv(gym.Env):
    """A scene, by default the kitchen. It pays nothing, and truncates only if it blows up."""

    def __init__(
        self, scene: SceneSource | None = None, gravity: float | None = None, fast: bool = False
    ) -> None:
        self.goal_set, self._fast = known_goals(scene=scene)[0].at_gravity(gravity), fast
        own = self.goal_set.scene
        self.simulator = OwnSimulator(own) if own.actions else MujocoSimulator(own, fast=fast)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (own.robot.action_size,), np.float64)
        numbers = gym.spaces.Box(-np.inf, np.inf, (own.observation_size,), np.float64)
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
        return {"observation": self.simulator.reset(seed, options)}, {}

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

        The model is a reduced copy, so no other change to it can be carried over to the scene.
        """
        if isinstance(self.simulator, OwnSimulator):
            return self.simulator.scene
        scene = self.simulator.scene.with_gravity(self.model.opt.gravity[2])
        unchanged = MujocoSimulator(scene, fast=self._fast)
        unchanged.set_state(self.simulator.get_state())
        changes = changes_between(unchanged.model, self.model)
        if changed := ({*changes, *changes.get("opt", ())} - {"opt", "timestep"}):
            where = 'an environment with physics="stock"' if scene.environment else "its MJCF file"
            raise SceneError(
                f"the model's {min(changed)} was changed in a reduced copy, where Brigade can't "
                f"follow that; change it in {where}"
            )
        return scene


def scene_env(
    scene: SceneSource | None, max_steps: int, gravity: float | None, *, fast: bool
) -> gym.Env:
    """A new `SceneEnv` with a step limit, and with a spec that can rebuild it."""
    source = str(expanded(scene).resolve()) if isinstance(scene, str | Path) else scene
    spec = gym.envs.registration.EnvSpec("BrigadeScene-v0", f"{__name__}:SceneEnv")
    options = {"scene": source, "gravity": gravity, "fast": fast}
    return gym.make(spec, max_steps, disable_env_checker=True, **options)
