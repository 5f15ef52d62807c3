"""Frames as an mp4 or a gif."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brigade_errors import SettingError, argument
from checkpoints.files import write_file
from wrappers.scene import STEP_SECONDS

SIZES = {".mp4": (640, 480), ".gif": (400, 300)}
_LAST_FRAME_STEPS = 15


def frame_size(path: Path) -> tuple[int, int]:
    """Checks the file's name, and gives the size for its kind."""
    if path.suffix.lower() not in SIZES:
        raise SettingError(f"{argument('video')} must end in .mp4 or .gif, not {path.name!r}")
    if not path.parent.is_dir():
        raise SettingError(f"{argument('video')}: there is no folder {path.parent}")
    return SIZES[path.suffix.lower()]


def encoders(path: Path) -> tuple[str, ...]:
    """The modules that writing this kind of file needs, besides Pillow."""
    return () if path.suffix.lower() == ".gif" else ("imageio", "imageio_ffmpeg")


def write_video(path: Path, frames: Sequence[np.ndarray]) -> None:
    """In real time, resting on the last frame."""
    if path.suffix.lower() == ".gif":
        write_file(path, _gif(frames))
        return
    import imageio.v3 as imageio

    held = [*frames, *[frames[-1]] * _LAST_FRAME_STEPS]
    options = {"extension": ".mp4", "plugin": "FFMPEG", "fps": 1 / STEP_SECONDS}
    write_file(path, imageio.imwrite("<bytes>", held, **options))  # type: ignore[call-overload]


def _gif(frames: Sequence[np.ndarray]) -> bytes:
    """One palette and no dithering, so that what stands still is stored only once."""
    from PIL import Image

    palette = Image.fromarray(np.vstack((frames[0], frames[-1]))).quantize(96)
    first, *rest = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    durations = [1000 * STEP_SECONDS] * len(rest) + [1000 * STEP_SECONDS * _LAST_FRAME_STEPS]
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return content.getvalue()
