"""The search for a grasp: candidates race in simulation, and the best of them breed."""

import functools
import itertools
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent.teacher.candidates import Bar, breed, draw
from meta_agent.teacher.trials import Situation, Try, measure_misfit, try_grasp
from wrappers.goals import Grasp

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
    bar = Bar.of(situation.scene, situation.goal)
    for generation in range(generations):
        best = max((found.success for found in findings), default=0.0)
        if best >= GOOD_ENOUGH:
            break
        field = parents[:2] + [breed(parents, rng) for _ in range(_CHILDREN if parents else 0)]
        if generation == 0 or best < 0.5:
            drawn = [draw(bar, rng) for _ in range(_DRAWN)]
            misfits = np.array(list(map_(functools.partial(measure_misfit, situation), drawn)))
            # Among those that fit at all, a closer fit is no better, so their order stays random.
            order = np.argsort(np.maximum(misfits, 0.008), kind="stable")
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
        tries: Iterable[Try] = map_(
            functools.partial(try_grasp, situation), *zip(*entries, strict=True)
        )
        for (grasp, _), one in zip(entries, tries, strict=True):
            scores[grasp].append(one.score)
        left.sort(key=lambda grasp: -statistics.fmean(scores[grasp]))
        left, dropped = left[: len(left) // 2], left[len(left) // 2 :] + dropped
    return (left + dropped)[:_PARENTS]


def _seeds(count: int, rng: np.random.Generator) -> list[int]:
    return list(rng.integers(2**31, size=count).tolist())
