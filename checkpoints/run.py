"""A run's folder: its settings, its checkpoints, and the lock that one trainer holds on it."""

import contextlib
import os
import platform
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from brigade_errors import argument
from checkpoints import files
from checkpoints.files import CheckpointError, DamagedError, expanded
from checkpoints.migrations import migrate_description
from checkpoints.store import Checkpoint, CheckpointStore

SHIPPED = {
    name: Path(__file__).with_name(name)
    for name in ("pretrained", "pretrained-full", "pretrained-pixels")
}
"""The runs that come with the package: of the stock goals, of the twenty `full` ones, and a student
of those."""
PRETRAINED = SHIPPED["pretrained"]
_TABLE = ("scene", "goal_set")
_PACKAGES = ("brigade-rl", "gymnasium", "gymnasium-robotics", "mujoco", "numpy", "torch")


class StudentError(CheckpointError):
    """A student's run, where one with controllers is needed."""

    def __init__(self, folder: Path | str) -> None:
        super().__init__(
            f"{folder} holds a student, which acts from pictures and has no controllers; it is for "
            "`brigade distil --resume`, `brigade test`, `brigade export` and load_policy"
        )


def is_student(saved: Checkpoint) -> bool:
    return "student" in saved.facts["policy"]


class Run:
    """The place of a run, which need not exist yet. Making this object touches no file."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = expanded(folder)
        self.latest = CheckpointStore(self.folder / "latest")
        self.best = CheckpointStore(self.folder / "best")
        self.progress = self.folder / "progress.csv"
        self._description = self.folder / "config.json"

    @classmethod
    def open(cls, name: str | Path) -> "Run":
        """An existing run, by its folder or by its name in `SHIPPED`."""
        given = cls(name)
        run = cls(SHIPPED.get(name, name)) if isinstance(name, str) else given
        if given.exists() and given.folder.resolve() != run.folder.resolve():
            warnings.warn(
                f"`{name}` is the run that comes with Brigade; for your folder of that name, "
                f"write ./{name}",
                stacklevel=1,
            )
        if not run._has_checkpoint():
            run._described()
        return run

    @classmethod
    def dated(cls, name: str) -> "Run":
        """Claims `runs/<date-time>_<name>` by making it, so that runs begun together differ."""
        short = re.sub(r"[^\w+-]+", "_", name).encode()[:80].decode(errors="ignore")
        stem = time.strftime("%Y-%m-%d_%H-%M-%S_") + short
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
        return self._description.is_file() or self._has_checkpoint()

    def epoch(self, number: int) -> CheckpointStore:
        """Where offline training keeps the actors of an epoch."""
        return CheckpointStore(self.folder / "epochs" / str(number), self.folder)

    def epochs(self) -> list[int]:
        """The numbers of the epochs that offline training has saved."""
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

    def load(self, checkpoint: str | int) -> Checkpoint:
        """That checkpoint's newest whole save, for its weights."""
        try:
            saved = self.checkpoint(checkpoint).load(chunks=False)
        except DamagedError as error:
            way_out = "; its `latest` checkpoint is whole" if self.latest.is_whole() else ""
            raise DamagedError(f"{error}{way_out}") from None
        if saved.damage:
            warnings.warn(f"{saved.damage}; using the save before it", stacklevel=3)
        return saved

    def settings(self, *, of_student: bool = False) -> dict[str, Any]:
        """The settings with which the run was last trained. It must be of the expected kind."""
        described = self._described()
        if bool(described.get("student")) == of_student:
            return dict(described["settings"])
        if of_student:
            raise CheckpointError(f"{self.folder} holds no student; choose another folder")
        raise StudentError(self.folder)

    def chosen_settings(self) -> list[str]:
        """The names of those that its user chose."""
        return list(self._described()["chosen"])

    def goal_table(self) -> dict[str, Any]:
        """Its `scene`, and as `goal_set` the definitions of the goals that it knows."""
        described = self._described()
        return {key: described[key] for key in _TABLE}

    def describe(
        self,
        settings: dict[str, Any],
        chosen: Iterable[str],
        goal_table: dict[str, Any],
        *,
        of_student: bool = False,
    ) -> None:
        """Records those three, and the versions of the packages that results depend on."""
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        content = {"settings": settings, "chosen": sorted(chosen), **goal_table}
        content |= {"student": True} if of_student else {}
        files.write_document(self._description, content | {"versions": versions})

    def policy_files(self) -> list[Path]:
        """The files that another run needs in order to start from this one."""
        described = [self._description] * self._description.is_file()
        return described + sorted(self.folder.glob(f"{files.MODELS}/*.zip")) + self.best.files()

    def restart_advice(self) -> str:
        """How to go on from a run that can't be resumed."""
        if not self.best.is_whole() or self.holds_student():
            return "start a new run"
        return f"start a new run from its controllers with {argument('init_from', self.folder)}"

    def holds_student(self) -> bool:
        """Whether its `best` checkpoint is whole, and is of a student."""
        return self.best.is_whole() and is_student(self.best.load(chunks=False))

    def discard(self) -> None:
        """Removes the run, so that training here starts from nothing. Other files stay."""
        self.best.clear()
        self.latest.clear()
        for path in (self._description, self.progress):
            path.unlink(missing_ok=True)

    def is_occupied(self) -> bool:
        """Whether anything but hidden files is at its place."""
        return self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*")))

    def check_unused(self, *, of_student: bool = False) -> None:
        """Refuses a folder in which a new run would overwrite something."""
        if self.exists():
            self.open(self.folder)
            with self.locked():  # if the run is in use, that is the error to give
                resume = f"add {argument('resume')} to continue it, or "
                is_alike = not self.best.exists() or self.holds_student() == of_student
                raise CheckpointError(
                    f"{self.folder} already holds a run; {resume if is_alike else ''}choose "
                    f"another {argument('run_dir')}"
                )
        if self.is_occupied():
            raise CheckpointError(
                f"{self.folder} is not a run, nor an empty folder; "
                f"choose another {argument('run_dir')}"
            )

    def locked(self) -> contextlib.AbstractContextManager[Any]:
        """Keeps other trainers out, until its context is left."""
        for name, folder in SHIPPED.items():
            if self.folder.resolve() == folder.resolve():
                way_out = "" if self.holds_student() else f"; use {argument('init_from', name)}"
                raise CheckpointError(f"the {name} run is read-only{way_out}")
        busy = f"{self.folder} is in use by another training process; wait for it, or stop it"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            return files.take_lock(self.folder / ".lock", busy)
        except OSError as error:
            raise CheckpointError(f"can't write to {self.folder}: {error.strerror}") from None

    def _has_checkpoint(self) -> bool:
        return self.best.exists() or self.latest.exists()

    def _described(self) -> dict[str, Any]:
        """The content of `config.json` or, if that is damaged, the copy in `latest`."""
        if not self.folder.exists():
            raise CheckpointError(f"there is no run at {self.folder}: the folder does not exist")
        if not self.exists():
            raise CheckpointError(
                f"{self.folder} is not a run: it has no {self._description.name}; "
                "give the folder that `brigade train` printed"
            )
        with contextlib.suppress(DamagedError, KeyError, TypeError, ValueError):
            description = migrate_description(*files.read_versioned(self._description))
            tables = {key: dict(description[key]) for key in ("settings", *_TABLE)}
            return description | tables | {"chosen": list(description["chosen"])}
        if not self._has_checkpoint():
            raise CheckpointError(
                f"{self.folder} is not a run: its {self._description.name} is damaged, "
                "or another program's"
            )
        fault = f"{self._description} is damaged or missing"
        with contextlib.suppress(CheckpointError):
            facts = (saved := self.latest.load(chunks=False)).facts
            if facts.get("settings"):
                warnings.warn(f"{fault}; using the settings saved in `latest`", stacklevel=1)
                return {"chosen": [], **facts["policy"], **facts, "student": is_student(saved)}
        raise DamagedError(f"{fault}; {self.restart_advice()}")
