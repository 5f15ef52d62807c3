"""What an environment shows as pictures: in `render()`, and in its observations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym
import numpy as np

from brigade_errors import checked
from wrappers.cameras import SMALL, Size, checked_cameras, checked_size
from wrappers.scene import SCENE, STEP_SECONDS

if TYPE_CHECKING:
    from wrappers.rendering import Renderer

METADATA = {"render_modes": ["rgb_array"], "render_fps": 1 / STEP_SECONDS}
AGENT_POS = slice(0, 2 * SCENE.robot.stop)
"""The robot's own positions and velocities in an observation."""
_RENDER_SIZE = 480, 360


class Screen:
    """It opens OpenGL at the first picture, so an environment that is never drawn needs none."""

    def __init__(
        self, mode: str | None = None, cameras: Iterable[str] | None = (), size: Size | None = None
    ) -> None:
        self.mode: str | None = checked("render_mode", Literal["rgb_array"] | None, mode)
        self.cameras = checked_cameras(() if cameras is None else cameras)
        self.size = checked_size(SMALL if size is None else size)
        self._render_size = _RENDER_SIZE if size is None else self.size
        self._renderers: dict[tuple[int, int], Renderer] = {}

    def space(self) -> gym.spaces.Dict:
        """The space of what `observe` gives."""
        width, height = self.size
        pixels: dict[str, gym.Space] = {
            camera: gym.spaces.Box(0, 255, (height, width, 3), np.uint8) for camera in self.cameras
        }
        return gym.spaces.Dict(
            {"pixels": gym.spaces.Dict(pixels), "agent_pos": feature_space(AGENT_POS.stop)}
        )

    def observe(self, observation: np.ndarray) -> dict[str, Any]:
        """What a robot with these cameras knows of the kitchen's 59 observed numbers."""
        renderer = self._renderer(self.size)
        pixels = {camera: renderer.render(observation, camera) for camera in self.cameras}
        return {"pixels": pixels, "agent_pos": observation[AGENT_POS].astype(np.float32)}

    def draw(self, observation: np.ndarray | None) -> Any:
        """RGB bytes from the first camera, or from the front. None if there is no mode."""
        if self.mode is None:
            return None
        if observation is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self._renderer(self._render_size).render(observation, *self.cameras[:1])

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()

    def __getstate__(self) -> dict[str, Any]:
        """OpenGL's context can't be copied, so a copy opens its own."""
        return vars(self) | {"_renderers": {}}

    def _renderer(self, size: tuple[int, int]) -> "Renderer":
        from wrappers.rendering import Renderer

        if size not in self._renderers:
            self._renderers[size] = Renderer(*size)
        return self._renderers[size]


class AddCameras(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Adds `pixels` and `agent_pos` to the stock kitchen's observations. Minari datasets with
    pictures name this class in their environment's spec, so it must keep its name and place."""

    def __init__(self, env: gym.Env, cameras: Iterable[str], size: Size) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, cameras=cameras, size=size)
        gym.ObservationWrapper.__init__(self, env)
        self._screen = Screen(None, cameras, size)
        own: Any = env.observation_space
        self.observation_space = gym.spaces.Dict({**own, **self._screen.space()})

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        return observation | self._screen.observe(observation["observation"])

    def close(self) -> None:
        self._screen.close()
        super().close()


def feature_space(size: int) -> gym.spaces.Box:
    """Features have no bounds, but Gymnasium's checker warns of infinite ones."""
    bound = float(np.finfo(np.float32).max)
    return gym.spaces.Box(-bound, bound, (size,), np.float32)
