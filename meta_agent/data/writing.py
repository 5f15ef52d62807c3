"""Writing episodes out, as tutorial files or as a Minari dataset."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from brigade_errors import argument
from buffers import Episode
from meta_agent.config.extras import require
from meta_agent.data.formats.checks import DataError
from meta_agent.data.formats.minari_writing import dataset_id, write_minari
from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.data.minari_layout import as_minari
from wrappers.goals import GoalSet

Format = Literal["npz", "minari", "lerobot"]


def tutorial_name(goal: str) -> str:
    return f"controller_{goal.replace(' ', '_')}_memory.npz"


def dataset_paths(out: Path, form: Format, goals: Sequence[str] = ()) -> list[Path]:
    """The files or the folder that a dataset consists of. It refuses an id that Minari can't list.

    Before the goals are known, it checks all that does not depend on them.
    """
    if form == "minari":
        require("data", "writing a Minari dataset")
        dataset_id(out)
    if form == "lerobot":
        require("data", "writing a LeRobot dataset", "av", "pyarrow")
    one_file = out.suffix.lower() == ".npz"
    if form == "npz" and one_file and len(goals) > 1:
        raise DataError(
            f"an .npz file holds one goal, and there are {len(goals)} ({', '.join(goals)}); "
            f"give {argument('out')} a folder, which gets a file for each"
        )
    return [out] if form != "npz" or one_file else [out / tutorial_name(g) for g in goals]


def check_new(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.exists():
            raise DataError(f"{path} exists already; move it, or choose another {argument('out')}")


def destinations(out: Path, form: Format, goals: Sequence[str] = ()) -> list[Path]:
    """What `write_episodes` would make. It refuses to overwrite anything."""
    check_new(paths := dataset_paths(out, form, goals))
    return paths


def write_episodes(
    episodes: Sequence[Episode],
    goal_set: GoalSet,
    out: Path,
    form: Literal["npz", "minari"],
    about: str,
    *,
    gravity: float | None = None,
) -> list[Path]:
    """Writes a Minari dataset at `out`, or a tutorial file: `out`, or one a goal in that folder.

    A dataset names the `gravity` that the episodes were made at; by default, replaying tells it.
    """
    goals = list(dict.fromkeys(episode.goal for episode in episodes))
    paths = destinations(out, form, goals)
    with all_or_nothing(out, paths):
        if form == "minari":
            write_minari(out, *as_minari(episodes, goal_set, gravity), about)
            return paths
        for path, goal in zip(paths, map(goal_set.find, goals), strict=True):
            own = [episode for episode in episodes if episode.goal == goal.name]
            write_tutorial(path, own, goal.observed, goal.target)
    return paths


@contextlib.contextmanager
def all_or_nothing(out: Path, paths: list[Path]) -> Iterator[None]:
    """Makes the folder of these new paths. After a failure, the new files and folders are gone."""
    new_folders = [folder for folder in paths[0].parents if not folder.exists()]
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        for remove in [path.unlink for path in paths] + [folder.rmdir for folder in new_folders]:
            with contextlib.suppress(OSError):
                remove()
        if isinstance(error, OSError) and error.errno:
            error.filename = str(out)  # it names a temporary file, or none
        raise
