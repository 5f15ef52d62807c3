"""What an environment shows as pictures, and the checks of a camera's name and a picture's size."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import gymnasium as gym
import numpy as np
from annotated_types import Interval

from brigade_errors import SettingError, argument, checked
from wrappers.rendering.renderer import Renderer
from wrappers.scene import Scene
from wrappers.scene.names import matching, plain

Size = int | tuple[int, ...]
"""The side of a square picture, or its width and height, in pixels."""
SMALL = 128
"""The side of a camera's pictures, unless another size is asked for."""
_SIDE = Annotated[int, Interval(ge=16, le=4096)]


def checked_cameras(scene: Scene, names: str | Iterable[str]) -> tuple[str, ...]:
    """One camera's name or several, as a tuple with each once."""
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    found = []
    for name in names:
        if not (camera := isinstance(name, str) and matching(plain(name), scene.camera_names)):
            known = ", ".join(scene.camera_names)
            raise SettingError(f"unknown camera {name!r}; the cameras are {known}")
        found.append(camera)
    return tuple(dict.fromkeys(found))


def checked_size(size: Size) -> tuple[int, int]:
    """The width and the height."""
    sides = checked("size", tuple[_SIDE, ...], size)
    if len(sides) not in (1, 2):
        raise SettingError(f"{argument('size')} is one number, or a width and a height")
    return sides[0], sides[-1]


METADATA: dict[str, Any] = {"render_modes": ["rgb_array"]}
_RENDER_SIZE = 480, 360


class Screen:
    """It opens OpenGL at the first picture, so an environment that is never drawn needs none."""

    def __init__(
        self,
        scene: Scene,
        mode: str | None = None,
        cameras: Iterable[str] | None = (),
        size: Size | None = None,
    ) -> None:
        self.mode: str | None = checked("render_mode", Literal["rgb_array"] | None, mode)
        self.cameras = checked_cameras(scene, () if cameras is None else cameras)
        self.size = checked_size(SMALL if size is None else size)
        self.metadata = METADATA | {"render_fps": 1 / scene.step_seconds}
        self._scene, self._render_size = scene, _RENDER_SIZE if size is None else self.size
        self._renderers: dict[tuple[int, int], Renderer] = {}

    def show(self, scene: Scene) -> None:
        """As `Renderer.show`."""
        self._scene = scene
        for renderer in self._renderers.values():
            renderer.show(scene)

    def randomise(self, jitter: float, looks: float, rng: np.random.Generator) -> None:
        """As `Renderer.jitter` and `Renderer.vary_looks`, for the cameras' pictures."""
        if jitter:
            self._renderer(self.size).jitter(jitter, rng)
        if looks:
            self._renderer(self.size).vary_looks(looks, rng)

    def space(self) -> gym.spaces.Dict:
        """The space of what `observe` gives."""
        width, height = self.size
        pixels: dict[str, gym.Space] = {
            camera: gym.spaces.Box(0, 255, (height, width, 3), np.uint8) for camera in self.cameras
        }
        own = feature_space(len(self._scene.robot.observed))
        return gym.spaces.Dict({"pixels": gym.spaces.Dict(pixels), "agent_pos": own})

    def observe(self, observation: np.ndarray, blind: bool = False) -> dict[str, Any]:
        """What a robot with these cameras knows of an observation. If `blind`, they show black."""
        blank = *self.size[::-1], 3
        pixels = {
            camera: np.zeros(blank, np.uint8) if blind else self.picture(observation, camera)
            for camera in self.cameras
        }
        own = observation[self._scene.robot.observed]
        return {"pixels": pixels, "agent_pos": own.astype(np.float32)}

    def picture(self, observation: np.ndarray, camera: str) -> np.ndarray:
        """RGB bytes of shape (height, width, 3)."""
        return self._renderer(self.size).render(observation, camera)

    def draw(self, observation: np.ndarray | None) -> Any:
        """RGB bytes from the first camera, or else the scene's first. None if there is no mode."""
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

    def _renderer(self, size: tuple[int, int]) -> Renderer:
        if size not in self._renderers:
            self._renderers[size] = Renderer(self._scene, *size)
        return self._renderers[size]


def feature_space(size: int) -> gym.spaces.Box:
    """Features have no bounds, but Gymnasium's checker warns of infinite ones."""
    bound = float(np.finfo(np.float32).max)
    return gym.spaces.Box(-bound, bound, (size,), np.float32)
