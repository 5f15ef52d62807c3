"""Durable writes, and the versioned JSON documents that describe a run's files."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from brigade_errors import InputError

FORMAT = 8
"""The version of the layout in docs/runs.md. `checkpoints.migrations` reads the earlier ones."""
MODELS = "scene"
"""The folder in which a run, a study or a dataset keeps the archive of a user's model."""


class CheckpointError(InputError):
    """A run or checkpoint that can't be used as asked."""


class DamagedError(CheckpointError):
    """A file that is missing, cut short or altered."""


def expanded(path: str | Path) -> Path:
    """A path that a user gave, with `~` as the home folder. Every path option goes through this."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's method fails on a file named ~x)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Gives a file that replaces `path` in one step: a crash leaves the old content or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Gives a folder that appears at `path` in one step. It clears what a killed try has left."""
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        yield partial
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextlib.contextmanager
def folder_if_used(folder: Path) -> Iterator[None]:
    """Makes the folder. Afterwards it removes those that it has made, if they are empty."""
    new = [one for one in (folder, *folder.parents) if not one.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for one in new:
            with contextlib.suppress(OSError):
                one.rmdir()


def take_lock(path: Path, if_taken: str) -> contextlib.AbstractContextManager[Any]:
    """Takes the lock, until its context is left or this process is killed."""
    try:
        return filelock.FileLock(path, blocking=False).acquire()
    except filelock.Timeout:
        raise CheckpointError(if_taken) from None


def write_file(path: Path, content: bytes) -> None:
    """Replaces the file's content in one step."""
    with replacing(path) as file:
        file.write(content)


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


def read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    """The format version and the content of what `write_document` wrote, in any release so far."""
    try:
        content = json.loads(path.read_bytes())
        version = content.pop("format_version")
        newer = version > FORMAT
    except FileNotFoundError:
        raise DamagedError(f"{path} is missing") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedError(f"{path} is damaged") from None
    if newer:
        raise CheckpointError(
            f"{path} is in a newer format than this release reads ({FORMAT}); upgrade brigade-rl"
        )
    return version, content


def read_document(path: Path) -> dict[str, Any]:
    """The content of a document that needs no migration: later formats only added keys to it."""
    return read_versioned(path)[1]
