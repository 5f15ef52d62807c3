"""Captioned frames, and an mp4 or a gif of them."""

import functools
import io
import itertools
import tempfile
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from brigade_errors import BrigadeError, SettingError, argument
from checkpoints.files import write_file
from meta_agent.config.extras import require
from wrappers.goals import Goal
from wrappers.rendering.renderer import Renderer
from wrappers.rendering.screen import Size, checked_cameras, checked_size
from wrappers.scene import Part, Scene

SIZE = 640, 480


class Camera:
    """Renders observations above so many `lines` of text. Use it as a context manager.

    The `size` is that of the whole frame. The `view` is one of the scene's cameras, by default its
    first, and `quality` is for the `Renderer`.
    """

    def __init__(
        self,
        scene: Scene,
        size: tuple[int, int] = SIZE,
        view: str | None = None,
        lines: int = 2,
        **quality: bool,
    ) -> None:
        self._camera = None if view is None else checked_cameras(scene, view)[0]
        self._size = width, height = size
        self._row = max(2, min(width // 32, height // 20))
        self._top = height - self._row * lines - self._row // 2
        self._renderer = Renderer(scene, width, self._top, **quality)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def frame(self, observation: np.ndarray, lines: Sequence[str]) -> np.ndarray:
        from PIL import Image, ImageDraw

        image, margin = Image.new("RGB", self._size), self._row // 4
        image.paste(Image.fromarray(self._renderer.render(observation, self._camera)))
        pen = ImageDraw.Draw(image)
        for row, line in enumerate(lines):
            left, base = float(margin), self._top + self._row * (row + 1)
            for font, text in _fitted(line, 0.7 * self._row, image.width - 2 * margin):
                pen.text((left, base), text, font=font, fill="white", anchor="ls")
                left += font.getlength(text)
        return np.asarray(image)


@functools.lru_cache(maxsize=16)
def _fitted(line: str, size: float, width: int) -> list[tuple[Any, str]]:
    """A line's stretches of text with their fonts. A list that is too long loses its oldest."""
    from PIL import ImageFont

    from meta_agent.viewing.fonts import runs

    stretches = [(ImageFont.truetype(file, size), text) for file, text in runs(line)]
    label, _, items = line.partition(": ")
    _, comma, later = items.removeprefix("..., ").partition(", ")
    if comma and sum(font.getlength(text) for font, text in stretches) > width:
        return _fitted(f"{label}: ..., {later}", size, width)
    return stretches


_MOST_NAMED = 20


class Captions:
    """Follows one episode, and names the active goal and the finished ones, in the order done."""

    def __init__(self, goals: Sequence[Goal], where: str) -> None:
        self._goals, self._where = goals, where
        self._waiting: dict[Part, deque[int]] = {}
        """For each part, the numbers of its commands that are not done."""
        for number, goal in enumerate(goals):
            self._waiting.setdefault(goal.part, deque()).append(number)
        self._alone = {part for part, numbers in self._waiting.items() if len(numbers) == 1}
        self._done: dict[int, str] = {}
        self._latest: dict[Part, int] = {}
        """Of those that are done, the ones that can still come undone."""

    def lines(self, observation: np.ndarray, active: str | None) -> list[str]:
        """Call it once a step. A command counts from when it is done, for as long as it stands.

        Those that share a part count only in their turn, and for good once the next has its own.
        """
        for part, waiting in self._waiting.items():
            due = self._goals[waiting[0]] if waiting else None
            latest = self._goals[self._latest[part]] if part in self._latest else None
            if due and (due.name == active or part in self._alone):
                self._latest.pop(part, None)
                if due.is_done(observation):
                    self._latest[part] = number = waiting.popleft()
                    self._done[number] = due.name
            elif latest and not latest.reached(observation, latest.slack):
                waiting.appendleft(self._latest.pop(part))
                del self._done[waiting[0]]
        all_done = len(self._done) == len(self._goals) and active in (None, *self._done.values())
        now = "All done" if all_done else f"Now: {active or '-'}"
        named = list(itertools.islice(reversed(self._done.values()), _MOST_NAMED))[::-1]
        done = ", ".join(["..."] * (len(self._done) > len(named)) + named)
        return [f"{now}  ({self._where})", f"Done: {done or '-'}"]


_SIZES = {".mp4": SIZE, ".gif": (400, 300)}
_LAST_FRAME_STEPS = 15
_COLOURS = 160


def frame_size(path: Path, size: Size | None = None) -> tuple[int, int]:
    """Checks that such a file can be written. The size is by default the usual one for its kind."""
    if (kind := path.suffix.lower()) not in _SIZES:
        raise SettingError(f"{argument('video')} must end in .mp4 or .gif, not {path.name!r}")
    if not path.parent.is_dir():
        raise SettingError(f"{argument('video')}: there is no folder {path.parent}")
    width, height = checked_size(size or _SIZES[kind])
    if kind == ".mp4" and (width % 2 or height % 2):
        raise SettingError(f"{argument('size')} must be even, or most players can't show the mp4")
    encoders = ("imageio", "imageio_ffmpeg") if kind == ".mp4" else ()
    require("viz", argument("video"), "PIL", "matplotlib", *encoders)
    return width, height


def write_video(path: Path, frames: Iterable[np.ndarray], step_seconds: float) -> None:
    """In real time, resting on the last frame."""
    is_gif = path.suffix.lower() == ".gif"
    write_file(path, _gif(list(frames), step_seconds) if is_gif else _mp4(frames, step_seconds))


def _mp4(frames: Iterable[np.ndarray], step_seconds: float) -> bytes:
    """Each frame is encoded as it comes, since large ones would soon fill the memory."""
    import imageio.v2 as imageio
    from imageio_ffmpeg import count_frames_and_secs

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        with imageio.get_writer(path, fps=1 / step_seconds, quality=7, macro_block_size=2) as video:
            for frame in frames:
                video.append_data(frame)
            for _ in range(_LAST_FRAME_STEPS):
                video.append_data(frame)
        try:
            count_frames_and_secs(path)  # the writer doesn't notice when ffmpeg fails
        except RuntimeError:
            problem = f"ffmpeg could not write the video; {Path(folder).parent} may be full"
            raise BrigadeError(problem) from None
        return path.read_bytes()


def _gif(frames: Sequence[np.ndarray], step_seconds: float) -> bytes:
    """One palette and no dithering, so that what stands still is stored only once."""
    from PIL import Image

    swatches = Image.fromarray(_swatches(frames))
    palette = swatches.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3)
    images = map(Image.fromarray, frames)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [1000 * step_seconds] * len(rest) + [1000 * step_seconds * _LAST_FRAME_STEPS]
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return content.getvalue()


def _swatches(frames: Sequence[np.ndarray]) -> np.ndarray:
    """A row of the frames' colours, with the rare ones more often than their share. By shares, the
    kitchen's greys would take the whole palette, and leave none for a lit burner."""
    pixels = np.concatenate(frames[:: -1 - len(frames) // 12]).reshape(-1, 3)
    _, first, counts = np.unique(pixels @ [2**16, 2**8, 1], return_index=True, return_counts=True)
    return np.repeat(pixels[first], np.cbrt(counts).astype(int), axis=0)[None]
