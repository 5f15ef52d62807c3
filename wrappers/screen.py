"""The stock kitchen with cameras, as Minari datasets with pictures rebuild it."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym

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
