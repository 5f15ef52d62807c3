"""Tutorial replay memories: `.npz` files of `state`, `action`, `reward`, `next_state` and `done`.

A state is the 59 observed numbers, then the goal's achieved and desired values. `done` is a
continue mask. Time-outs are unmarked: an episode also ends where the states don't join up.
"""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from buffers.episode import Episode, Outcome

_OBSERVED, _ACTIONS = 59, 9
_NAMES = {
    "state": ("state",),
    "next_state": ("next_state", "state_"),
    "action": ("action", "actions"),
    "reward": ("reward", "rewards"),
}


class DataError(ValueError):
    """A file of recordings that can't be used."""


def read_tutorial(path: Path, targets: Mapping[str, Sequence[float]]) -> list[Episode]:
    """A file's episodes; the successful ones are demonstrations. `targets` tell whose they are."""
    arrays = _read_arrays(path)
    states, next_states, actions = arrays["state"], arrays["next_state"], arrays["action"]
    goal = _identify(path, states, targets)
    success = arrays["reward"] > 0
    ends = success | np.append((next_states[:-1] != states[1:]).any(axis=1), True)
    stops = np.flatnonzero(ends) + 1
    return [
        Episode(
            goal,
            np.concatenate((states[start, None, :_OBSERVED], next_states[start:stop, :_OBSERVED])),
            np.clip(actions[start:stop], -1.0, 1.0),  # as the kitchen does
            Outcome.SUCCESS if success[stop - 1] else Outcome.TIMEOUT,
            demonstration=bool(success[stop - 1]),
        )
        for start, stop in zip([0, *stops[:-1]], stops, strict=True)
    ]


def write_tutorial(
    path: Path, episodes: Sequence[Episode], achieved: slice, target: Sequence[float]
) -> None:
    """Writes one goal's episodes. `achieved` is where an observation holds the goal's joints."""
    states = [
        np.hstack((seen, seen[:, achieved], np.tile(target, (len(seen), 1))))
        for seen in (episode.observations for episode in episodes)
    ]
    rewards = np.zeros(sum(map(len, episodes)))
    rewards[np.cumsum([len(episode) for episode in episodes]) - 1] = [e.success for e in episodes]
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(
                file,
                state=np.concatenate([part[:-1] for part in states]),
                next_state=np.concatenate([part[1:] for part in states]),
                action=np.concatenate([episode.actions for episode in episodes]),
                reward=rewards,
                done=rewards == 0,
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The four arrays that matter, as float32. `done` adds nothing to what the rewards tell."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: _read_array(path, archive, name) for name in _NAMES}
    except OSError as error:
        raise DataError(f"can't read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DataError(f"{path} is not an .npz file, or is cut short") from None
    if arrays["reward"].ndim == 2 and arrays["reward"].shape[1] == 1:
        arrays["reward"] = arrays["reward"][:, 0]
    shape = arrays["state"].shape
    if len(shape) != 2 or not shape[0]:
        raise DataError(f"{path}: state has shape {shape}; it needs a row for each step")
    wanted = {"next_state": shape, "action": (shape[0], _ACTIONS), "reward": shape[:1]}
    for name, expected in wanted.items():
        if arrays[name].shape != expected:
            raise DataError(f"{path}: {name} has shape {arrays[name].shape}, not {expected}")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise DataError(f"{path}: {name} has a NaN or infinite value in row {row}")
    return arrays


def _read_array(path: Path, archive: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    key = next((key for key in _NAMES[name] if key in archive), None)
    if key is None:
        raise DataError(f"{path} has no array {name!r}; it has {', '.join(archive) or 'none'}")
    try:
        return np.asarray(archive[key], np.float32)
    except ValueError:
        raise DataError(f"{path}: {key} is pickled or damaged, not an array of numbers") from None


def _identify(path: Path, states: np.ndarray, targets: Mapping[str, Sequence[float]]) -> str:
    for goal, target in targets.items():
        fits = states.shape[1] == _OBSERVED + 2 * len(target)
        if fits and np.allclose(states[:, -len(target) :], target, atol=0.005):
            return goal
    raise DataError(
        f"{path}: state has {states.shape[1]} columns that don't end in one goal's target; "
        f"a state is {_OBSERVED} observed numbers, then the goal's achieved and desired values"
    )
