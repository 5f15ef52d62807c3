"""Durable writes, and the versioned JSON documents that describe a run's files."""

import json
import os
from pathlib import Path
from typing import Any

FORMAT = 1
"""The version of the layout in docs/runs.md."""


class CheckpointError(ValueError):
    """A run or checkpoint that can't be used as asked."""


class DamagedError(CheckpointError):
    """A file that is missing, cut short or altered."""


def write_file(path: Path, content: bytes) -> None:
    """Replaces `path` in one step: after a crash it holds the old content or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Makes a rename survive a power cut, on systems that allow it."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_document(path: Path, content: dict[str, Any]) -> None:
    """Writes JSON, marked with the format's version."""
    text = json.dumps({"format_version": FORMAT, **content}, indent=1, allow_nan=False)
    write_file(path, text.encode() + b"\n")


def read_document(path: Path) -> dict[str, Any]:
    """Reads what `write_document` wrote, in this release or an earlier one."""
    try:
        content = json.loads(path.read_bytes())
        newer = content.pop("format_version") > FORMAT
    except FileNotFoundError:
        raise DamagedError(f"{path} is missing") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedError(f"{path} is damaged") from None
    if newer:
        raise CheckpointError(
            f"{path} is in a newer format than this release reads ({FORMAT}); upgrade brigade-rl"
        )
    return dict(content)
