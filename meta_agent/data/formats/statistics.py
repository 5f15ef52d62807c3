"""A column's statistics as LeRobot stores them, in memory that does not grow with its rows."""

from typing import Any

import numpy as np

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLE = 20_000


class Statistics:
    """The quantiles are those of a uniform sample of the rows. The rest are exact."""

    def __init__(self) -> None:
        self._rng, self._count = np.random.default_rng(0), 0

    def add(self, rows: np.ndarray) -> "Statistics":
        """Takes in an array of shape (rows, values)."""
        rows = rows.astype(np.float64)
        if not self._count:
            self._low, self._high, self._origin = rows[0], rows[0], rows[0]
            self._sums, self._share, self._sample = np.zeros((2, rows.shape[1])), 1.0, rows[:0]
        self._count += len(rows)
        self._low = np.minimum(self._low, rows.min(axis=0))
        self._high = np.maximum(self._high, rows.max(axis=0))
        self._sums += (rows - self._origin).sum(axis=0), np.square(rows - self._origin).sum(axis=0)
        self._sample = np.concatenate((self._sample, self._thinned(rows, self._share)))
        while len(self._sample) > _SAMPLE:
            self._sample, self._share = self._thinned(self._sample, 0.5), self._share / 2
        return self

    def figures(self, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
        """Each figure as a list of this shape, and the `count` of rows."""
        mean, square = self._sums / self._count
        figures = {"min": self._low, "max": self._high, "mean": self._origin + mean}
        figures["std"] = np.sqrt(np.maximum(square - mean**2, 0.0))
        quantiles = np.quantile(self._sample, list(_QUANTILES.values()), axis=0)
        figures |= dict(zip(_QUANTILES, quantiles, strict=True))
        lists = {name: figure.reshape(shape).tolist() for name, figure in figures.items()}
        return lists | {"count": [self._count]}

    def _thinned(self, rows: np.ndarray, share: float) -> np.ndarray:
        return rows[self._rng.random(len(rows)) < share]
