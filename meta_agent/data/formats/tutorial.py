"""Tutorial replay memories: `.npz` files of `state`, `action`, `reward`, `next_state` and `done`.

A state is the scene's observed numbers, then the goal's achieved and desired values. `done` is a
continue mask or a terminal flag, by writer; the rewards tell all that it does. An optional
`log_prob` holds the log-density of each action, and an optional `goal` the goal's name.
"""

import contextlib
import io
import math
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from buffers.episode import Episode, Outcome
from checkpoints.files import replacing
from meta_agent.data.formats import checks
from meta_agent.data.formats.checks import MAX_ROWS, DataError, Widths

_ADDED = """
Episodes were added later by other means. They follow those in `episode_steps`, have only the five
tutorial arrays, and are not what this card describes.
"""
_ALIASES = {"state_": "next_state", "actions": "action", "rewards": "reward"}
_ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
_HEADER_DAMAGE = tokenize.TokenError, SyntaxError, ValueError
_LONGEST_HEADER = 2**14
"""NumPy refuses a longer header too, but only once it has read it."""
_BEST_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
"""The most bytes that one byte of a zip file can unpack to, by NumPy's two methods."""


def read_tutorial(
    path: Path, widths: Widths, targets: Mapping[str, Sequence[float]]
) -> list[Episode]:
    """A file's episodes; the successful ones are demonstrations.

    If the file does not name their goal, the goals' `targets` tell which it is.
    """
    with _archive(path) as archive:
        keys = _checked_keys(path, archive, widths).items()
        arrays = {
            name: checks.as_rows(f"{path}: {key}", _array(archive, key)) for name, key in keys
        }
        goal = _named_goal(path, archive)
        log_probs = _log_probs(archive, len(arrays["state"]))
    count = _filled_rows(arrays["state"])
    if not count:
        raise DataError(f"{path} holds no steps: state is empty")
    states, next_states = arrays["state"][:count], arrays["next_state"][:count]
    if not (goal := goal or checks.goal_of(states, widths.observed, targets)):
        raise DataError(
            f"{path}: state has {states.shape[1]} columns that don't end in one goal's target; "
            f"a state is {widths.observed} observed numbers, then the goal's achieved and "
            "desired values. Unless its goal is a stock one, the file must name it in an array "
            "called `goal`"
        )
    success = arrays["reward"][:count, 0] > 0
    stops = np.flatnonzero(success | _breaks(states, next_states)) + 1
    actions = np.clip(arrays["action"], -1.0, 1.0)  # as the kitchen does
    return [
        Episode(
            goal,
            np.concatenate((states[start, None], next_states[start:stop]))[:, : widths.observed],
            actions[start:stop],
            Outcome.SUCCESS if success[stop - 1] else Outcome.TIMEOUT,
            demonstration=bool(success[stop - 1]),
            log_probs=checks.if_known(log_probs[start:stop]),
        )
        for start, stop in zip([0, *stops[:-1]], stops, strict=True)
    ]


def write_tutorial(
    path: Path,
    episodes: Sequence[Episode],
    achieved: np.ndarray,
    target: Sequence[float],
    *,
    append: bool = False,
) -> None:
    """Writes one goal's episodes. `achieved` is where an observation holds the goal's joints.

    Appending keeps the file's own names, number types and kind of `done`. The file is replaced in
    one step, so a failure leaves it as it was.
    """
    arrays = tutorial_arrays(episodes, achieved, target)
    arrays["goal"] = np.array(episodes[0].goal)  # only a stock goal's target would identify it
    if append and path.exists():
        widths = Widths(episodes[0].observations.shape[1], episodes[0].actions.shape[1])
        arrays = _appended(path, arrays, widths)
    elif any(episode.log_probs is not None for episode in episodes):
        parts = [np.full(len(e), np.nan) if e.log_probs is None else e.log_probs for e in episodes]
        arrays["log_prob"] = np.concatenate(parts)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def write_joined(
    path: Path, parts: Callable[[], Iterable[Mapping[str, np.ndarray]]], texts: Mapping[str, str]
) -> None:
    """Writes the parts' arrays of each name as one, joined along their first axis, and some texts.

    A zip file takes one array after another, so `parts` is called anew for each, and the arrays
    need not fit into memory.
    """
    rows, kinds = Counter[str](), dict[str, tuple[np.dtype, tuple[int, ...]]]()
    for part in parts():
        for name, array in part.items():
            rows[name] += len(array)
            widest = np.promote_types(array.dtype, kinds.get(name, [array.dtype])[0])
            kinds[name] = widest, array.shape[1:]
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, (dtype, row) in kinds.items():
            header = {"descr": dtype.str, "fortran_order": False, "shape": (rows[name], *row)}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header)
                for part in parts():
                    member.write(np.asarray(part[name], dtype).tobytes())
        for name, text in texts.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(text))


def tutorial_arrays(
    episodes: Sequence[Episode], achieved: np.ndarray, target: Sequence[float]
) -> dict[str, np.ndarray]:
    """The five arrays that every tutorial file has."""
    states = [
        np.hstack((seen, seen[:, achieved], np.tile(target, (len(seen), 1))))
        for seen in (episode.observations for episode in episodes)
    ]
    rewards = np.zeros(sum(map(len, episodes)))
    rewards[np.cumsum([len(episode) for episode in episodes]) - 1] = [e.success for e in episodes]
    return {
        "state": np.concatenate([part[:-1] for part in states]),
        "next_state": np.concatenate([part[1:] for part in states]),
        "action": np.concatenate([episode.actions for episode in episodes]),
        "reward": rewards,
        "done": rewards == 0,
    }


def _appended(path: Path, new: dict[str, np.ndarray], widths: Widths) -> dict[str, np.ndarray]:
    with _archive(path) as archive:
        keys = _checked_keys(path, archive, widths)
        _check_sizes(path, archive, _keys(archive))
        stored = {key: _array(archive, key) for key in _keys(archive)}
        densities = [key for key in _log_prob_keys(archive) if stored[key].ndim]
    count = _filled_rows(stored["state"])
    stored |= {key: stored[key][:count] for key in densities}  # its padding is not the new rows'
    old = {name: stored[key][:count] for name, key in keys.items()}
    if "done" in old and np.array_equal(old["done"].ravel() > 0, old["reward"].ravel() > 0):
        new["done"] = ~new["done"]
    if "simulator_state" in stored and _ADDED not in (card := str(stored.get("card", ""))):
        stored["card"] = np.array(card + _ADDED)
    for name, array in old.items():
        added = new[name].reshape(-1, *array.shape[1:]).astype(array.dtype)
        stored[keys[name]] = np.concatenate((array, added), dtype=array.dtype)
    return stored


def _checked_keys(path: Path, archive: zipfile.ZipFile, widths: Widths) -> dict[str, str]:
    """The file's own name for each known array, once all their headers have passed."""
    wanted: dict[str, Sequence[int]] = {"state": widths.states, "next_state": widths.states}
    wanted |= {"action": [widths.actions], "reward": [1], "done": [1]}
    keys = {_ALIASES.get(key, key): key for key in _keys(archive)}
    if missing := [name for name in wanted if name not in keys and name != "done"]:
        for key, (shape, _, _) in _readable_headers(archive, keys.values()).items():
            checks.refuse_relay(f"{path}: {key}", shape)
        found = ", ".join(keys.values()) or "none"
        raise DataError(f"{path} has no array {missing[0]!r}; it has {found}")
    for shape, _, _ in _readable_headers(archive, {"simulator_state"} & keys.keys()).values():
        if shape[1:] != (widths.observed,):
            raise DataError(
                f"{path} was generated in another scene, or in the kitchen with varied layouts, "
                "which Brigade's own training can't take in"
            )
    keys = {name: keys[name] for name in wanted if name in keys}
    state = _header(archive, "state")[0]
    for name, key in keys.items():
        shape, dtype, _ = _header(archive, key)
        checks.check_declared(f"{path}: {key}", shape, dtype, wanted[name])
        if shape[0] != state[0] or (name == "next_state" and np.prod(shape) != np.prod(state)):
            raise DataError(f"{path}: {key} has shape {shape}, but state has {state}")
    _check_sizes(path, archive, [*keys.values(), *_log_prob_keys(archive)])
    return keys


def _array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    with archive.open(f"{key}.npy") as member:
        return npy.read_array(member, allow_pickle=False)


_Header = tuple[tuple[int, ...], np.dtype, int]
"""An array's shape, its number type, and the bytes before its values."""


def _header(archive: zipfile.ZipFile, key: str) -> _Header:
    with archive.open(f"{key}.npy") as member:
        start = io.BytesIO(member.read(_LONGEST_HEADER))
    first = npy.read_magic(start) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(start)
    return shape, dtype, start.tell()


def _readable_headers(archive: zipfile.ZipFile, keys: Iterable[str]) -> dict[str, _Header]:
    headers = {}
    for key in keys:
        with contextlib.suppress(ValueError):
            headers[key] = _header(archive, key)
    return headers


def _check_sizes(path: Path, archive: zipfile.ZipFile, keys: Iterable[str]) -> None:
    """Refuses, from the headers alone, arrays that are cut short or too big for memory."""
    sizes = []
    for key, (shape, dtype, start) in _readable_headers(archive, keys).items():
        entry, count = archive.getinfo(f"{key}.npy"), math.prod(shape)
        # The zip file's own index may overstate a size as well.
        packed = min(entry.compress_size, path.stat().st_size)
        held = min(entry.file_size, packed * _BEST_RATIOS.get(entry.compress_type, math.inf))
        if not dtype.hasobject and start + count * dtype.itemsize > held:
            raise DataError(
                f"{path} is cut short or damaged: {key} declares shape {shape}, more than it holds"
            )
        sizes.append((count, count * dtype.itemsize))
    checks.check_fits_memory(path, sizes)


def _log_prob_keys(archive: zipfile.ZipFile) -> list[str]:
    keys = sorted({"log_prob", "log_probs"}.intersection(_keys(archive)))
    return [key for key in keys if archive.getinfo(f"{key}.npy").file_size <= 16 * MAX_ROWS]


def _log_probs(archive: zipfile.ZipFile, rows: int) -> np.ndarray:
    for key in _log_prob_keys(archive):
        with contextlib.suppress(ValueError, MemoryError):
            return checks.as_log_probs(_array(archive, key), rows)
    return np.full(rows, np.nan)


def _named_goal(path: Path, archive: zipfile.ZipFile) -> str | None:
    for shape, dtype, _ in _readable_headers(archive, {"goal"} & set(_keys(archive))).values():
        if not shape and dtype.kind == "U":
            _check_sizes(path, archive, ["goal"])
            return str(_array(archive, "goal"))
    return None


@contextlib.contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"can't read {path}: {error.strerror or error}") from None
    except (*_ZIP_DAMAGE, *_HEADER_DAMAGE) as error:
        raise DataError(f"{path} is cut short or damaged ({error})") from None


def _keys(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _filled_rows(states: np.ndarray) -> int:
    """A buffer that was saved before it had filled ends in rows of zeros."""
    used = np.flatnonzero(states.any(axis=tuple(range(1, states.ndim))))
    return int(used[-1]) + 1 if len(used) else 0


def _breaks(states: np.ndarray, next_states: np.ndarray) -> np.ndarray:
    """The rows after which an episode ends unmarked: where the next row does not follow on.

    One recorder never updates `state`, so that all of an episode's rows hold its first observation.
    Such rows follow on, unless the arm has jumped back to that first observation.
    """
    follows = (next_states[:-1] == states[1:]).all(axis=1)
    stale = (states[:-1] == states[1:]).all(axis=1)
    jumped = np.abs(np.diff(next_states[:, :7], axis=0)).max(axis=1) > 0.2
    at_start = np.abs(next_states[1:, :7] - states[1:, :7]).max(axis=1) < 0.15
    return np.append(~(follows | (stale & ~(jumped & at_start))), True)
