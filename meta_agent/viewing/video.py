"""Captioned frames, and an mp4 or a gif of them."""

import io
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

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
    require("viz", argument("video"), "PIL", *encoders)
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
    first, *rest = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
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
