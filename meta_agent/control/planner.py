"""The planner, which chooses the order of goals by hand-over costs measured in practice."""

import functools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

_MEMORY = 400
"""Roughly how many of a goal's latest attempts its costs reflect. Controllers keep changing."""


class HandoverCosts:
    """The steps that a goal takes, as a ridge regression on where it starts.

    What stands completed counts as well as the goal before: an open door can block a later goal.
    """

    def __init__(self, known: Collection[str]) -> None:
        self._known = tuple(known)
        self.terms = [
            "constant",
            *(f"after/{goal}" for goal in ("reset", *known)),
            *(f"done/{goal}" for goal in known),
            "steps",
        ]
        """The names of the regression's inputs, and last of its output."""
        self.sums: dict[str, np.ndarray] = {}
        """For each goal, the decayed sum of the outer products of its rows of `terms`."""

    def record(self, goal: str, previous: str | None, done: Collection[str], cost: float) -> None:
        """Takes in an attempt at `goal`, made after `previous` while the goals in `done` held."""
        row = np.append(self.context(previous, done), cost)
        self.sums[goal] = self.sums.get(goal, 0.0) * (1 - 1 / _MEMORY) + np.outer(row, row)

    def adopt(self, terms: Sequence[str], sums: Mapping[str, np.ndarray]) -> None:
        """Takes over sums that were kept under these terms, which may be for another goal set."""
        shared = [term for term in terms if term in self.terms]
        ours, theirs = ([names.index(term) for term in shared] for names in (self.terms, terms))
        for goal, matrix in sums.items():
            self.sums[goal] = np.zeros((len(self.terms), len(self.terms)))
            self.sums[goal][np.ix_(ours, ours)] = matrix[np.ix_(theirs, theirs)]

    def context(self, previous: str | None, done: Collection[str]) -> np.ndarray:
        """The regression's inputs. `previous` is None at the reset pose."""
        came_from = [previous == goal for goal in (None, *self._known)]
        return np.array([True, *came_from, *(goal in done for goal in self._known)], float)

    def fit(self, goal: str) -> np.ndarray:
        """The coefficients that turn a `context` into this goal's expected steps."""
        size = len(self.terms)
        sums = self.sums.get(goal, np.zeros((size, size)))
        shrinkage = np.diag([1e-6] + [2.0] * (size - 2))  # it shrinks towards the goal's mean cost
        return np.linalg.solve(sums[:-1, :-1] + shrinkage, sums[:-1, -1])


class Planner:
    """Finds the order with the least expected cost, by dynamic programming over subsets."""

    def __init__(self, costs: HandoverCosts) -> None:
        self._costs = costs

    def quickest_order(
        self, goals: Sequence[str], previous: str | None = None, done: Collection[str] = ()
    ) -> list[str]:
        """The order for these goals, if the arm has just left `previous` and `done` holds."""
        fits = {goal: self._costs.fit(goal) for goal in goals}

        @functools.cache
        def finish(last: str | None, left: frozenset[str]) -> tuple[float, tuple[str, ...]]:
            context = self._costs.context(last, {*done, *goals} - left)
            plans = []
            for goal in sorted(left):
                cost, rest = finish(goal, left - {goal})
                plans.append((cost + float(fits[goal] @ context), (goal, *rest)))
            return min(plans, default=(0.0, ()))

        return list(finish(previous, frozenset(goals))[1])
