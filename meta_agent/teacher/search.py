"""The search for a grasp: candidates are tried out in the fast physics, and the best breed."""

import functools
import itertools
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent.rollout.loop import play
from meta_agent.teacher.candidates import Candidates, misfit
from meta_agent.teacher.scripted import Teacher
from wrappers.goals import Goal, Grasp
from wrappers.goals.starts import Arrangement, arranged, moved
from wrappers.scene import Kinematics, Scene
from wrappers.simulators import MujocoSimulator

TEACHER_STEPS = 130
"""The steps that the teacher has for a goal."""
_NOISE = 0.1
_FIRST_PATIENCE, _PATIENCE = 75, 20
"""A try has stalled if the part has not moved after the first number of steps, or then comes no
closer for the second."""
_MOVED, _CLOSER = 0.2, 0.02
"""The shares of the way that count as having moved, and as having come closer."""
_DISTURBED = 1.5
"""Another part is disturbed once it is this many times its tolerance from its place."""


@dataclass(frozen=True)
class Situation:
    """A goal, and where it starts. If it lets go, a free body starts turned."""

    scene: Scene
    goal: Goal
    starts: tuple[Arrangement, ...]
    """Each try has one of these."""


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
    teacher, simulator, kinematics = _tools(scene)
    start = situation.starts[seed % len(situation.starts)]
    others = [other for name, other in start.items() if name != goal.part.name]
    reset = scene.state(simulator.reset(seed))
    state = moved(scene, reset, start, rng, turn=goal.square if goal.clear else 0)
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


def measure_misfit(situation: Situation, grasp: Grasp) -> tuple[float, float]:
    """`candidates.misfit` in this situation."""
    scene = situation.scene
    start = arranged(scene, scene.reset_state, situation.starts[0])
    return misfit(_tools(scene)[0], situation.goal, grasp, start.observation)


@functools.lru_cache(maxsize=1)
def _tools(scene: Scene) -> tuple[Teacher, MujocoSimulator, Kinematics]:
    return Teacher(scene), MujocoSimulator(scene, fast=True), Kinematics(scene)


Map = Callable[..., Iterable[Any]]
"""Works as the built-in `map` does, perhaps on several cores."""

GOOD_ENOUGH = 0.93
_DRAWN, _RACED, _PARENTS, _CHILDREN = 400, 48, 6, 24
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


def measure(situation: Situation, grasp: Grasp, rng: np.random.Generator, map_: Map) -> Finding:
    """Tries a grasp from new starts."""
    tries = list(map_(functools.partial(try_grasp, situation, grasp), _seeds(_TRIES, rng)))
    steps = [one.steps for one in tries if one.success]
    mean = round(statistics.fmean(steps), 1) if steps else None
    return Finding(grasp, len(steps) / _TRIES, mean, round(max(one.travel for one in tries), 2))


def search(
    situation: Situation,
    known: Sequence[Grasp],
    generations: int,
    rng: np.random.Generator,
    map_: Map,
) -> Finding:
    """The best grasp found. It stops at one that is good enough, which may be one of `known`."""
    findings, parents = [], list(known)
    if parents:
        parents = _race(situation, parents, rng, map_)
        findings.append(measure(situation, parents[0], rng, map_))
    candidates = Candidates(situation.scene, situation.goal.part)
    for generation in range(generations):
        best = max((found.success for found in findings), default=0.0)
        if best >= GOOD_ENOUGH:
            break
        field = parents[:2] + [
            candidates.breed(parents, rng) for _ in range(_CHILDREN if parents else 0)
        ]
        if generation == 0 or best < 0.5:
            drawn = [candidates.draw(rng) for _ in range(_DRAWN)]
            fits = map_(functools.partial(measure_misfit, situation), drawn)
            misfits, efforts = np.array(list(fits)).T
            # Among those that fit at all, a closer fit is no better, and a shorter way is.
            order = np.argsort(np.maximum(misfits, 0.005) + 0.002 * efforts, kind="stable")
            field += [drawn[place] for place in order[:_RACED]]
        parents = _race(situation, field, rng, map_)
        findings.append(measure(situation, parents[0], rng, map_))
    return max(findings, key=lambda found: (found.success, found.travel))


def _race(
    situation: Situation, field: Sequence[Grasp], rng: np.random.Generator, map_: Map
) -> list[Grasp]:
    """Drops the worse half after each round of starts. Returns the best few, the winner first."""
    scores: dict[Grasp, list[float]] = {grasp: [] for grasp in field}
    left, dropped = list(scores), list[Grasp]()
    while len(left) > 1:
        entries = list(itertools.product(left, _seeds(max(1, 12 // len(left)), rng)))
        tries = map_(functools.partial(try_grasp, situation), *zip(*entries, strict=True))
        for (grasp, _), one in zip(entries, tries, strict=True):
            scores[grasp].append(one.score)
        left.sort(key=lambda grasp: -statistics.fmean(scores[grasp]))
        left, dropped = left[: len(left) // 2], left[len(left) // 2 :] + dropped
    return (left + dropped)[:_PARENTS]


def _seeds(count: int, rng: np.random.Generator) -> list[int]:
    return list(rng.integers(2**31, size=count).tolist())
