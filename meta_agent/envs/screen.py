"""What `render()` shows of an environment."""

from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym
import numpy as np

from brigade_errors import checked
from wrappers.scene import STEP_SECONDS

if TYPE_CHECKING:
    from wrappers.rendering import Renderer

METADATA = {"render_modes": ["rgb_array"], "render_fps": 1 / STEP_SECONDS}
_WIDTH, _HEIGHT = 480, 360


class Screen:
    """It opens OpenGL at the first picture, so an environment that is never drawn needs none."""

    def __init__(self, mode: str | None) -> None:
        self.mode: str | None = checked("render_mode", Literal["rgb_array"] | None, mode)
        self._renderer: Renderer | None = None

    def draw(self, observation: np.ndarray | None) -> Any:
        """RGB bytes of the kitchen as this observation has it, or None if there is no mode."""
        if self.mode is None:
            return None
        if observation is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        from wrappers.rendering import Renderer

        self._renderer = self._renderer or Renderer(_WIDTH, _HEIGHT)
        return self._renderer.render(observation).copy()

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None

    def __getstate__(self) -> dict[str, Any]:
        """OpenGL's context can't be copied, so a copy opens its own."""
        return vars(self) | {"_renderer": None}
