"""Wrappers that give pictures the form that other libraries expect."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym

from brigade_errors import WrapperError
from wrappers.kitchen import kitchen_scene
from wrappers.rendering.screen import Screen, Size


class AddCameras(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Adds `pixels` and `agent_pos` to the stock kitchen's observations. Minari datasets with
    pictures name this class in their environment's spec, so it must keep its name and place."""

    def __init__(self, env: gym.Env, cameras: Iterable[str], size: Size) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, cameras=cameras, size=size)
        gym.ObservationWrapper.__init__(self, env)
        self._screen = Screen(kitchen_scene(), None, cameras, size)
        own: Any = env.observation_space
        self.observation_space = gym.spaces.Dict({**own, **self._screen.space()})

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        return observation | self._screen.observe(observation["observation"])

    def close(self) -> None:
        self._screen.close()
        super().close()


class FlattenCameras(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Puts each camera's picture under the key `pixels_<camera>`, beside `agent_pos`.
    Stable-Baselines3 refuses a dictionary within a dictionary."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        if "pixels" not in (spaces := getattr(env.observation_space, "spaces", {})):
            raise WrapperError("FlattenCameras needs an environment that was made with cameras")
        self.observation_space = gym.spaces.Dict(self.observation(spaces))

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        flat = {f"pixels_{camera}": picture for camera, picture in observation["pixels"].items()}
        return flat | {name: value for name, value in observation.items() if name != "pixels"}
