"""The planner, which finds a cheap way from the parts' arrangement to the one asked for."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from meta_agent.control.costs import HandoverCosts
from wrappers.goals import GoalSet

_FAILURE_COST = 300
"""The steps that it is worth taking to avoid one failure."""
_BEAM = 150
"""With no added steps this is exact for seven goals, which have at most 140 states a depth."""
_MOST_ADDED = 4
"""The most steps that a plan adds, counting those that put a part back."""


class Planner(Protocol):
    """Chooses which controllers a `Policy` runs. It is asked again after each of them."""

    def plan(
        self, goals: Sequence[str], holding: Collection[str], previous: str | None
    ) -> Sequence[str]:
        """The goals to do, in order, so that all of `goals` hold at the end.

        Args:
            goals: Those asked for now, and then those that hold and are to be left so.
            holding: All the known goals that hold now.
            previous: The goal that the arm has just left, or None at the start.
        """


class _State(NamedTuple):
    to_do: frozenset[str]
    holding: frozenset[str]
    previous: str | None


class LearnedPlanner:
    """A beam search over arrangements, by the costs that practice measured.

    It may add any of the `spare` goals to a plan, where that makes a goal asked for likelier.
    """

    def __init__(self, costs: HandoverCosts, goal_set: GoalSet, spare: Iterable[str] = ()) -> None:
        self._costs = costs
        self._spare = list(spare)
        self._fits = {name: costs.fit(name) for name in goal_set}
        self._same_part, self._implied = {}, {}
        for name, goal in goal_set.items():
            others = [other for other in goal_set.values() if other.part == goal.part]
            self._same_part[name] = {other.name for other in others}
            self._implied[name] = {
                other.name
                for other in others
                if math.dist(goal.place, other.place) < other.tolerance
            }

    def plan(
        self, goals: Sequence[str], holding: Collection[str] = (), previous: str | None = None
    ) -> list[str]:
        """As `Planner.plan`."""
        start = _State(frozenset(goals).difference(holding), frozenset(holding), previous)
        if not start.to_do:
            return []
        helpers = self._helpers(goals, start)
        moves = sorted({*goals, *helpers})
        fits = np.array([self._fits[name] for name in moves])
        usual = dict(zip(moves, self._prices(fits, start), strict=True))
        beam: dict[_State, tuple[float, tuple[str, ...]]] = {start: (0.0, ())}
        plans = []
        for steps_left in reversed(range(len(start.to_do) + _MOST_ADDED)):
            onward: dict[_State, tuple[float, tuple[str, ...]]] = {}
            for state, (cost, path) in beam.items():
                for name, price in zip(moves, self._prices(fits, state), strict=True):
                    if name in state.to_do or (name in helpers and name not in state.holding):
                        to_do = state.to_do.union(helpers.get(name, ())) - {name}
                        if len(to_do) > steps_left:
                            continue
                        after = _State(to_do, self._after(name, state.holding), name)
                        route = cost + price, (*path, name)
                        onward[after] = min(route, onward.get(after, route))
            plans += [onward.pop(state) for state in list(onward) if not state.to_do]
            # A state's promise is its cost so far, plus a guess at the cost of what it has left.
            promise = {s: (c + sum(usual[g] for g in s.to_do), p) for s, (c, p) in onward.items()}
            beam = {s: onward[s] for s in heapq.nsmallest(_BEAM, promise, promise.__getitem__)}
        return list(min(plans)[1])

    def _helpers(self, goals: Sequence[str], start: _State) -> dict[str, list[str]]:
        """The spare goals that would make one of those to do likelier, each with the goals that it
        would undo. A part that no goal could put back is left alone."""
        helpers, now = {}, self._costs.context(None, start.holding)
        for name in self._spare:
            undone = [goal for goal in goals if goal in self._same_part[name]]
            change = self._costs.context(None, self._after(name, start.holding)) - now
            helps = any(self._fits[goal][1] @ change < 0 for goal in start.to_do)
            if helps and undone and name not in goals:
                helpers[name] = undone
        return helpers

    def _prices(self, fits: np.ndarray, state: _State) -> list[float]:
        """Each goal's expected cost from this state, in steps."""
        steps, failure = (fits @ self._costs.context(state.previous, state.holding)).T
        return list((steps.clip(min=1) + _FAILURE_COST * failure.clip(0, 1)).tolist())

    def _after(self, name: str, holding: frozenset[str]) -> frozenset[str]:
        """The goals that hold once this one is done."""
        return holding - self._same_part[name] | self._implied[name]
