"""The planner, which finds a cheap way from the parts' arrangement to the one asked for, and the
costs that it goes by: each controller's steps and chance of failing in practice."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from wrappers.goals import GoalSet
from wrappers.goals.conditions import Conditions, Holding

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
        after = [f"after/{goal}" for goal in ("reset", *known)]
        inputs = ["constant", *after, *(f"done/{goal}" for goal in known)]
        self._places = {term: place for place, term in enumerate(inputs)}
        self.terms: dict[str, list[str]] = {}
        """For each goal, the inputs that its attempts have met, and the outputs `steps` and
        `failed`. With every input, the sums would grow as the cube of the number of goals."""
        self.sums: dict[str, np.ndarray] = {}
        """For each goal, the decayed sum of the outer products of its rows of `terms`."""

    def record(
        self, goal: str, previous: str | None, done: Collection[str], steps: int, success: bool
    ) -> None:
        """Takes in an attempt at `goal`, made after `previous` while the goals in `done` held.

        A long run forgets ever more slowly. Noise then stops changing the best order,
        so that practice can perfect one.
        """
        values = dict.fromkeys(_inputs(previous, done), 1)
        values |= {"steps": steps if success else max(steps, _FAILURE_STEPS), "failed": not success}
        self.terms[goal] = terms = list(dict.fromkeys([*self.terms.get(goal, ()), *values]))
        row = np.array([values.get(term, 0) for term in terms], float)
        sums = self.sums.get(goal, np.zeros((1, 1)))
        memory = max(_MEMORY, sums[0, 0] / (1 - _GROWTH))  # [0, 0] counts the attempts
        self.sums[goal] = np.outer(row, row)
        self.sums[goal][: len(sums), : len(sums)] += sums * (1 - 1 / memory)

    def adopt(self, other: "HandoverCosts", goals: Collection[str] | None = None) -> None:
        """Takes over what other costs know of these goals, or of all."""
        for goal in (goal for goal in other.sums if goals is None or goal in goals):
            self.terms[goal], self.sums[goal] = other.terms[goal], other.sums[goal]

    def context(self, previous: str | None, done: Collection[str]) -> np.ndarray:
        """The regressions' inputs. `previous` is None at the reset pose."""
        row = np.zeros(len(self._places))
        row[[self._places[term] for term in _inputs(previous, done) if term in self._places]] = 1
        return row

    def mean_steps(self, goal: str) -> float:
        """How long the goal's attempts have lately been. An untried goal is taken to fail."""
        if goal not in self.sums:
            return _FAILURE_STEPS
        attempts = self.sums[goal][0]
        return float(attempts[self.terms[goal].index("steps")] / attempts[0])

    def fit(self, goal: str) -> np.ndarray:
        """Two rows of coefficients, which turn a `context` into the goal's expected steps and into
        its chance of failing.

        Failures are few and dear, so noise in them would sway a plan. Their effects are therefore
        shrunk, and most become zero.
        """
        coefficients = np.zeros((2, len(self._places)))
        if goal not in self.sums:
            return coefficients
        terms = self.terms[goal]
        met = [number for number, term in enumerate(terms) if term in self._places]
        gram = self.sums[goal][np.ix_(met, met)]
        outputs = np.equal([["steps"], ["failed"]], terms) @ self.sums[goal][:, met]
        inverse = np.linalg.inv(gram + np.diag([1e-6] + [2.0] * (len(met) - 1)))
        steps, failure = outputs @ inverse
        mean_context, rate = gram[0] / gram[0, 0], outputs[1, 0] / gram[0, 0]
        errors = np.sqrt(np.abs(rate * (1 - rate) * np.diag(inverse @ gram @ inverse)))
        failure = np.sign(failure) * np.maximum(np.abs(failure) - _STANDARD_ERRORS * errors, 0.0)
        failure[0] += rate - failure @ mean_context  # on average it still gives the rate seen
        coefficients[:, [self._places[terms[number]] for number in met]] = steps, failure
        return coefficients


def _inputs(previous: str | None, done: Collection[str]) -> list[str]:
    """The names of the inputs that are 1. The rest are 0."""
    return ["constant", f"after/{previous or 'reset'}", *(f"done/{goal}" for goal in sorted(done))]


_FAILURE_COST = 300
"""The steps that it is worth taking to avoid one failure."""
_BEAM = 150
"""With no added steps this is exact for seven goals, which have at most 140 states a depth."""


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
    holding: Holding
    previous: str | None


_Route = tuple[float, tuple[str, ...]]
"""A cost, and the goals that it is for."""


class LearnedPlanner:
    """A beam search over arrangements, by the goals' conditions and the costs measured in practice.

    It may add any of the `spare` goals to a plan, if another needs it or is likelier after it.
    """

    def __init__(self, costs: HandoverCosts, goal_set: GoalSet, spare: Iterable[str] = ()) -> None:
        self._costs, self._conditions = costs, Conditions(goal_set)
        self._spare = list(spare)
        self._fits = {name: costs.fit(name) for name in goal_set}

    def plan(
        self, goals: Sequence[str], holding: Collection[str] = (), previous: str | None = None
    ) -> list[str]:
        """As `Planner.plan`. The plan is empty if it finds none."""
        start = _State(frozenset(goals).difference(holding), frozenset(holding), previous)
        if not start.to_do:
            return []
        conditions, helpers = self._conditions, self._helpers(goals, start)
        usable = sorted({*goals, *self._spare})
        fits = np.array([self._fits[name] for name in usable])
        usual = dict(zip(usable, self._prices(fits, start), strict=True))
        undoes = {name: set(conditions.on_part_of(name)).intersection(goals) for name in usable}
        beam: dict[_State, _Route] = {start: (0.0, ())}
        best: _Route = math.inf, ()
        least: dict[tuple[Holding, Holding], float] = {}  # a way back to one of these is a circle

        def promise(state: _State) -> _Route:
            """Its cost so far, plus a guess at the cost of what it has left."""
            steps = conditions.outstanding(state.to_do, state.holding, usual)
            left = state.to_do.union(steps, *(undoes[step] for step in steps.keys() - state.to_do))
            return onward[state][0] + sum(usual[name] for name in sorted(left)), onward[state][1]

        while beam:
            for state, (cost, _) in beam.items():
                least[state[:2]] = min(cost, least.get(state[:2], math.inf))
            onward: dict[_State, _Route] = {}
            for state, (cost, path) in beam.items():
                prices = dict(zip(usable, self._prices(fits, state), strict=True))
                steps = conditions.outstanding(state.to_do, state.holding, usual)
                for name in {*steps, *(helpers - state.holding)}:
                    added = () if name in state.to_do else undoes[name]
                    to_do = state.to_do.union(added) - {name}
                    after = _State(to_do, conditions.after(name, state.holding), name)
                    route = cost + prices[name], (*path, name)
                    pays = route[0] < min(best[0], least.get(after[:2], math.inf))
                    if pays and not conditions.in_the_way(name, state.holding):
                        onward[after] = min(route, onward.get(after, route))
            best = min([best, *(onward.pop(state) for state in list(onward) if not state.to_do)])
            beam = {state: onward[state] for state in heapq.nsmallest(_BEAM, onward, promise)}
        return list(best[1])

    def _helpers(self, goals: Sequence[str], start: _State) -> set[str]:
        """The spare goals that would make one of those to do likelier. A part that no goal could
        put back is left alone."""
        conditions, now = self._conditions, self._costs.context(None, start.holding)
        helpers = set()
        for name in self._spare:
            change = self._costs.context(None, conditions.after(name, start.holding)) - now
            helps = any(self._fits[goal][1] @ change < 0 for goal in start.to_do)
            if helps and name not in goals and set(goals).intersection(conditions.on_part_of(name)):
                helpers.add(name)
        return helpers

    def _prices(self, fits: np.ndarray, state: _State) -> list[float]:
        """Each goal's expected cost from this state, in steps."""
        steps, failure = (fits @ self._costs.context(state.previous, state.holding)).T
        return list((steps.clip(min=1) + _FAILURE_COST * failure.clip(0, 1)).tolist())
