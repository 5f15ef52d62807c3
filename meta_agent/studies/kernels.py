"""Kernel ridge regression: the studies' small predictor.

It is fitted in milliseconds and has no random start, so estimates built on it repeat exactly.
Far from its data it predicts zero.
"""

from dataclasses import dataclass

import numpy as np

POLICY_PENALTY = 0.3
"""The ridge penalty that goes with `policy_basis`."""
_POLICY_CENTRES = 192


@dataclass(frozen=True)
class Basis:
    """Nyström features: their inner products approximate a Gaussian kernel."""

    centres: np.ndarray
    scale: np.ndarray
    """What each input is multiplied by, so that the kernel is exp(-distance^2)."""
    whitening: np.ndarray

    @classmethod
    def over(cls, inputs: np.ndarray, scale: np.ndarray | float, size: int) -> "Basis":
        """Centred on up to `size` of these rows."""
        distinct = np.unique(np.asarray(inputs, np.float64), axis=0)
        scale = np.broadcast_to(scale, inputs.shape[1]).astype(np.float64)
        centres = np.random.default_rng(0).permutation(distinct)[:size] * scale
        values, vectors = np.linalg.eigh(_gaussian(centres, centres))
        useful = values > 1e-8 * values[-1]
        return cls(centres, scale, vectors[:, useful] / np.sqrt(values[useful]))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.similarities(inputs) @ self.whitening

    def similarities(self, inputs: np.ndarray) -> np.ndarray:
        """The kernel between each row and each centre."""
        return _gaussian(inputs * self.scale, self.centres)


def policy_basis(states: np.ndarray) -> Basis:
    """For a regression from these states to the actions taken in them."""
    return Basis.over(states, 1 / spread(states), _POLICY_CENTRES)


def spread(inputs: np.ndarray) -> float:
    """The root mean square distance between two rows; 1 if they are all alike."""
    return float(np.sqrt(2 * inputs.var(axis=0, dtype=np.float64).sum())) or 1.0


def ridge(features: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """The weights with which `features @ weights` fits the targets."""
    return solve(features.T @ features, features.T @ targets, penalty)


def solve(gram: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
    """`ridge`, from the two products."""
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)


def _gaussian(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = np.vecdot(rows, rows)[:, None] + np.vecdot(centres, centres) - 2 * rows @ centres.T
    return np.exp(-np.maximum(squares, 0.0))
