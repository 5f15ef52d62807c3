"""What every reader of recordings refuses, and how it says so."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brigade_errors import InputError
from meta_agent.processes import free_memory

OTHER_SCENE = ". Was it recorded in another scene?"
_RELAY_WIDTH = 60

MAX_ROWS = 10_000_000
"""A file that declares more rows than this is refused before any is loaded."""


class DataError(InputError):
    """A file of recordings that can't be used."""


class Widths(NamedTuple):
    """How many numbers a scene's observations and actions have."""

    observed: int
    actions: int

    @property
    def states(self) -> range:
        """A state is the observed numbers, then a goal's achieved and desired values."""
        return range(self.observed + 2, self.observed + 15)


def check_declared(
    where: str, shape: tuple[int, ...], dtype: np.dtype, widths: Sequence[int]
) -> None:
    """Checks an array's header. Axes of length 1 don't count: (N, 1) is as good as (N,)."""
    if dtype.hasobject:
        raise DataError(f"{where} is pickled, and nothing is unpickled; save it as plain numbers")
    if dtype.kind not in "biuf":
        raise DataError(f"{where} holds {dtype}, not numbers")
    columns = [size for size in shape[1:] if size != 1] or [1]
    if not shape or len(columns) > 1 or columns[0] not in widths:
        if len(columns) == 1 and widths[0] >= _RELAY_WIDTH - 1:
            refuse_relay(where, (*shape[:1], *columns))
        wanted = f"{widths[0]} to {widths[-1]}" if len(widths) > 1 else widths[0]
        raise DataError(
            f"{where} has shape {shape}; it needs a row of {wanted} for each step{OTHER_SCENE}"
        )
    if shape[0] > MAX_ROWS:
        raise DataError(f"{where} declares {shape[0]:,} rows; the limit is {MAX_ROWS:,}")


def check_fits_memory(path: Path, sizes: Sequence[tuple[int, int]]) -> None:
    """Refuses a file that can't be loaded, given each array's count of values and its bytes.

    Every value is kept as a float32, and reading takes up to two working copies of one array.
    """
    largest = max(max(stored, 4 * count) for count, stored in sizes)
    needed, free = 4 * sum(count for count, _ in sizes) + 2 * largest, free_memory()
    if needed > free:
        raise DataError(
            f"{path} needs about {needed / 1e9:.1f} GB of memory to read, and {free / 1e9:.1f} GB "
            "is free; use fewer episodes, or a machine with more memory"
        )


def refuse_relay(where: str, shape: tuple[int, ...], more_advice: str = "") -> None:
    """Refuses an array whose rows are as wide as the observations of the original kitchen."""
    if len(shape) > 1 and shape[-1] == _RELAY_WIDTH:
        raise DataError(
            f"{where} has {_RELAY_WIDTH} numbers a row, as in the D4RL / relay-policy-learning "
            "layout. That has no velocities and comes from another robot model, so it can't be "
            'converted. Use the Minari version: run `pip install "minari[hf]"` and '
            f"`minari download D4RL/kitchen/complete-v2`, then give that id{more_advice}"
        )


def goal_of(
    states: np.ndarray, observed: int, targets: Mapping[str, Sequence[float]]
) -> str | None:
    """The goal whose target all these states end in."""
    for goal, target in targets.items():
        fits = states.shape[1] == observed + 2 * len(target)
        if fits and np.abs(states[:, -len(target) :] - np.array(target, np.float32)).max() < 0.005:
            return goal
    return None


def as_rows(where: str, array: np.ndarray) -> np.ndarray:
    """Finite float32 values, of shape (rows, columns)."""
    with np.errstate(over="ignore"):
        rows = np.asarray(array, np.float32).reshape(len(array), int(np.prod(array.shape[1:])))
    finite = np.isfinite(rows).all(axis=1)
    if not finite.all():
        raise DataError(f"{where} has a NaN or infinite value in row {finite.argmin()}")
    return rows


def as_log_probs(array: np.ndarray, rows: int) -> np.ndarray:
    """A number for each row, NaN where it is unknown. These are optional, so nothing is refused:
    an array that is too short, as after appending to its file, covers the first rows."""
    known = np.full(rows, np.nan)
    if array.ndim and array.dtype.kind == "f" and array.size == len(array):
        known[: len(array)] = array.ravel()[:rows]
    return known


def if_known(log_probs: np.ndarray | None, steps: slice = slice(None)) -> np.ndarray | None:
    """The log-probabilities of an episode's steps count only if it has them all."""
    own = None if log_probs is None else log_probs[steps]
    return own if own is not None and np.isfinite(own).all() else None
