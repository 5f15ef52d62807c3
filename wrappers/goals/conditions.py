"""What must come first: which goals can be done as the parts stand, and the steps that enable them.

All of it follows from the goals' `blockers`, which the teacher finds and practice corrects.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from wrappers.goals.goal import Blocker, Goal
from wrappers.goals.goal_set import GoalSet
from wrappers.goals.starts import (
    Arrangement,
    at_rest,
    draw_apart,
    nearest,
    origins,
    pick,
    places,
    starting_places,
)
from wrappers.scene import Position

Holding = frozenset[str]
"""The goals that hold. They are all that is known here of where the parts are."""


class Conditions:
    """Goals go by their names. Wherever a method takes `spare` goals, it may add those as steps."""

    def __init__(self, goal_set: GoalSet) -> None:
        self._goals = goal_set
        self._part = {name: goal.part.name for name, goal in goal_set.items()}
        self._on: dict[str, list[str]] = {part: [] for part in goal_set.scene.parts}
        for name, part in self._part.items():
            self._on[part].append(name)
        self._places = {name: places(goal_set, part) for name, part in goal_set.scene.parts.items()}
        self._place = {n: self._place_of(goal) for n, goal in goal_set.items() if not goal.starts}
        self._blocking = {one.part for goal in goal_set.values() for one in goal.blockers}
        self._linked = {part: frozenset([part]) for part in self._on}
        """For each part, all those that block it or that it blocks, at any remove."""
        for goal in goal_set.values():
            for one in goal.blockers:
                linked = self._linked[goal.part.name] | self._linked[one.part]
                self._linked |= dict.fromkeys(linked, linked)
        self._implied = {
            name: {one for one in self._on[goal.part.name] if goal.implies(goal_set[one])}
            for name, goal in goal_set.items()
        }

    def __bool__(self) -> bool:
        """Whether any goal has a condition."""
        return bool(self._blocking)

    def on_part_of(self, goal: str) -> list[str]:
        """The goals that move the same part, this one among them."""
        return self._on[self._part[goal]]

    def after(self, goal: str, holding: Holding) -> Holding:
        """The goals that hold once this one is done."""
        return holding.difference(self.on_part_of(goal)) | self._implied[goal]

    def holding_in(self, arrangement: Arrangement) -> Holding:
        where = {part: self._place_of(goal) for part, goal in arrangement.items()}
        return frozenset(n for n, place in self._place.items() if where[self._part[n]] == place)

    def whereabouts(self, part: str, holding: Collection[str]) -> set[Position]:
        """The places at which a part may be.

        If none of its goals holds, it is at its rest. If that has a goal too, it is somewhere in
        between, and counts as being at all of its places.
        """
        named = [name for name in self._on[part] if name in self._place]
        if found := {self._place[name] for name in named if name in holding}:
            return found
        rest, *others = (one.place for one in self._places[part])
        return {rest, *others} if self._goals_at(part, rest) else {rest}

    def nearly_holding(
        self, observation: np.ndarray, holding: Holding, wanted: Collection[str]
    ) -> set[str]:
        """For each free body with conditions that is at none of its places, its nearest goal that
        is not `wanted`. Its conditions where it stands are about the same as there."""
        found = set()
        for goal in self._goals.values():
            astray = len(self.whereabouts(goal.part.name, holding)) > 1
            if goal.blockers and goal.part.is_free_body and astray:
                others = (one for one in self.on_part_of(goal.name) if one not in wanted)
                found.update(sorted(others, key=lambda n: self._goals[n].distance(observation))[:1])
        return found

    def in_the_way(self, goal: str, holding: Collection[str]) -> list[Blocker]:
        """What keeps this goal from being done now."""
        return [
            one
            for one in self._goals[goal].blockers
            if one.origin in self.whereabouts(self._part[goal], holding)
            and one.place in self.whereabouts(one.part, holding)
        ]

    def is_enabled(self, goal: Goal, arrangement: Arrangement) -> bool:
        return not self or not self.in_the_way(goal.name, self.holding_in(arrangement))

    def enablers(self, goal: str, blocker: Blocker) -> list[str]:
        """The goals that put the blocker's part where it is not in this goal's way."""
        blockers = self._goals[goal].blockers
        return [
            name
            for name in self._on[blocker.part]
            if name in self._place and blocker._replace(place=self._place[name]) not in blockers
        ]

    def with_enablers(self, goals: Iterable[str]) -> dict[str, str | None]:
        """These goals, and those that move a part out of their way or back, to any depth. Each of
        the latter comes with the goal that it serves."""
        found: dict[str, str | None] = dict.fromkeys(goals)
        for goal in (queue := list(found)):
            for blocker in self._goals[goal].blockers:
                putting_back = self._goals_at(blocker.part, blocker.place)
                for options in (self.enablers(goal, blocker), putting_back):
                    if options and found.keys().isdisjoint(options):
                        found[options[0]] = goal
                        queue.append(options[0])
        return found

    def outstanding(
        self, goals: Iterable[str], holding: Holding, spare: Collection[str]
    ) -> dict[str, str | None]:
        """These goals, and the steps that they need as the parts stand, to any depth. Each step
        comes with the deepest goal that needs it."""
        found: dict[str, str | None] = dict.fromkeys(goals)
        for goal in (queue := list(found)):
            for blocker in self.in_the_way(goal, holding):
                for step in self.enablers(goal, blocker):
                    if step in spare and step not in found:
                        queue.append(step)
                    if step in spare and found.get(step, goal):
                        found[step] = goal
        return found

    def route(
        self, goals: Sequence[str], holding: Holding, spare: Collection[str]
    ) -> list[str] | None:
        """The fewest steps after which all these goals hold, or None if there are none.

        Parts that have no bearing on one another are searched apart, which keeps the search small.
        """
        groups: dict[frozenset[str], list[str]] = {}
        for goal in goals:
            groups.setdefault(self._linked[self._part[goal]], []).append(goal)
        routes = [self._search(group, holding, {*goals, *spare}) for group in groups.values()]
        return None if None in routes else [step for route in routes for step in route or ()]

    def _search(self, goals: list[str], holding: Holding, usable: set[str]) -> list[str] | None:
        """A breadth-first search for `route`."""
        routes: dict[Holding, list[str]] = {holding: []}
        for now in (queue := [holding]):
            if not (to_do := [goal for goal in goals if goal not in now]):
                return routes[now]
            steps = [s for s in self.outstanding(to_do, now, usable) if not self.in_the_way(s, now)]
            # A part that blocks nothing may as well be moved at once.
            harmless = [step for step in steps if self._part[step] not in self._blocking]
            for step in harmless[:1] or steps:
                if (after := self.after(step, now)) not in routes:
                    routes[after] = [*routes[now], step]
                    queue.append(after)
        return None

    def refusals(
        self, goals: Sequence[str], holding: Holding, spare: Collection[str]
    ) -> dict[str, str]:
        """The goals that can't be had, each with the reason. Of two that clash, the later goes."""
        involved = [g for g in goals if self._goals[g].blockers or self._part[g] in self._blocking]
        usable, kept, refused = {*goals, *spare}, list[str](), {}
        for goal in involved:
            rivals = (one for one in kept if self.route([one, goal], holding, usable) is None)
            if self.route([goal], holding, usable) is None:
                refused[goal] = self._why_not(goal, holding, usable)
            elif rival := next(rivals, None):
                refused[goal] = f"no plan makes it hold together with {rival}"
            elif self.route([*kept, goal], holding, usable) is None:
                refused[goal] = f"no plan makes it hold together with all of {', '.join(kept)}"
            else:
                kept.append(goal)
        return refused

    def outcome(
        self, goals: Sequence[Goal], start: Arrangement, spare: Collection[str] = ()
    ) -> Arrangement | None:
        """The arrangement once these goals are done and all that can be is put back. It is None if
        there is no plan for them."""
        if (steps := self.steps(goals, start, spare)) is None:
            return None
        return start | {goal.part.name: goal for goal in (*steps, *goals)}

    def steps(
        self, goals: Sequence[Goal], start: Arrangement, spare: Collection[str]
    ) -> list[Goal] | None:
        """The fewest steps that do these goals and put back all that can be. It is None if there
        is no plan for them."""
        if not self:
            return list(goals)
        asked, holding = [goal.name for goal in goals], self.holding_in(start)
        others = (one for one in start.values() if all(one.part != goal.part for goal in goals))
        kept = [n for one in others for n in self._goals_at(one.part.name, self._place_of(one))[:1]]
        refused = self.refusals([*asked, *kept], holding, spare)
        if refused.keys() & asked:
            return None
        wanted = [name for name in (*asked, *kept) if name not in refused]
        return [self._goals[name] for name in self.route(wanted, holding, spare) or ()]

    def draw_start(
        self,
        goals: Iterable[Goal],
        goal: Goal,
        rng: np.random.Generator,
        despite: Blocker | None = None,
    ) -> Arrangement:
        """An arrangement in which this goal has something to do, and can do it. The parts of the
        other `goals` are at random places. With `despite`, that one blocker is in its way."""
        options = starting_places(self._goals, goals)

        def draw() -> Arrangement:
            start = at_rest(self._goals.scene) | {p: pick(at, rng) for p, at in options.items()}
            start[goal.part.name] = pick(origins(self._goals, goal), rng)
            if despite:
                start[goal.part.name] = nearest(origins(self._goals, goal), despite.origin)
            start = self.cleared([goal], start, rng)
            if despite:
                start[despite.part] = nearest(self._places[despite.part], despite.place)
            return start

        return draw_apart(self._goals.scene, draw)

    def cleared(
        self, goals: Sequence[Goal], start: Arrangement, rng: np.random.Generator
    ) -> Arrangement:
        """This start, with the parts that these goals don't move put out of their way."""
        start, own = dict(start), {goal.part.name for goal in goals}
        for goal in goals if self else ():
            for one in self.in_the_way(goal.name, self.holding_in(start)):
                elsewhere = self._places[one.part]
                clear = [p for p in elsewhere if one._replace(place=p.place) not in goal.blockers]
                if one.part not in own:
                    start[one.part] = pick(clear or elsewhere, rng)
        return start

    def describe(self, goal: str) -> list[str]:
        """A sentence for each of a goal's conditions, such as "open_door needs draw_bolt"."""
        needs: dict[str, dict[Position, None]] = {}
        for blocker in self._goals[goal].blockers:
            needs.setdefault(self._need(goal, blocker), {})[blocker.origin] = None
        starts: Mapping[Position, str] = {
            one.place: one.name for one in origins(self._goals, self._goals[goal])
        }
        return [
            f"{goal} needs {need}"
            + f" when it starts from {' or '.join(starts.get(one, 'elsewhere') for one in where)}"
            * (len(where) < len(starts))
            for need, where in needs.items()
        ]

    def excluded_by(self, goal: str) -> list[str]:
        """The goals that can't be made to hold together with this one, in either order."""
        return [name for name in self._place if self._bars(goal, name) and self._bars(name, goal)]

    def _bars(self, holding: str, goal: str) -> bool:
        """Whether one goal is in the way of another, wherever that starts from."""
        barred = self._goals[goal]
        where = self._part[holding], self._place.get(holding)
        starts = (one.place for one in origins(self._goals, barred))
        return bool(barred.blockers) and all((one, *where) in barred.blockers for one in starts)

    def _need(self, goal: str, blocker: Blocker) -> str:
        return " or ".join(self.enablers(goal, blocker)) or f"{blocker.part} at rest"

    def _why_not(self, goal: str, holding: Holding, usable: Collection[str]) -> str:
        """Follows what a goal needs, as far as a step that can't be taken."""
        chain = [goal]
        while blockers := self.in_the_way(chain[-1], holding):
            steps = {one: self.enablers(chain[-1], one) for one in blockers}
            said = f"it needs {', which needs '.join([*chain[1:], ''])}"
            for blocker, options in steps.items():
                if not options:
                    return f"{said}{blocker.part} at rest, and no goal puts it there"
                if not any(step in usable for step in options):
                    return f"{said}{' or '.join(options)}, which the policy can't add"
            needed = [step for options in steps.values() for step in options if step in usable]
            step = min(needed, key=lambda one: self.route([one], holding, usable) is not None)
            if step in chain:
                return f"{said}{step} first"
            chain.append(step)
        return "the steps that it needs undo one another"

    def _goals_at(self, part: str, place: Position) -> list[str]:
        return [name for name in self._on[part] if self._place.get(name) == place]

    def _place_of(self, goal: Goal) -> Position:
        return nearest(self._places[goal.part.name], goal.place).place
