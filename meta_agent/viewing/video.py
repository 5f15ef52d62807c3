"""Frames as an mp4 or a gif."""

import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from brigade_errors import BrigadeError, SettingError, argument
from checkpoints.files import write_file
from wrappers.rendering.cameras import Size, checked_size

SIZES = {".mp4": (640, 480), ".gif": (400, 300)}
_LAST_FRAME_STEPS = 15
_COLOURS = 160


def frame_size(path: Path, size: Size | None = None) -> tuple[int, int]:
    """Checks the file's name and the size. By default that is the usual one for its kind."""
    if (kind := path.suffix.lower()) not in SIZES:
        raise SettingError(f"{argument('video')} must end in .mp4 or .gif, not {path.name!r}")
    if not path.parent.is_dir():
        raise SettingError(f"{argument('video')}: there is no folder {path.parent}")
    width, height = checked_size(size or SIZES[kind])
    if kind == ".mp4" and (width % 2 or height % 2):
        raise SettingError(f"{argument('size')} must be even, or most players can't show the mp4")
    return width, height


def encoders(path: Path) -> tuple[str, ...]:
    """The modules that writing this kind of file needs, besides Pillow."""
    return () if path.suffix.lower() == ".gif" else ("imageio", "imageio_ffmpeg")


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
