"""Reading Minari datasets. They are read straight from their HDF5 file, since the environment spec
of an older one can't be built by today's Gymnasium."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_agent.data.formats import checks
from meta_agent.data.formats.checks import MAX_ROWS, OTHER_SCENE, DataError, Widths

MAIN_FILE, GOAL_KEY = "main_data.hdf5", "brigade_goal"
_HOW_TO_RECORD = (
    "to record them from wrappers.make_env, use minari.DataCollector(env, record_infos=True), or "
    'make the environment with observation="raw"'
)


class Trajectory(NamedTuple):
    """A whole episode, which may do several goals: T actions, and T + 1 observations or only T."""

    observations: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray | None = None
    """From `infos/action_log_probs`, as D4RL names the actions' log-densities."""
    goal: str | None = None
    """The one goal that it is an attempt at, if it names one."""
    success: bool | None = None
    """True if it terminated with a reward, False if it was only truncated, and else None."""


def datasets_folder() -> Path:
    """Where Minari keeps local datasets, each under its id."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari/datasets")


def read_minari(
    path: Path, widths: Widths, targets: Mapping[str, Sequence[float]]
) -> list[Trajectory]:
    """The episodes in a dataset's `.hdf5` file, in order. The goals' `targets` tell `raw`
    observations, which end in one, from other arrays of their width."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            names = _episode_names(path, file)
            _check_sizes(path, file, names, widths)
            return [_read_episode(path, file, name, widths, targets) for name in names]
    except (OSError, KeyError, RuntimeError) as error:
        raise DataError(f"{path} is cut short or damaged ({error})") from None


def stated_gravity(path: Path) -> float | None:
    """The gravity in the environment spec beside a dataset's `.hdf5` file, if there is one."""
    try:
        spec = json.loads(path.with_name("metadata.json").read_bytes())["env_spec"]
        return float(json.loads(spec)["kwargs"]["gravity"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _episode_names(path: Path, file: Any) -> list[str]:
    if names := [name for name in file if re.fullmatch(r"episode_\d+", name)]:
        return sorted(names, key=lambda name: int(name.removeprefix("episode_")))
    for key in file:
        where = f"{path} is an original D4RL file, or like one: {key}"
        checks.refuse_relay(where, _shape(file, key))
    raise DataError(f"{path} is not a Minari dataset: it has no episode_0")


def _shape(file: Any, key: str) -> tuple[int, ...]:
    """An array's shape, or () if there is no array of that name."""
    return getattr(file.get(key), "shape", None) or ()


def _datasets(path: Path, file: Any, name: str, widths: Widths) -> list[Any]:
    """An episode's observations, actions and any log-probabilities, checked but not yet read."""
    if not _shape(file, f"{name}/actions"):
        raise DataError(f"{path}: {name} has no array actions; is it a Minari dataset?")
    steps = len(file[f"{name}/actions"])
    found = []
    observed = _observed_in(path, file, name, steps, widths)
    for key, width in (observed, ("actions", widths.actions)):
        found.append(file[f"{name}/{key}"])
        checks.check_declared(f"{path}: {name}/{key}", found[-1].shape, found[-1].dtype, [width])
    if len(found[0]) not in (steps, steps + 1):
        raise DataError(f"{path}: {name} has {len(found[0])} observations for {steps} actions")
    stored = file.get(f"{name}/infos/action_log_probs")
    if getattr(stored, "size", None) in (steps, steps + 1) and stored.dtype.kind == "f":
        found.append(stored)
    return found


def _observed_in(path: Path, file: Any, name: str, steps: int, widths: Widths) -> tuple[str, int]:
    """Which of an episode's arrays starts with the scene's observation, and its right width."""
    if _shape(file, f"{name}/observations/observation"):
        return "observations/observation", widths.observed
    # With fewer rows, nothing says whether an info comes before its action or after it.
    infos, flat = _shape(file, f"{name}/infos/observation"), _shape(file, f"{name}/observations")
    if infos[:1] == (steps + 1,):
        return "infos/observation", widths.observed
    if len(flat) == 2 and flat[1] in (widths.observed, *widths.states):
        return "observations", flat[1]
    if infos:
        raise DataError(
            f"{path}: {name}/infos/observation has {infos[0]} rows for {steps} actions, and needs "
            f"one for the reset and one for each step; {_HOW_TO_RECORD}"
        )
    advice = (
        f". If these are the no-joints features, the scene's {widths.observed} observed numbers"
    )
    advice += f" are missing; {_HOW_TO_RECORD}"
    checks.refuse_relay(f"{path}: {name}/observations", flat, advice)
    raise _not_observed(path, name, widths)


def _not_observed(path: Path, name: str, widths: Widths) -> DataError:
    return DataError(
        f"{path}: {name} does not hold the scene's {widths.observed} observed numbers, in "
        f"observations or in infos/observation; {_HOW_TO_RECORD}{OTHER_SCENE}"
    )


def _check_sizes(path: Path, file: Any, names: list[str], widths: Widths) -> None:
    """Refuses, from the headers alone, a file that is too long, hollow, or too big for memory."""
    rows, hollow, sizes = 0, [], []
    for name in names:
        datasets = _datasets(path, file, name, widths)
        rows += len(datasets[1])
        hollow += [(one.name, one.shape) for one in datasets if not _is_stored(one)]
        # A chunk is unpacked whole, and may be larger than its array.
        for one in datasets:
            chunk_bytes = math.prod(one.chunks or [0]) * one.dtype.itemsize
            sizes.append((one.size, max(one.nbytes, chunk_bytes)))
    if rows > MAX_ROWS:
        raise DataError(f"{path} declares {rows:,} rows; the limit is {MAX_ROWS:,}")
    if hollow:
        key, shape = hollow[0]
        raise DataError(f"{path}: {key.lstrip('/')} declares shape {shape}, more than it holds")
    checks.check_fits_memory(path, sizes)


def _is_stored(dataset: Any) -> bool:
    """Whether all its values are in the file. HDF5 reads the missing ones as zeros."""
    if dataset.chunks is None:
        return not dataset.external and dataset.id.get_storage_size() >= dataset.nbytes
    chunks = np.ceil(np.divide(dataset.shape, dataset.chunks)).prod()
    return bool(dataset.id.get_num_chunks() >= chunks)


def _read_episode(
    path: Path, file: Any, name: str, widths: Widths, targets: Mapping[str, Sequence[float]]
) -> Trajectory:
    datasets, width = _datasets(path, file, name, widths), widths.observed
    observations, actions = (
        checks.as_rows(f"{path}: {one.name[1:]}", one[()]) for one in datasets[:2]
    )
    if observations[:, width:].size and checks.goal_of(observations[:1], width, targets) is None:
        raise _not_observed(path, name, widths)
    log_probs = None
    if datasets[2:]:
        # Minari's collector stores an info for the reset too, before those of the steps.
        log_probs = checks.as_log_probs(np.ravel(datasets[2][()])[-len(actions) :], len(actions))
    played = observations[:, :width], np.clip(actions, -1.0, 1.0)
    return Trajectory(*played, log_probs, _goal(file[name]), _success(file[name]))


def _goal(episode: Any) -> str | None:
    """From the infos, which Minari's own tools keep, or else from an attribute."""
    if any(_shape(episode, key := f"infos/{GOAL_KEY}")) and episode[key].dtype.kind in "SO":
        return str(episode[key].asstr("utf-8", "replace")[0])
    generated = "infos/simulator_state" in episode  # only then is `goal` known to be ours
    return episode.attrs.get(GOAL_KEY) or (episode.attrs.get("goal") if generated else None)


def _success(episode: Any) -> bool | None:
    terminated, truncated, paid = (
        any(_shape(episode, key)) and bool(np.any(episode[key][-1] > 0))
        for key in ("terminations", "truncations", "rewards")
    )
    if terminated:
        return paid or None  # a mishap terminates an episode too
    return False if truncated else None
