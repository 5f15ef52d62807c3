"""Captioned frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wrappers.goals import Goal
from wrappers.rendering.cameras import checked_cameras
from wrappers.rendering.renderer import Renderer
from wrappers.scene import Part, Scene

SIZE = 640, 480


@dataclass(frozen=True)
class Shot:
    """How to film. The size is that of the whole frame, caption included."""

    size: tuple[int, int] = SIZE
    camera: str | None = None
    """By default the scene's first."""
    smooth: bool = False
    shadows: bool = False


class Camera:
    """Renders observations above so many `lines` of text. Use it as a context manager."""

    def __init__(self, scene: Scene, shot: Shot, lines: int = 2) -> None:
        self._camera = None if shot.camera is None else checked_cameras(scene, shot.camera)[0]
        self._size = shot.size
        width, height = shot.size
        self._row = max(2, min(width // 32, height // 20))
        self._top = height - self._row * lines - self._row // 2
        self._renderer = Renderer(scene, width, self._top, smooth=shot.smooth, shadows=shot.shadows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def frame(self, observation: np.ndarray, lines: Sequence[str]) -> np.ndarray:
        from PIL import Image, ImageDraw, ImageFont

        image, margin = Image.new("RGB", self._size), self._row // 4
        image.paste(Image.fromarray(self._renderer.render(observation, self._camera)))
        font, pen = ImageFont.load_default(0.78 * self._row), ImageDraw.Draw(image)
        for row, line in enumerate(lines):
            label, _, items = line.partition(": ")
            while font.getlength(line) > image.width - 2 * margin and ", " in items:
                items = items.partition(", ")[2]  # a list that is too long loses its oldest entries
                line = f"{label}: ..., {items}"
            pen.text((margin, self._top + margin + self._row * row), line, font=font, fill="white")
        return np.asarray(image)


class Captions:
    """Follows one episode, and names the active goal and the finished ones, in the order done."""

    def __init__(self, goals: Sequence[Goal], where: str) -> None:
        self._goals, self._where = goals, where
        self._sharing = Counter(goal.part for goal in goals)
        self._done: list[Goal] = []
        self._latest: dict[Part, Goal] = {}
        """Of those, the ones that can still come undone."""

    def lines(self, observation: np.ndarray, active: str | None) -> list[str]:
        """Call it once a step. A goal counts from when it is done, for as long as it stands.

        Goals that share a part count only in their turn, and for good once the next has had one.
        """
        turn = next((goal for goal in self._goals if goal.name == active), None)
        for part, goal in list(self._latest.items()):
            if turn and turn.part == part and turn != goal:
                del self._latest[part]
            elif not goal.reached(observation, goal.slack):
                del self._latest[part], self._done[-1 - self._done[::-1].index(goal)]
        for goal in self._goals:
            may_count = goal == turn or self._sharing[goal.part] == 1
            if may_count and goal.part not in self._latest and goal.is_done(observation):
                self._latest[goal.part] = goal
                self._done.append(goal)
        now = "All done" if len(self._done) >= len(self._goals) else f"Now: {active}"
        done = ", ".join(goal.name for goal in self._done)
        return [f"{now}  ({self._where})", f"Done: {done or '-'}"]
