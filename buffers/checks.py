"""What every reader of recordings refuses, and how it says so."""

import numpy as np

from brigade_errors import InputError

OBSERVED, ACTIONS = 59, 9

MAX_ROWS = 10_000_000
"""A file that declares more rows than this is refused before any is loaded."""


class DataError(InputError):
    """A file of recordings that can't be used."""


def check_declared(where: str, shape: tuple[int, ...], dtype: np.dtype, widths: range) -> None:
    """Checks an array's header. Axes of length 1 don't count: (N, 1) is as good as (N,)."""
    if dtype.hasobject:
        raise DataError(f"{where} is pickled, and nothing is unpickled; save it as plain numbers")
    if dtype.kind not in "biuf":
        raise DataError(f"{where} holds {dtype}, not numbers")
    columns = [size for size in shape[1:] if size != 1] or [1]
    if not shape or len(columns) > 1 or columns[0] not in widths:
        wanted = f"{widths[0]} to {widths[-1]}" if len(widths) > 1 else widths[0]
        raise DataError(f"{where} has shape {shape}; it needs a row of {wanted} for each step")
    if shape[0] > MAX_ROWS:
        raise DataError(f"{where} declares {shape[0]:,} rows; the limit is {MAX_ROWS:,}")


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


def if_known(log_probs: np.ndarray | None) -> np.ndarray | None:
    """An episode's log-probabilities count only if it has them all."""
    return log_probs if log_probs is not None and np.isfinite(log_probs).all() else None


def exactly(width: int) -> range:
    return range(width, width + 1)
