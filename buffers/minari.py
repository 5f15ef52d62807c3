"""Minari datasets. They are read straight from their HDF5 file, since the environment spec of an
older one can't be built by today's Gymnasium; and written by the `minari` library."""

import contextlib
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from buffers.checks import (
    ACTIONS,
    MAX_ROWS,
    OBSERVED,
    DataError,
    as_log_probs,
    as_rows,
    check_declared,
    exactly,
)

MAIN_FILE = "main_data.hdf5"
_VARIABLE = "MINARI_DATASETS_PATH"


class Trajectory(NamedTuple):
    """A whole episode, which may do several goals: T actions, and T + 1 observations or only T."""

    observations: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray | None = None
    """From `infos/action_log_probs`, as D4RL names the actions' log-densities."""


def datasets_folder() -> Path:
    """Where Minari keeps local datasets, each under its id."""
    return Path(os.environ.get(_VARIABLE) or Path.home() / ".minari/datasets")


def read_minari(path: Path) -> list[Trajectory]:
    """The episodes in a dataset's `.hdf5` file, in order."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if isinstance(file.get("observations"), h5py.Dataset):
                raise DataError(
                    f"{path} is an original D4RL file, recorded on another robot model and without "
                    "velocities; use its Minari version, such as D4RL/kitchen/complete-v2"
                )
            names = [name for name in file if re.fullmatch(r"episode_\d+", name)]
            if not names:
                raise DataError(f"{path} is not a Minari dataset: it has no episode_0")
            names.sort(key=lambda name: int(name.removeprefix("episode_")))
            rows = sum(len(_datasets(path, file, name)[1]) for name in names)
            if rows > MAX_ROWS:
                raise DataError(f"{path} declares {rows:,} rows; the limit is {MAX_ROWS:,}")
            return [_read_episode(path, file, name) for name in names]
    except (OSError, KeyError, RuntimeError) as error:
        raise DataError(f"{path} is cut short or damaged ({error})") from None


def write_minari(
    folder: Path, episodes: Sequence[dict[str, Any]], spaces: dict[str, Any], description: str
) -> None:
    """Makes a dataset at `folder` from Minari's episode fields, and its two Gymnasium spaces."""
    import minari
    from minari.data_collector import EpisodeBuffer

    folder, root = folder.resolve(), datasets_folder().resolve()
    name = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
    name = re.sub(r"[^\w/-]", "_", name)
    name += "" if re.search(r".-v\d+$", name) else "-v0"
    with (
        tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as partial,
        _datasets_at(partial),
        warnings.catch_warnings(action="ignore"),  # about optional fields, such as the author
    ):
        buffers = [EpisodeBuffer(id=number, **fields) for number, fields in enumerate(episodes)]
        minari.create_dataset_from_buffers(
            name, buffers, description=description, data_format="hdf5", **spaces
        )
        shutil.move(Path(partial, name), folder)


@contextlib.contextmanager
def _datasets_at(folder: str) -> Iterator[None]:
    """Minari writes only below the folder that this variable names."""
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = folder
    try:
        yield
    finally:
        del os.environ[_VARIABLE]
        os.environ.update({} if before is None else {_VARIABLE: before})


def _datasets(path: Path, file: Any, name: str) -> list[Any]:
    """An episode's observations and actions, checked but not yet read."""
    found = []
    for key, width in (("observations/observation", OBSERVED), ("actions", ACTIONS)):
        dataset = file.get(f"{name}/{key}")
        if not hasattr(dataset, "dtype"):
            raise DataError(f"{path}: {name} has no array {key}; is it a Franka kitchen dataset?")
        check_declared(f"{path}: {name}/{key}", dataset.shape or (), dataset.dtype, exactly(width))
        found.append(dataset)
    observations, actions = map(len, found)
    if observations not in (actions, actions + 1):
        raise DataError(f"{path}: {name} has {observations} observations for {actions} actions")
    return found


def _read_episode(path: Path, file: Any, name: str) -> Trajectory:
    observations, actions = (
        as_rows(f"{path}: {dataset.name.lstrip('/')}", dataset[()])
        for dataset in _datasets(path, file, name)
    )
    log_probs, stored = None, file.get(f"{name}/infos/action_log_probs")
    if getattr(stored, "size", None) in (len(actions), len(actions) + 1):
        # Minari's collector stores an info for the reset too, before those of the steps.
        log_probs = as_log_probs(np.ravel(stored[()])[-len(actions) :], len(actions))
    return Trajectory(observations, np.clip(actions, -1.0, 1.0), log_probs)
