"""TensorBoard's event files, written without a background thread."""

import contextlib
import re
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

_PREFIX = "events.out.tfevents."


def event_files(folder: Path) -> list[Path]:
    """The files that `EventFile` made in this folder. Other writers put a host's name in theirs."""
    found = folder.glob(f"{_PREFIX}*")
    return [path for path in found if re.fullmatch(r"\d+\.\d{6}", path.name.removeprefix(_PREFIX))]


class EventFile:
    """A new file in `folder`. With `replace`, the earlier ones there are removed."""

    def __init__(self, folder: Path, *, replace: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in event_files(folder) if replace else ():
            earlier.unlink()
        self._file = (folder / f"{_PREFIX}{time.time():.6f}").open("wb")
        self._records = RecordWriter(self._file)
        self._write(Event(file_version="brain.Event:2"))

    def scalars(self, group: str, values: Mapping[str, float | None], step: int) -> None:
        """A point on each of these curves, except where the value is None."""
        points = [
            Summary.Value(tag=f"{group}/{name}".replace(" ", "_"), simple_value=float(value))
            for name, value in values.items()
            if value is not None
        ]
        self.summary(Summary(value=points), step)

    def summary(self, summary: Summary, step: int = 0) -> None:
        self._write(Event(step=step, summary=summary))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # `flush` has reported a full disk by then
            self._file.close()

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())
