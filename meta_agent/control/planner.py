"""Choosing the order of goals, from hand-over costs measured in practice."""

import functools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from wrappers.goals import GOALS

_NAMES = list(GOALS)
_MEMORY = 400
"""Roughly how many of a goal's attempts its costs reflect; controllers keep changing."""


def _context(previous: str | None, done: Collection[str]) -> np.ndarray:
    """A constant, the goal just left (or the reset pose), and which goals stand completed."""
    came_from = [previous == name for name in (None, *_NAMES)]
    return np.array([True, *came_from, *(name in done for name in _NAMES)], float)


class HandoverCosts:
    """The steps that a goal takes, as a ridge regression on where it starts.

    What stands completed counts as well as the goal before: an open door can block a later goal.
    """

    def __init__(self, sums: Mapping[str, np.ndarray] | None = None) -> None:
        self.sums = {goal: np.array(matrix) for goal, matrix in (sums or {}).items()}
        """For each goal, the decayed sum of outer products of (context, cost)."""

    def record(self, goal: str, previous: str | None, done: Collection[str], cost: float) -> None:
        row = np.append(_context(previous, done), cost)
        self.sums[goal] = self.sums.get(goal, 0.0) * (1 - 1 / _MEMORY) + np.outer(row, row)

    def quickest_order(
        self, goals: Sequence[str], previous: str | None = None, done: Collection[str] = ()
    ) -> list[str]:
        """The order with the least expected cost, by dynamic programming over subsets."""
        fits = {goal: self._fit(goal) for goal in goals}

        @functools.cache
        def finish(last: str | None, left: frozenset[str]) -> tuple[float, tuple[str, ...]]:
            context = _context(last, {*done, *goals} - left)
            plans = []
            for goal in sorted(left):
                cost, rest = finish(goal, left - {goal})
                plans.append((cost + float(fits[goal] @ context), (goal, *rest)))
            return min(plans, default=(0.0, ()))

        return list(finish(previous, frozenset(goals))[1])

    def _fit(self, goal: str) -> np.ndarray:
        size = len(_context(None, ()))
        sums = self.sums.get(goal, np.zeros((size + 1, size + 1)))
        shrinkage = np.diag([1e-6] + [2.0] * (size - 1))  # towards the goal's mean cost
        return np.linalg.solve(sums[:-1, :-1] + shrinkage, sums[:-1, -1])
