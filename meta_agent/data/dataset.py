"""Generating a dataset from start to finish, or on from where an earlier command stopped."""

import contextlib
import dataclasses
import errno
import hashlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from brigade_errors import BrigadeError, argument
from checkpoints.files import folder_if_used, read_versioned, take_lock, write_document
from checkpoints.migrations import migrate_dataset_plan
from meta_agent.data.card import settings_of
from meta_agent.data.dataset_layouts import write_dataset
from meta_agent.data.formats.checks import DataError
from meta_agent.data.generating import Plan
from meta_agent.data.room import bytes_needed, check_room
from meta_agent.data.spool import Spool, record_rounds
from meta_agent.data.writing import Format, dataset_paths, destinations
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import GoalSet
from wrappers.rendering.opengl import backend


def generate_dataset(
    plan: Plan,
    rounds: int,
    out: Path,
    form: Format,
    *,
    resume: bool = False,
    workers: int = 1,
    stopping: Callable[[], bool] = lambda: False,
) -> tuple[list[Path], int]:
    """Writes so many successes of each goal, or fewer if it is `stopping`.

    Returns the paths written, and the number of successes of each goal in them.
    """
    paths = dataset_paths(out, form, plan.goals)
    spool = Spool(paths[0].parent / f".{paths[0].name}.episodes", plan, form == "lerobot")
    record, settings = spool.folder / "plan.json", settings_of(plan) | {"format": form}
    described = {"settings": settings, **plan.goal_set.only(plan.goals).to_table()}
    if not record.exists():
        destinations(out, form, plan.goals)
    elif resume:
        _check_resumable(record, plan, settings, paths)
    else:
        raise DataError(
            f"{paths[0]} is unfinished; go on with {argument('resume')}, or choose another "
            f"{argument('out')}. Its episodes are in {spool.folder}"
        )
    if (held := len(spool.rounds())) > rounds:
        raise DataError(
            f"{paths[0]} has {held} episodes of each goal so far, so {argument('episodes')} must "
            f"be at least {held}, not {rounds}"
        )

    written: dict[str, str] = {}

    def note_files(path: Path) -> None:
        """Notes which files are ours, so that going on may replace them."""
        written.update(_digests([path]))
        write_document(record, described | {"written": written})

    spool = dataclasses.replace(spool, plan=_prepared(plan, workers, stopping))
    with _sole_use(spool, out, form):
        check_room(spool, rounds, form, paths)
        if not record.exists():
            plan.scene.model.store(spool.folder)
            write_document(record, described | {"written": {}})
        record_rounds(spool, rounds, workers, stopping)
        if not (played := len(spool.rounds())):
            return [], 0
        # What an earlier command wrote is all in the spool, and its room may be needed.
        _check_resumable(record, plan, settings, paths)
        for path in filter(Path.exists, paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        write_dataset(spool, out, form, note_files)
    if played >= rounds:
        spool.remove()
    return paths, played


def _prepared(plan: Plan, workers: int, stopping: Callable[[], bool]) -> Plan:
    """Checks for OpenGL if it is needed, and finds any grasps that the teacher lacks."""

    def check() -> None:
        if stopping():
            raise KeyboardInterrupt

    if plan.cameras:
        backend()
    if plan.weights:
        return plan
    grasps = find_grasps(plan.goal_set, plan.goals, {}, workers=workers, check=check)
    return dataclasses.replace(plan, grasps=grasps)


def _check_resumable(record: Path, plan: Plan, settings: dict[str, Any], paths: list[Path]) -> None:
    """Refuses to mix episodes of two plans, and to replace what the user has changed."""
    stored = migrate_dataset_plan(*read_versioned(record))
    before, goals = stored["settings"], GoalSet.from_table(stored, record.parent)
    changes = [f"{key} {before.get(key)}" for key in settings if before.get(key) != settings[key]]
    changes += ["other goal definitions" for n in plan.goals if goals.get(n) != plan.goal_set[n]]
    if (goals.scene.model, goals.scene.vary) != (plan.scene.model, plan.scene.vary):
        changes.append(f"another scene, the {goals.scene.label()}")
    if changes:
        raise DataError(f"{paths[0]} was begun with {changes[0]}, and can go on only with the same")
    if not _digests(paths).items() <= stored["written"].items():
        raise DataError(
            f"{', '.join(map(str, paths))} may have changed since it was written, and going on "
            "would replace it; move it away first"
        )


def _digests(paths: list[Path]) -> dict[str, str]:
    """The digest of each file at or under these paths."""

    def digest(file: Path) -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    return {
        file.relative_to(path.parent).as_posix(): digest(file)
        for path in paths
        for file in (path, *path.rglob("*"))
        if file.is_file()
    }


@contextlib.contextmanager
def _sole_use(spool: Spool, out: Path, form: Format) -> Iterator[None]:
    """Makes and locks the spool. It is left behind only if it holds something."""
    with folder_if_used(spool.folder.parent), contextlib.ExitStack() as afterwards:
        spool.folder.mkdir(exist_ok=True)
        lock = take_lock(spool.folder / "lock", f"another command is generating {out}")
        afterwards.callback(lambda: None if spool.rounds() else spool.remove())
        try:
            with lock:
                yield
        except OSError as error:
            advice = _advice(spool)
            if advice and error.errno in (errno.ENOSPC, errno.EDQUOT):
                room = decimal(bytes_needed(spool, len(spool.rounds()), form))
                advice += f". Even that needs about {room} more of the disk, so make room first"
            raise BrigadeError(f"{out}: {error.strerror or error}{advice}") from None
        except BrigadeError as error:
            error.args = (f"{error}{_advice(spool)}",)
            raise


def _advice(spool: Spool) -> str:
    """What to add to an error's message, if there are episodes to go on from."""
    if not (held := len(spool.rounds())):
        return ""
    return (
        f". The episodes so far are kept; go on with {argument('resume')}, and add "
        f"{argument('episodes', held)} to finish with those"
    )
