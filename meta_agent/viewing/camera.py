"""Captioned frames."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from wrappers.goals import Goal
from wrappers.rendering import Renderer

SIZE = 640, 480


class Camera:
    """Renders observations, with lines of text across the top. Use it as a context manager."""

    def __init__(self, size: tuple[int, int] = SIZE) -> None:
        self._renderer = Renderer(*size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def frame(self, observation: np.ndarray, lines: Sequence[str]) -> np.ndarray:
        from PIL import Image, ImageDraw, ImageFont

        image = Image.fromarray(self._renderer.render(observation))
        height = image.width // 30
        font, pen = ImageFont.load_default(0.78 * height), ImageDraw.Draw(image, "RGBA")
        pen.rectangle((0, 0, image.width, height * len(lines) + 6), fill=(0, 0, 0, 170))
        for row, line in enumerate(lines):
            pen.text((6, 3 + height * row), line, font=font, fill="white")
        return np.asarray(image)


class Captions:
    """Follows one episode, and names the active goal and the finished ones."""

    def __init__(self, goals: Sequence[Goal], where: str) -> None:
        self._goals, self._where = goals, where
        self._commands_done: list[str] = []

    def lines(self, observation: np.ndarray, active: str | None) -> list[str]:
        """Call it once a step. A precise goal counts once it has been done in its turn."""
        for goal in self._goals:
            is_new = goal.precise and [goal.name] != self._commands_done[-1:]
            if is_new and goal.name == active and goal.is_done(observation):
                self._commands_done.append(goal.name)
        stock = [goal for goal in self._goals if not goal.precise and goal.reached(observation)]
        done = [goal.name.split()[0] for goal in stock] + self._commands_done
        now = "All done" if len(done) >= len(self._goals) else f"Now: {active}"
        return [f"{now}  ({self._where})", f"Done: {', '.join(done) or '-'}"]
