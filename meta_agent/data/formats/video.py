"""Datasets' videos: a short H.264 clip for each episode, and long files that are joined from them.

It needs PyAV, from the `data` extra.
"""

import io
import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from checkpoints.files import replacing

_QUALITY = {"crf": "18", "g": "2", "bf": "0", "preset": "veryfast", "threads": "1"}
"""Every second frame is a key frame, as in LeRobot, since training reads frames at random."""


def encode(frames: Sequence[np.ndarray], fps: int) -> bytes:
    """An mp4 of these RGB frames."""
    content, (height, width, _) = io.BytesIO(), frames[0].shape
    with av.open(content, "w", format="mp4") as file:
        stream = file.add_stream("libx264", fps, _QUALITY)
        # The usual format halves the colours' resolution, which an odd size does not allow.
        stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
        stream.width, stream.height = width, height
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())
    return content.getvalue()


def join(clips: Iterable[Path], path: Path, fps: int) -> None:
    """Writes clips that `encode` made as one mp4 of this rate, without encoding them again."""
    with replacing(path) as file, av.open(file, "w", format="mp4") as whole:
        stream: Any = None
        numbers = itertools.count()
        for clip in clips:
            with av.open(str(clip), format="mp4") as part:
                source = part.streams.video[0]
                stream = stream or whole.add_stream_from_template(source)
                for packet in part.demux(source):
                    if packet.pts is not None:  # the last packet is empty
                        packet.stream, packet.time_base = stream, Fraction(1, fps)
                        packet.pts = packet.dts = next(numbers)
                        packet.duration = 1
                        whole.mux(packet)


def glimpse(clip: Path) -> tuple[np.ndarray, dict[str, Any]]:
    """A clip's key frames as RGB, which are the quick ones to decode, and facts about it."""
    with av.open(str(clip), format="mp4") as file:
        stream = file.streams.video[0]
        stream.codec_context.skip_frame = "NONKEY"
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(stream)])
        facts = {"height": stream.height, "width": stream.width, "channels": 3}
        return frames, facts | {"codec": stream.codec.canonical_name, "pix_fmt": stream.pix_fmt}
