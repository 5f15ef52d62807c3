"""Finding the grasps that some goals still lack, for every kind of start and on all cores, and
reporting on them before any training."""

import contextlib
import dataclasses
import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np

from meta_agent.processes import process_pool, progress_bar
from meta_agent.teacher.arm import Arm
from meta_agent.teacher.grasps import Approach, Grasps, shipped_grasps
from meta_agent.teacher.search import Finding, Map, Situation, measure, search, try_grasp
from wrappers.goals import Goal, GoalError, GoalSet, Grasp
from wrappers.goals.starts import arranged, at_rest, origins, starting_places
from wrappers.kitchen import built_in_goals

FEWEST_SUCCESSES = 0.15
"""A goal at which the teacher succeeds less often than this counts as one that can't be done."""
_GENERATIONS, _GENERATIONS_WHEN_BLOCKED = 4, 2
_OTHER_HANDLES = 0.3
"""A part may offer a hold so many metres nearer than its likeliest handle."""
_BLOCKED = 0.2
"""Another grasp is searched for if an obstacle costs the usual one more success than this."""


def find_grasps(
    goal_set: GoalSet,
    goals: Sequence[str],
    known: Grasps,
    *,
    workers: int | None = None,
    say: Callable[[str], None] = print,
    check: Callable[[], None] = lambda: None,
    shipped: bool = True,
) -> Grasps:
    """`known`, with what these goals need in order to be practised together.

    That is an approach from each of a goal's origins, both with the other parts at rest and with
    each of the other goals' parts at each of its places. The result is the same for any number of
    `workers`. `check` is called often, and may raise to end the search. Without `shipped`, the
    built-in goals' grasps are not used.
    """
    scene = goal_set.scene
    built_in = built_in_goals() if scene.environment else goal_set.only(())
    sought = [goal_set[name] for name in goals if not _is_tuned(goal_set[name], built_in)]
    ready = shipped_grasps() if shipped and sought and built_in else {}
    grasps = {name: list(approaches) for name, approaches in known.items()}
    elsewhere = starting_places(goal_set, map(goal_set.find, goals))
    missing = []
    for goal in sought:
        as_shipped = scene.model == built_in.scene.model and built_in.get(goal.name) == goal
        fits = as_shipped and goal.grasp is None
        own = grasps.setdefault(goal.name, list(ready.get(goal.name, [])) if fits else [])
        own[:] = [one for one in own if goal.grasp in (None, one.finding.grasp)]
        if not own:
            _check_reach(goal_set, goal)
        if not own and (remark := _never_from_rest(goal_set, goal)):
            say(remark)
        obstacles = [
            place
            for place in itertools.chain(*elsewhere.values())
            if place.part != goal.part and place.place != place.part.rest
        ]
        have = {(one.origin, one.obstacle) for one in own}
        missing += [
            (goal, origin, obstacle)
            for obstacle in (None, *obstacles)
            for origin in origins(goal_set, goal)
            if (origin.place, _where(obstacle)) not in have
        ]
    if not missing:
        return grasps
    missing.sort(key=lambda entry: entry[2] is not None)  # what can't be done at all shows first
    say(f"Finding grasps for {', '.join(dict.fromkeys(goal.name for goal, *_ in missing))}.")
    with _cores(workers, check) as map_, progress_bar() as bar:
        for goal, origin, obstacle in bar.track(missing, description="kinds of start"):
            start = at_rest(scene) | {one.part.name: one for one in (origin, obstacle) if one}
            seeds = [  # what works on this handle for another goal is tried first
                one.finding.grasp
                for name, approaches in (*ready.items(), *grasps.items())
                if (goal_set.get(name) or built_in[name]).part == goal.part
                for one in approaches
            ]
            usual = next((a.finding for a in grasps[goal.name] if a.origin == origin.place), None)
            situation = Situation(scene, goal, (start,))
            finding = _find(situation, usual, list(dict.fromkeys(seeds)), map_)
            if usual is None and finding.success < FEWEST_SUCCESSES:
                raise GoalError(_cannot(goal, origin, finding))
            grasps[goal.name].append(Approach(origin.place, _where(obstacle), finding))
    return grasps


def _is_tuned(goal: Goal, built_in: GoalSet) -> bool:
    """Whether it is a built-in goal that comes with its grasp, which needs no trying out."""
    return bool(goal.grasp and built_in.get(goal.name) == goal and built_in[goal.name].grasp)


def _find(situation: Situation, usual: Finding | None, seeds: list[Grasp], map_: Map) -> Finding:
    """`usual` is what was found for the same origin with no obstacle, if this has one."""
    goal = situation.goal
    where = repr([goal.target, [place.place for place in situation.starts[0].values()]])
    rng = np.random.default_rng(zlib.crc32(where.encode()))
    if goal.grasp:
        return measure(situation, goal.grasp, rng, map_)
    if usual is None:
        return search(situation, seeds, _GENERATIONS, rng, map_)
    try:
        blocked = measure(situation, usual.grasp, rng, map_)
    except GoalError:  # the arm can't start beside this obstacle; its own goals will say so
        return usual
    if blocked.success >= usual.success - _BLOCKED:
        return blocked
    other = search(situation, seeds, _GENERATIONS_WHEN_BLOCKED, rng, map_)
    return other if other.success > blocked.success else blocked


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


def _where(obstacle: Goal | None) -> tuple[str, tuple[float, ...]] | None:
    return (obstacle.part.name, obstacle.place) if obstacle else None


def _cannot(goal: Goal, origin: Goal, best: Finding) -> str:
    start, target = np.array(origin.place), np.array(goal.place)
    places = start, target, start + best.travel * (target - start)
    at = [" ".join(f"{x:.2f}" for x in place) for place in places]
    why = f"it gets the part {best.travel:.0%} of the way, to {at[2]}; try a nearer target"
    if best.travel > 0.95 or best.success:
        why = "it gets there, but seldom holds the part still within the tolerance; try a wider one"
    elif best.travel < 0.05:
        why = (
            f"it gets the part {best.travel:.0%} of the way, so that may be out of the arm's "
            "reach, blocked or hard to hold; try it in another place"
        )
    grasp = "the best grasp found"
    if goal.grasp:
        grasp, why = "the given grasp", f"{why}, or another `grasp`, or none so that one is found"
    return (
        f"the goal {goal.name!r} can't be done: the teacher succeeds {best.success:.0%} of the "
        f"time at moving {goal.part.name} from {at[0]} to {at[1]}. With {grasp}, {why}"
    )


@contextlib.contextmanager
def _cores(workers: int | None, check: Callable[[], None]) -> Iterator[Map]:
    """Gives a `map` that runs in so many processes."""
    count = workers or joblib.cpu_count()
    with process_pool(count) if count > 1 else contextlib.nullcontext() as pool:

        def map_(function: Callable[..., Any], *arguments: Sequence[Any]) -> Iterable[Any]:
            check()
            if pool is None:
                return map(function, *arguments)
            chunk = 1 + len(arguments[0]) // (8 * count)
            return list(pool.map(function, *arguments, chunksize=chunk))

        yield map_


_TAKES = 5


def check_goals(
    goal_set: GoalSet, names: Sequence[str], say: Callable[[str], None]
) -> tuple[Grasps, dict[str, str]]:
    """The grasps that training these goals would find, and why any of the goals can't be done."""
    grasps: Grasps = {}
    faults = {}
    for name in names:
        try:
            grasps = find_grasps(goal_set, [name], grasps, say=say)
        except GoalError as error:
            faults[name] = str(error)
    return find_grasps(goal_set, list(grasps), grasps, say=say), faults


def summarise(approaches: Sequence[Approach]) -> list[dict[str, Any]]:
    """A goal's figures, for each kind of start."""
    return [
        {
            "from": one.origin,
            "obstacle": one.obstacle and {"part": one.obstacle[0], "at": one.obstacle[1]},
            "success": one.finding.success,
            "steps": one.finding.steps,
            "grasp": dataclasses.asdict(one.finding.grasp),
        }
        for one in approaches
    ]


def demonstrations(
    goal_set: GoalSet, goal: Goal, approaches: Sequence[Approach]
) -> Iterator[list[np.ndarray]]:
    """From each of the goal's origins, the observations of the first of a few tries to succeed."""
    grasps = {one.origin: one.finding.grasp for one in approaches if one.obstacle is None}
    for origin in origins(goal_set, goal):
        start = at_rest(goal_set.scene) | {goal.part.name: origin}
        situation = Situation(goal_set.scene, goal, (start,))
        for seed in range(_TAKES):
            seen: list[np.ndarray] = []
            if try_grasp(situation, grasps[origin.place], seed, seen.append).success:
                break
        yield seen
