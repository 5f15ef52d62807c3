"""The search for a grasp: candidates are tried out in the fast physics, and the best breed."""

import functools
import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent.rollout.loop import play
from meta_agent.teacher.candidates import Candidates, misfit
from meta_agent.teacher.scripted import Teacher
from wrappers.goals import Goal, Grasp
from wrappers.goals.starts import Arrangement, arranged, moved
from wrappers.physics import new_simulator
from wrappers.scene import Kinematics, Part, Scene, State
from wrappers.simulators import Simulator

TEACHER_STEPS = 160
"""The steps that the teacher has for a goal."""
_NOISE = 0.1
_FIRST_PATIENCE, _PATIENCE = 75, 20
"""A try has stalled if the part has not moved after the first number of steps, or then comes no
closer for the second."""
_MOVED, _CLOSER = 0.2, 0.02
"""The shares of the way that count as having moved, and as having come closer."""
_DISTURBED = 1.5
"""Another part is disturbed once it is this many times its tolerance from its place."""
_FAR_AWAY = 10.0


@dataclass(frozen=True)
class Situation:
    """A goal, and where it starts. If it lets go, a free body starts turned."""

    scene: Scene
    goal: Goal
    starts: tuple[Arrangement, ...]
    """Each try has one of these."""
    absent: tuple[Part, ...] = ()
    """Free bodies that are taken away, to see whether they were in the way."""

    def cleared(self, state: State) -> State:
        """The state with the `absent` bodies far to one side."""
        qpos = state.qpos.copy()
        for number, body in enumerate(self.absent):
            qpos[body.joint.qpos[0]] += _FAR_AWAY + number
        return self.scene.posed(state, qpos)


@dataclass(frozen=True)
class Try:
    """How one try went."""

    success: bool
    steps: int
    travel: float
    """The share of the way that the part came."""

    @property
    def score(self) -> float:
        """Success counts most, and then pace. A failure gets some credit for its travel."""
        return 1.5 - 0.5 * self.steps / TEACHER_STEPS if self.success else 0.5 * self.travel


def try_grasp(
    situation: Situation, grasp: Grasp, seed: int, watch: Callable[[np.ndarray], None] | None = None
) -> Try:
    """Plays until the part is left in place, another is disturbed, or the teacher has stalled."""
    scene, goal, rng = situation.scene, situation.goal.held_by(grasp), np.random.default_rng(seed)
    teacher, simulator, kinematics = _tools(scene, scene.simulator)
    start = situation.starts[seed % len(situation.starts)]
    others = [other for other in start.values() if other.part not in (goal.part, *situation.absent)]
    reset = scene.state(simulator.reset(seed))
    state = situation.cleared(moved(scene, reset, start, rng, turn=_most_turn(goal)))
    simulator.set_state(state)
    teacher.begin(goal, grasp)
    whole_way = closest = float(goal.distance(state.observation))
    steps, patience, success = 0, _FIRST_PATIENCE, False

    def referee(observation: np.ndarray, _: bool) -> bool:
        nonlocal steps, patience, success, closest
        steps += 1
        if watch:
            watch(observation)
        if not all(other.reached(observation, _DISTURBED) for other in others):
            return True
        success = goal.has_left(observation, kinematics)
        if (distance := float(goal.distance(observation))) < closest - _CLOSER * whole_way:
            closest, has_moved = distance, distance <= (1 - _MOVED) * whole_way
            patience = _PATIENCE if has_moved else max(patience, _PATIENCE)
        if not goal.is_done(observation):
            patience -= 1
        return success or patience < 0 or steps == TEACHER_STEPS

    play(simulator, state.observation, lambda seen: rng.normal(teacher.act(seen), _NOISE), referee)
    return Try(success, steps, 1.0 if success else 1 - closest / whole_way)


def _most_turn(goal: Goal) -> float:
    """How far a free body may start turned, beyond any range that the scene gives it."""
    if not goal.clear:
        return 0.0
    if goal.square > goal.part.square:  # it is to be practised at any heading
        return math.pi
    return goal.square if goal.part.variation is None else 0.0


def measure_misfit(situation: Situation, grasp: Grasp) -> tuple[float, float]:
    """`candidates.misfit` in this situation."""
    scene = situation.scene
    start = situation.cleared(arranged(scene, scene.reset_state, situation.starts[0]))
    return misfit(_tools(scene, scene.simulator)[0], situation.goal, grasp, start.observation)


@functools.lru_cache(maxsize=1)
def _tools(scene: Scene, _simulator: bytes) -> tuple[Teacher, Simulator, Kinematics]:
    """Equal scenes may differ in their `simulator`, so that is part of the cache's key."""
    return Teacher(scene), new_simulator(scene, "fast"), Kinematics(scene)


Map = Callable[..., Iterable[Any]]
"""Works as the built-in `map` does, perhaps on several cores."""

GOOD_ENOUGH = 0.93
_DRAWN, _RACED, _GLANCED, _PARENTS, _CHILDREN = 400, 48, 16, 6, 24
_HOPELESS = 0.01
"""A race ends early if its leader's score is below this, since no grasp has moved the part."""
_TRIES = 16
"""A grasp's success is measured on so many tries, none of which helped to choose it."""


@dataclass(frozen=True)
class Finding:
    """A grasp, and how the teacher does with it."""

    grasp: Grasp
    success: float
    steps: float | None
    """The mean steps of a success."""
    travel: float
    """The furthest that the part came, as a share of the way."""


def measure(
    situation: Situation, grasp: Grasp, rng: np.random.Generator, map_: Map, enough: int = _TRIES
) -> Finding:
    """Tries a grasp from new starts. It stops if the first tries, `enough` of them, all succeed."""
    attempt, seeds = functools.partial(try_grasp, situation, grasp), _seeds(_TRIES, rng)
    tries = list(map_(attempt, seeds[:enough]))
    if not all(one.success for one in tries):
        tries += map_(attempt, seeds[enough:])
    steps = [one.steps for one in tries if one.success]
    mean = round(statistics.fmean(steps), 1) if steps else None
    return Finding(grasp, len(steps) / len(tries), mean, round(max(one.travel for one in tries), 2))


def search(
    situation: Situation,
    known: Sequence[Grasp],
    generations: int,
    rng: np.random.Generator,
    map_: Map,
) -> Finding:
    """The last of `improving`."""
    return list(improving(situation, known, generations, rng, map_))[-1]


def improving(
    situation: Situation,
    known: Sequence[Grasp],
    generations: int,
    rng: np.random.Generator,
    map_: Map,
) -> Iterator[Finding]:
    """The best grasp so far: of any that are `known`, and then after each generation.

    It stops at one that is good enough. A goal that gives its own grasp gets no other.
    """
    if situation.goal.grasp:
        yield measure(situation, situation.goal.grasp, rng, map_)
        return
    best, parents = None, list(known)
    if parents:
        parents = _race(situation, parents, rng, map_)
        yield (best := measure(situation, parents[0], rng, map_))
    candidates = Candidates(situation.scene, situation.goal)
    for generation in range(generations):
        if best and best.success >= GOOD_ENOUGH:
            return
        children = [candidates.breed(parents, rng) for _ in range(_CHILDREN if parents else 0)]
        field = parents[:2] + children
        if generation == 0 or (best and best.success < 0.5):
            field += _fitting(situation, candidates, _DRAWN, rng, map_)[:_RACED]
        parents = _race(situation, field, rng, map_)
        new = measure(situation, parents[0], rng, map_)
        yield (best := max(best or new, new, key=lambda one: (one.success, one.travel)))


def glance(
    situation: Situation, known: Sequence[Grasp], rng: np.random.Generator, map_: Map
) -> tuple[Try, list[Grasp]]:
    """A try each of some `known` grasps and some new ones: the best try, and the best grasps."""
    field = [situation.goal.grasp] * 2 if situation.goal.grasp else list(known[:_PARENTS])
    if not situation.goal.grasp:
        candidates = Candidates(situation.scene, situation.goal)
        field += _fitting(situation, candidates, _DRAWN // 2, rng, map_)[:_GLANCED]
    tries = map_(functools.partial(try_grasp, situation), field, _seeds(len(field), rng))
    ranked = sorted(zip(tries, field, strict=True), key=lambda pair: -pair[0].score)
    return ranked[0][0], [grasp for _, grasp in ranked[:_PARENTS]]


def _fitting(
    situation: Situation, candidates: Candidates, count: int, rng: np.random.Generator, map_: Map
) -> list[Grasp]:
    """So many new grasps, those first that fit best by kinematics alone."""
    drawn = [candidates.draw(rng) for _ in range(count)]
    misfits, efforts = np.array(list(map_(functools.partial(measure_misfit, situation), drawn))).T
    # Among those that fit at all, a closer fit is no better, and a shorter way is.
    order = np.argsort(np.maximum(misfits, 0.005) + 0.002 * efforts, kind="stable")
    return [drawn[place] for place in order]


def _race(
    situation: Situation, field: Sequence[Grasp], rng: np.random.Generator, map_: Map
) -> list[Grasp]:
    """Drops the worse half after each round of starts. Returns the best few, the winner first."""
    scores: dict[Grasp, list[float]] = {grasp: [] for grasp in field}
    left, dropped = list(scores), list[Grasp]()
    while len(left) > 1 and not (dropped and max(scores[left[0]]) < _HOPELESS):
        entries = list(itertools.product(left, _seeds(max(1, 12 // len(left)), rng)))
        tries = map_(functools.partial(try_grasp, situation), *zip(*entries, strict=True))
        for (grasp, _), one in zip(entries, tries, strict=True):
            scores[grasp].append(one.score)
        left.sort(key=lambda grasp: -statistics.fmean(scores[grasp]))
        left, dropped = left[: len(left) // 2], left[len(left) // 2 :] + dropped
    return (left + dropped)[:_PARENTS]


def _seeds(count: int, rng: np.random.Generator) -> list[int]:
    return list(rng.integers(2**31, size=count).tolist())
