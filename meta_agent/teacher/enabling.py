"""Finding out what a goal needs: the teacher tries it with other parts in their other places."""

import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent.teacher.grasps import FEWEST_SUCCESSES, Approach, Place
from meta_agent.teacher.search import Finding, Map, Situation, glance, improving, measure, search
from wrappers.goals import Goal, GoalError, GoalSet, Grasp
from wrappers.goals.starts import at, at_rest, clash, nearest, places
from wrappers.scene import Part

MOST_ARRANGEMENTS = 24
"""So many are tried for a goal that can't be done with the other parts at rest."""
_GENERATIONS, _GENERATIONS_BESIDE = 4, 2
_HINDERED = 0.2
"""Another grasp is searched for if an obstacle costs the usual one more success than this."""
_FURTHER = 0.2
"""A try is promising if it gets the part further than the best so far, by this share of the way."""
_FIRST_TRIES = 6
"""A grasp that works so many times in a row beside an obstacle is not tried there again."""
_NO_START = Finding(Grasp(), 0.0, None, 0.0)
"""What is found where two parts would be inside one another."""

Moves = tuple[Goal | Part, ...]
"""How an arrangement differs from the rest: parts at other places, and free bodies taken away."""


@dataclass(frozen=True)
class StartSearch:
    """The searches for one goal from one origin. The grasps in `seeds` are tried first."""

    goal_set: GoalSet
    goal: Goal
    origin: Goal
    seeds: Sequence[Grasp]
    map_: Map

    def usual_approach(self, hints: Iterable[tuple[Place, ...]]) -> Approach:
        """A grasp that works, with no part moved that need not be. It raises if there is none.

        `hints` are arrangements that have enabled the same part to move.
        """
        findings = self._improving_at_rest()
        best = next(findings)
        found = self._enabled(map(self._moves_to, hints), best)
        if self.seeds and not found:  # only they have been tried so far
            best = next(findings, best)
        found = found or self._enabled(self._alternatives(), best, insist=True)
        moves, finding = found or ((), [best, *findings][-1])
        if finding.success < FEWEST_SUCCESSES:
            raise GoalError(self._refusal(finding))
        if lacking := [_part_of(move) for move in moves if move not in self.goal_set.values()]:
            raise GoalError(self._blame(lacking))
        enabling = tuple((move.part.name, move.place) for move in moves if isinstance(move, Goal))
        return Approach(self.origin.place, None, finding, enabling)

    def approach_beside(self, usual: Approach, obstacle: Goal) -> Approach:
        """How the teacher does if, besides, one more part is at another place."""
        enabling = self._moves_to(usual.enabling)
        moves = (*(move for move in enabling if _part_of(move) != obstacle.part), obstacle)
        try:
            finding = self._beside(moves, usual.finding)
        except GoalError:  # the arm can't start beside this obstacle; its own goals will say so
            finding = usual.finding
        if finding is _NO_START and len(moves) > len(enabling):  # this start never comes about
            finding = usual.finding
        return Approach(usual.origin, (obstacle.part.name, obstacle.place), finding, usual.enabling)

    def _beside(self, moves: Moves, usual: Finding) -> Finding:
        if (situation := self._situation(moves)) is None:
            return _NO_START
        rng = _generator(situation)
        kept = measure(situation, usual.grasp, rng, self.map_, enough=_FIRST_TRIES)
        if self.goal.grasp or kept.success >= usual.success - _HINDERED:
            return kept
        known = [usual.grasp, *self.seeds]
        if not kept.success:  # a search beside a real blocker would be long, and in vain
            tried, known = glance(situation, known, rng, self.map_)
            if not tried.success and tried.travel < kept.travel + _FURTHER:
                return kept
        other = search(situation, known, _GENERATIONS_BESIDE, rng, self.map_)
        return other if other.success > kept.success else kept

    def _enabled(
        self, arrangements: Iterable[Moves], best: Finding, insist: bool = False
    ) -> tuple[Moves, Finding] | None:
        """The first of these in which the goal can be done, unless the `best` at rest will do.

        Only those in which a glance shows promise are searched. With `insist`, so is the best of
        the others, since a grasp may be too hard to find at a glance.
        """
        if best.success >= FEWEST_SUCCESSES:
            return None
        passed_over = []
        for moves in arrangements:
            try:
                if (situation := self._situation(moves)) is None:
                    continue
                tried, grasps = glance(situation, self.seeds, _generator(situation), self.map_)
            except GoalError:  # the arm can't start there
                continue
            if not tried.success and tried.travel < best.travel + _FURTHER:
                passed_over.append((tried.travel, moves, grasps))
            elif found := self._searched(moves, grasps, _GENERATIONS):
                return found
        if not (insist and passed_over):
            return None
        _, moves, grasps = max(passed_over, key=lambda one: one[0])
        return self._searched(moves, grasps, 1)

    def _searched(
        self, moves: Moves, grasps: Sequence[Grasp], generations: int
    ) -> tuple[Moves, Finding] | None:
        """A grasp for this arrangement, less the moves that the grasp turns out not to need."""
        situation = self._situation(moves)
        assert situation
        finding = search(situation, grasps, generations, _generator(situation), self.map_)
        if finding.success < FEWEST_SUCCESSES:
            return None
        for move in sorted(moves, key=lambda move: move in self.goal_set.values()):
            if situation := self._situation(fewer := tuple(m for m in moves if m is not move)):
                without = measure(situation, finding.grasp, _generator(situation), self.map_)
                if without.success >= max(FEWEST_SUCCESSES, finding.success - _HINDERED):
                    moves, finding = fewer, without
        return moves, finding

    def _alternatives(self) -> Iterator[Moves]:
        """Each other part moved alone, the nearest first; then all of them; then pairs, and so on.

        A part is also tried where no goal puts it, so that a refusal can name it.
        """
        others = (part for part in self.goal_set.scene.parts.values() if part != self.goal.part)
        parts = sorted(others, key=self._distance)
        declared = [places(self.goal_set, part)[1:] for part in parts]
        undeclared = list(map(self._undeclared, parts))
        options = [both for a, b in zip(declared, undeclared, strict=True) if (both := [*a, *b])]
        several = (
            moves
            for count in range(2, len(options) + 1)
            for chosen in itertools.combinations(options, count)
            for moves in itertools.product(*chosen)
        )
        alone = list(zip(itertools.chain(*declared, *undeclared)))
        everything = [tuple(option[0] for option in options)] if len(options) > 2 else []
        near = MOST_ARRANGEMENTS // 2
        ordered = itertools.chain(alone[:near], everything, alone[near:], several)
        return itertools.islice(ordered, MOST_ARRANGEMENTS)

    def _undeclared(self, part: Part) -> list[Goal | Part]:
        """The ends of a joint's range at which it has no place, or a free body taken away."""
        if part.limits is None:
            return [part]
        ends = (at(part, (end,)) for end in np.clip(part.limits, -math.pi, math.pi).tolist())
        return [end for end in ends if all(map(end.is_apart_from, places(self.goal_set, part)))]

    def _distance(self, other: Part) -> float:
        """From another part's handle to the goal's, or to either end of its body's way."""
        part = self.goal.part
        own, handle = (one.frame.to_world(one.handle.position) for one in (part, other))
        ends = [self.origin.place, self.goal.place] if part.is_free_body else [own]
        return min(math.dist(handle[: len(end)], end) for end in ends)

    def _improving_at_rest(self) -> Iterator[Finding]:
        if (situation := self._situation(())) is None:
            return iter([_NO_START])
        return improving(situation, self.seeds, _GENERATIONS, _generator(situation), self.map_)

    def _situation(self, moves: Moves) -> Situation | None:
        """None if two parts would be inside one another."""
        placed = (move for move in (self.origin, *moves) if isinstance(move, Goal))
        start = at_rest(self.goal_set.scene) | {one.part.name: one for one in placed}
        if clash(self.goal_set.scene, start):
            return None
        absent = tuple(move for move in moves if isinstance(move, Part))
        return Situation(self.goal_set.scene, self.goal, (start,), absent)

    def _moves_to(self, enabling: Iterable[Place]) -> Moves:
        parts = self.goal_set.scene.parts
        return tuple(nearest(places(self.goal_set, parts[part]), at) for part, at in enabling)

    def _blame(self, parts: Sequence[Part]) -> str:
        names = " and ".join(part.name for part in parts)
        return (
            f"the goal {self.goal.name!r} can't be done: the teacher succeeds only with {names} "
            f"out of the way, and no goal does that; add a goal that moves {names} aside"
        )

    def _refusal(self, best: Finding) -> str:
        goal, scene = self.goal, self.goal_set.scene
        start, target = np.array(self.origin.place), np.array(goal.place)
        way = start, target, start + best.travel * (target - start)
        at = [" ".join(f"{x:.2f}" for x in place) for place in way]
        if fault := clash(scene, at_rest(scene) | {goal.part.name: self.origin}):
            return f"the goal {goal.name!r} can't start with {goal.part.name} at {at[0]}: {fault}"
        why = f"it gets the part {best.travel:.0%} of the way, to {at[2]}; try a nearer target"
        if best.travel > 0.95 or best.success:
            why = "it gets there, but seldom holds it still within the tolerance; try a wider one"
        elif best.travel < 0.05:
            why = (
                f"it gets the part {best.travel:.0%} of the way, so that may be out of the arm's "
                "reach, stuck or hard to hold; try it in another place"
            )
        grasp = "the best grasp found"
        if goal.grasp:
            grasp, why = (
                "the given grasp",
                f"{why}, or another `grasp`, or none so that one is found",
            )
        return (
            f"the goal {goal.name!r} can't be done: the teacher succeeds {best.success:.0%} of the "
            f"time at moving {goal.part.name} from {at[0]} to {at[1]}, and moving other parts does "
            f"not help. With {grasp}, {why}"
        )


def _part_of(move: Goal | Part) -> Part:
    return move if isinstance(move, Part) else move.part


def _generator(situation: Situation) -> np.random.Generator:
    """Each situation has its own, so that a result does not depend on what was searched before."""
    where = [situation.goal.target, [place.place for place in situation.starts[0].values()]]
    return np.random.default_rng(zlib.crc32(repr(where).encode()))
