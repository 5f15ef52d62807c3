"""Finding the grasps that some goals still lack, for every kind of start and on all cores."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from meta_agent.console import tracked
from meta_agent.processes import noticing_death, process_count, process_pool
from meta_agent.teacher.arm import Arm
from meta_agent.teacher.enabling import StartSearch
from meta_agent.teacher.grasps import Approach, Grasps, shipped_grasps
from meta_agent.teacher.search import Map
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.starts import arranged, at_rest, origins, places, starting_places
from wrappers.kitchen import built_in_goals

_OTHER_HANDLES = 0.3
"""A part may offer a hold so many metres nearer than its likeliest handle."""


def find_grasps(
    goal_set: GoalSet,
    goals: Sequence[str],
    known: Grasps,
    *,
    among: Sequence[str] = (),
    workers: int | None = None,
    say: Callable[[str], None] = print,
    check: Callable[[], None] = lambda: None,
    shipped: bool = True,
) -> Grasps:
    """`known`, with what these goals need in order to be practised together.

    From each of a goal's origins that is a usual approach, with the other parts at rest or where
    they enable it, and then one for each obstacle. An obstacle is a part of these goals, of those
    that they are `among`, or of any that a user has declared, at one of its other places. The
    result is the same for any number of `workers`. `check` is called often, and may raise to end
    the search. Without `shipped`, the built-in goals' grasps are not used.
    """
    scene = goal_set.scene
    built_in = built_in_goals() if scene.environment else goal_set.only(())
    sought = [goal_set[name] for name in goals if not _is_tuned(goal_set[name], built_in)]
    ready = shipped_grasps() if shipped and sought and built_in else {}
    grasps = {name: list(approaches) for name, approaches in known.items()}
    for goal in sought:
        as_shipped = scene.model == built_in.scene.model and built_in.get(goal.name) == goal
        fits = as_shipped and goal.grasp is None
        own = grasps.setdefault(goal.name, list(ready.get(goal.name, [])) if fits else [])
        own[:] = [one for one in own if goal.grasp in (None, one.finding.grasp)]
        if not own:
            _check_reach(goal_set, goal)
        if not own and (remark := _never_from_rest(goal_set, goal)):
            say(remark)
    in_play = (
        one for one in goal_set.values() if one.name in (*goals, *among) or one.name not in built_in
    )
    elsewhere = starting_places(goal_set, in_play)
    starts = [(goal, origin) for goal in sought for origin in origins(goal_set, goal)]

    def usual(goal: Goal, origin: Goal) -> Approach | None:
        return next((one for one in grasps[goal.name] if one.origin == origin.place), None)

    def untried(goal: Goal, origin: Goal, approach: Approach) -> list[Goal]:
        """The obstacles that have no approach yet."""
        moved = dict(approach.enabling)
        options = elsewhere | {part: places(goal_set, scene.parts[part]) for part in moved}
        tried = {one.obstacle for one in grasps[goal.name] if one.origin == origin.place}
        return [
            one
            for part, among in options.items()
            for one in among
            if one.part != goal.part and one.place != moved.get(part, one.part.rest)
            if (part, one.place) not in tried
        ]

    def on_part_of(goal: Goal) -> Iterator[Approach]:
        for name, approaches in (*ready.items(), *grasps.items()):
            if (goal_set.get(name) or built_in[name]).part == goal.part:
                yield from approaches

    def searches(goal: Goal, origin: Goal) -> StartSearch:
        """What works on the same handle for another goal is tried first."""
        seeds = dict.fromkeys(one.finding.grasp for one in on_part_of(goal) if one.finding.success)
        return StartSearch(goal_set, goal, origin, list(seeds), map_)

    starts = [s for s in starts if (found := usual(*s)) is None or untried(*s, found)]
    if not starts:
        return grasps
    say(f"Finding grasps for {', '.join(dict.fromkeys(goal.name for goal, _ in starts))}.")
    with _cores(workers, check) as map_:
        for goal, origin in tracked(starts, "grasps"):  # any refusal comes first
            if usual(goal, origin) is None:
                hints = dict.fromkeys(one.enabling for one in on_part_of(goal) if one.enabling)
                grasps[goal.name].append(searches(goal, origin).usual_approach(hints))
        for goal, origin in tracked(starts, "obstacles"):
            approach = usual(goal, origin)
            assert approach
            for obstacle in untried(goal, origin, approach):
                grasps[goal.name].append(searches(goal, origin).approach_beside(approach, obstacle))
    return grasps


def _is_tuned(goal: Goal, built_in: GoalSet) -> bool:
    """Whether it is a built-in goal that comes with its grasp, which needs no trying out."""
    return bool(goal.grasp and built_in.get(goal.name) == goal and built_in[goal.name].grasp)


def _check_reach(goal_set: GoalSet, goal: Goal) -> None:
    """Refuses at once a goal whose handle is further away than the whole arm is long."""
    scene = goal_set.scene
    arm = Arm(scene)
    for place in (*origins(goal_set, goal), goal):
        arm.arrange(arranged(scene, scene.reset_state, {goal.part.name: place}).qpos)
        beyond = arm.beyond_reach(arm.handle(goal.part, goal.part.handle).position)
        if beyond > _OTHER_HANDLES * scene.size:
            where = ", ".join(f"{value:g}" for value in place.place)
            raise GoalError(
                f"the goal {goal.name!r} can't be done: with {goal.part.name} at {where}, its "
                f"handle is at least {beyond:.2f} m out of the arm's reach"
            )


def _never_from_rest(goal_set: GoalSet, goal: Goal) -> str | None:
    """A remark for a goal that is so near its part's rest that it never starts there."""
    rest = at_rest(goal_set.scene)[goal.part.name]
    if goal.is_apart_from(rest) or math.dist(goal.place, rest.place) < rest.settled / 2:
        return None
    starts = " or ".join(origin.name for origin in origins(goal_set, goal))
    return f"{goal.name} is too near {rest.name} to start there, so it starts from {starts}."


@contextlib.contextmanager
def _cores(workers: int | None, check: Callable[[], None]) -> Iterator[Map]:
    """Gives a `map` that runs in so many processes."""

    def stopping() -> bool:
        check()  # this raises if it was a request to stop that ended a worker
        return False

    count = workers or process_count()
    processes = process_pool(count) if count > 1 else contextlib.nullcontext()
    with noticing_death(stopping), processes as pool:

        def map_(function: Callable[..., Any], *arguments: Sequence[Any]) -> Iterable[Any]:
            check()
            if pool is None:
                return map(function, *arguments)
            # After an error, `pool.map` cancels its other jobs, and loky then fails to shut down.
            rows = list(zip(*arguments, strict=True))
            size = 1 + len(rows) // (8 * count)
            chunks = (rows[first : first + size] for first in range(0, len(rows), size))
            jobs = [pool.submit(_each, function, chunk) for chunk in chunks]
            return [answer for job in jobs for answer in job.result()]

        yield map_


def _each(function: Callable[..., Any], rows: Iterable[Sequence[Any]]) -> list[Any]:
    return [function(*row) for row in rows]
