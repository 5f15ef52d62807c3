"""Each controller's steps and chance of failing in practice, by where it starts."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

_MEMORY = 400
"""Roughly how many of a goal's latest attempts its costs reflect. Controllers keep changing."""
_GROWTH = 0.25
"""The memory grows to about this share of all of a goal's attempts, once that is more."""
_FAILURE_STEPS = 100
"""A failed attempt counts as at least so many steps."""
_STANDARD_ERRORS = 2.0
"""An effect on the chance of failing counts only by as much as it exceeds so many of these."""


class HandoverCosts:
    """For each goal, ridge regressions on the goal before it and on the goals that hold.

    The goals that hold stand for the arrangement: an open door can block a later goal.
    """

    def __init__(self, known: Collection[str]) -> None:
        self._known = tuple(known)
        self.terms = [
            "constant",
            *(f"after/{goal}" for goal in ("reset", *known)),
            *(f"done/{goal}" for goal in known),
            "steps",
            "failed",
        ]
        """The names of the regressions' inputs, and last of their two outputs."""
        self.sums: dict[str, np.ndarray] = {}
        """For each goal, the decayed sum of the outer products of its rows of `terms`."""

    def record(
        self, goal: str, previous: str | None, done: Collection[str], steps: int, success: bool
    ) -> None:
        """Takes in an attempt at `goal`, made after `previous` while the goals in `done` held.

        A long run forgets ever more slowly. Noise then stops changing the best order,
        so that practice can perfect one.
        """
        outputs = (steps, 0) if success else (max(steps, _FAILURE_STEPS), 1)
        row = np.append(self.context(previous, done), outputs)
        sums = self.sums.get(goal, np.zeros((1, 1)))
        memory = max(_MEMORY, sums[0, 0] / (1 - _GROWTH))  # [0, 0] counts the attempts
        self.sums[goal] = sums * (1 - 1 / memory) + np.outer(row, row)

    def adopt(self, terms: Sequence[str], sums: Mapping[str, np.ndarray]) -> None:
        """Takes over sums that were kept under these terms. Those that they lack start at zero."""
        shared = [term for term in terms if term in self.terms]
        ours, theirs = ([names.index(term) for term in shared] for names in (self.terms, terms))
        for goal, matrix in sums.items():
            self.sums[goal] = np.zeros((len(self.terms), len(self.terms)))
            self.sums[goal][np.ix_(ours, ours)] = matrix[np.ix_(theirs, theirs)]

    def context(self, previous: str | None, done: Collection[str]) -> np.ndarray:
        """The regressions' inputs. `previous` is None at the reset pose."""
        came_from = [previous == goal for goal in (None, *self._known)]
        return np.array([True, *came_from, *(goal in done for goal in self._known)], float)

    def fit(self, goal: str) -> np.ndarray:
        """Two rows of coefficients, which turn a `context` into the goal's expected steps and into
        its chance of failing.

        Failures are few and dear, so noise in them would sway a plan. Their effects are therefore
        shrunk, and most become zero.
        """
        size = len(self.terms) - 2
        if (sums := self.sums.get(goal)) is None:
            return np.zeros((2, size))
        gram = sums[:size, :size]
        inverse = np.linalg.inv(gram + np.diag([1e-6] + [2.0] * (size - 1)))
        steps, failure = sums[size:, :size] @ inverse
        mean_context, rate = gram[0] / gram[0, 0], sums[0, -1] / gram[0, 0]
        errors = np.sqrt(np.abs(rate * (1 - rate) * np.diag(inverse @ gram @ inverse)))
        failure = np.sign(failure) * np.maximum(np.abs(failure) - _STANDARD_ERRORS * errors, 0.0)
        failure[0] += rate - failure @ mean_context  # on average it still gives the rate seen
        return np.array([steps, failure])
