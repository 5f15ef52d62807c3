"""Correcting the goals' conditions by what happens in practice.

A place becomes a blocker once a goal keeps failing beside it while it succeeds elsewhere. A blocker
is dropped once the goal keeps succeeding in spite of it, which the curriculum tries now and then.
"""

import dataclasses
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from wrappers.goals import Goal
from wrappers.goals.conditions import Conditions
from wrappers.goals.goal import Blocker

CONVINCING = 20
"""It takes so many failures in a row beside a place, and as many successes elsewhere."""
DISPROVING = 4
"""It takes so many successes in a row in spite of a blocker."""


@dataclass
class Evidence:
    """By goal, the counts that are on their way to changing a condition."""

    suspects: dict[str, dict[Blocker, list[int]]] = field(default_factory=dict)
    """The failures beside a place since the last success there, and the successes elsewhere."""
    doubted: dict[str, dict[Blocker, int]] = field(default_factory=dict)
    """The successes in a row in spite of a blocker."""

    def corrected(
        self,
        goal: Goal,
        conditions: Conditions,
        parts: Iterable[str],
        holding: Collection[str],
        success: bool,
    ) -> Goal:
        """Takes in an attempt that began while these goals held, and returns the goal with the
        blockers that it should have now. `parts` are those that practice moves."""
        origins = conditions.whereabouts(goal.part.name, holding)
        blocking = conditions.in_the_way(goal.name, holding)
        where = {part: conditions.whereabouts(part, holding) for part in parts}
        del where[goal.part.name]
        (origin, *unsure), blockers = origins, goal.blockers
        beside = [Blocker(origin, part, *at) for part, at in where.items() if len(at) == 1]
        if unsure or len(blocking) > 1 or not set(blocking) <= set(beside):
            return goal  # nothing can be pinned on one place
        if not blocking:
            blockers += self._convicted(goal.name, beside, success)
        elif self._is_disproved(goal.name, blocking[0], success):
            blockers = tuple(one for one in blockers if one != blocking[0])
        return goal if blockers == goal.blockers else dataclasses.replace(goal, blockers=blockers)

    def _convicted(self, goal: str, beside: list[Blocker], success: bool) -> tuple[Blocker, ...]:
        suspects = self.suspects.setdefault(goal, {})
        for one in beside:
            if success:
                suspects.pop(one, None)
            else:
                suspects.setdefault(one, [0, 0])[0] += 1
        seen = {one[:2] for one in beside}
        for one, counts in suspects.items():
            counts[1] += success and one[:2] in seen
        convicted = tuple(one for one, counts in suspects.items() if min(counts) >= CONVINCING)
        for one in convicted:
            del suspects[one]
        return convicted

    def _is_disproved(self, goal: str, blocker: Blocker, success: bool) -> bool:
        doubted = self.doubted.setdefault(goal, {})
        in_a_row = doubted.pop(blocker, 0) + 1
        if success and in_a_row < DISPROVING:
            doubted[blocker] = in_a_row
        return success and in_a_row >= DISPROVING

    def to_stored(self) -> dict[str, Any]:
        return {
            kind: [[goal, *one, counts] for goal in table for one, counts in table[goal].items()]
            for kind, table in vars(self).items()
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Evidence":
        evidence = cls()
        for kind, rows in stored.items():
            for goal, origin, part, place, counts in rows:
                table = getattr(evidence, kind).setdefault(goal, {})
                table[Blocker(tuple(origin), part, tuple(place))] = counts
        return evidence
