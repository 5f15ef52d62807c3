"""A run's folder: its settings, its checkpoints, and the lock that one trainer holds on it."""

import contextlib
import os
import platform
import re
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from checkpoints.files import CheckpointError, DamagedError, read_document, write_document
from checkpoints.store import CheckpointStore

PRETRAINED = Path(__file__).with_name("pretrained")
_PACKAGES = ("brigade-rl", "gymnasium", "gymnasium-robotics", "mujoco", "numpy", "torch")


class Run:
    """Making one of these reads and writes nothing."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.latest = CheckpointStore(self.folder / "latest")
        self.best = CheckpointStore(self.folder / "best")
        self._description = self.folder / "config.json"

    @classmethod
    def open(cls, name: str | Path) -> "Run":
        """An existing run, by its folder; `pretrained` is the one that comes with the package."""
        run = cls(PRETRAINED if name == "pretrained" else name)
        run.settings()
        return run

    @classmethod
    def dated(cls, name: str) -> "Run":
        """Claims `runs/<date-time>_<name>` by making it, so that runs begun together differ."""
        stem = time.strftime("%Y-%m-%d_%H-%M-%S_") + re.sub(r"[^\w+-]+", "_", name)[:80]
        folder, copy = Path("runs", stem), 1
        folder.parent.mkdir(exist_ok=True)
        while True:
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                return cls(folder)
            copy += 1
            folder = folder.with_name(f"{stem}_{copy}")

    @classmethod
    @contextlib.contextmanager
    def chosen(cls, folder: Path | None, name: str) -> Iterator["Run"]:
        """The folder that the user gave, or a dated one, which is removed if it stays empty."""
        run = cls(folder) if folder else cls.dated(name)
        try:
            yield run
        finally:
            with contextlib.suppress(OSError):
                if folder is None:
                    os.removedirs(run.folder)

    def exists(self) -> bool:
        return self._description.is_file()

    def epoch(self, number: int) -> CheckpointStore:
        """Where offline training keeps the actors of an epoch."""
        return CheckpointStore(self.folder / "epochs" / str(number))

    def epochs(self) -> list[int]:
        names = (path.name for path in self.folder.glob("epochs/*"))
        return sorted(int(n) for n in names if n.isdecimal() and self.epoch(int(n)).exists())

    def checkpoint(self, name: str | int) -> CheckpointStore:
        """`best`, `latest`, or an epoch's number."""
        if name in ("best", "latest"):
            return self.best if name == "best" else self.latest
        epochs = self.epochs()
        if str(name).isdecimal() and int(name) in epochs:
            return self.epoch(int(name))
        also = f", or an epoch from {epochs[0]} to {epochs[-1]}" if epochs else ""
        raise CheckpointError(f"unknown checkpoint {name!r}; choose best or latest{also}")

    def settings(self) -> dict[str, Any]:
        """The settings with which the run was last trained."""
        if not self.folder.exists():
            raise CheckpointError(f"there is no run at {self.folder}: the folder does not exist")
        if not self.exists():
            raise CheckpointError(
                f"{self.folder} is not a run: it has no {self._description.name}; "
                "give the folder that `brigade train` printed"
            )
        try:
            return dict(read_document(self._description)["settings"])
        except (DamagedError, KeyError, TypeError):
            raise CheckpointError(
                f"{self.folder} is not a run: its {self._description.name} is damaged, "
                "or another program's"
            ) from None

    def describe(self, settings: dict[str, Any]) -> None:
        """Records the settings, and the versions of the packages that results depend on."""
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        write_document(self._description, {"settings": settings, "versions": versions})

    def is_occupied(self) -> bool:
        """Whether anything but hidden files is at its place."""
        return self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*")))

    def check_unused(self) -> None:
        """Refuses a folder in which a new run would overwrite something."""
        if self.exists():
            self.settings()
            with self.locked():  # a run in use is the more urgent news
                raise CheckpointError(
                    f"{self.folder} already holds a run; add --resume to continue it, "
                    "or choose another --run-dir"
                )
        if self.is_occupied():
            raise CheckpointError(
                f"{self.folder} is not a run, nor an empty folder; choose another --run-dir"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other trainers out. The system lets go of the lock if this process is killed."""
        if self.folder.resolve() == PRETRAINED.resolve():
            raise CheckpointError("the pretrained run is read-only; use --init-from pretrained")
        lock = filelock.FileLock(self.folder / ".lock", blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise CheckpointError(
                f"{self.folder} is in use by another training process; wait for it, or stop it"
            ) from None
        except OSError as error:
            raise CheckpointError(f"can't write to {self.folder}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()
