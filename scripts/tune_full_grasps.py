"""Tunes the built-in goals' grasps for a run of all twenty, and replaces those that ship.

A goal gets one grasp for all its starts, because a controller learns one way more easily than
several. Only an obstacle that stops that one gets another. Each try has a random arrangement and
layout, and ends with the arm back at its home.
"""

import functools
import statistics

import joblib
import numpy as np
import tyro
from grasp_tuning import tune, write_shipped

from meta_agent.teacher.grasps import Approach, shipped_grasps
from meta_agent.teacher.search import Situation, measure, try_grasp
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import Goal, Grasp
from wrappers.goals.starts import at_rest, draw_start, origins
from wrappers.kitchen import built_in_goals, with_layouts

FULL = built_in_goals().only(built_in_goals().names("full"))
STARTS, TRIES, FINAL_TRIES = 120, 3, 24
SMALL_HANDLES = {"yaw": 0.12, "pitch": 0.12, "roll": 0.12, "side": 0.003, "back": 0.003}
SMALL_HANDLES |= {"height": 0.005, "short": 0.005}
"""A knob, the switch and the kettle's bar leave less room than a door's handle."""


def cost(situation: Situation, seeds: range, grasp: Grasp) -> float:
    return -statistics.fmean(try_grasp(situation, grasp, seed).score for seed in seeds)


def tuned(goal: Goal, rng: np.random.Generator) -> Grasp:
    """It starts from the best grasp that is known for the goal's handle."""
    starts = tuple(draw_start(FULL, FULL.values(), [goal], rng) for _ in range(STARTS))
    situation = Situation(with_layouts(FULL.scene), goal, starts)

    def costs(grasps: list[Grasp], tries: int = TRIES) -> list[float]:
        first = int(rng.integers(2**30))
        judge = joblib.delayed(functools.partial(cost, situation, range(first, first + tries)))
        return list(joblib.Parallel(-1)(map(judge, grasps)))

    def best(grasps: list[Grasp]) -> Grasp:
        return grasps[np.argmin(costs(grasps, FINAL_TRIES))]

    same_handle = [name for name in FULL if FULL[name].part.site == goal.part.site]
    known = (one.finding.grasp for name in same_handle for one in shipped_grasps()[name])
    centre = best(list(dict.fromkeys(known)))
    door = any(word in goal.part.name for word in ("cabinet", "microwave"))
    spreads = {} if door else SMALL_HANDLES
    if goal.part.is_free_body:  # only the middle of its bar is the same at every heading
        spreads = spreads | {"side": 0.0, "back": 0.0}
    return best([centre, tune(centre, costs, rng, spreads)])


def ship(chosen: dict[str, Grasp], rng: np.random.Generator) -> None:
    """Measures these grasps from each kind of start, and writes them beside the other goals'."""
    grasps = dict(shipped_grasps())
    for name, grasp in chosen.items():
        goal, grasps[name] = FULL[name], []
        for origin in origins(FULL, goal):
            start = at_rest(FULL.scene) | {goal.part.name: origin}
            situation = Situation(FULL.scene, goal, (start,))
            grasps[name].append(Approach(origin.place, None, measure(situation, grasp, rng, map)))
    write_shipped(find_grasps(FULL, list(FULL), grasps))


def main(goals: tuple[str, ...] = ("full",), /, seed: int = 0) -> None:
    """Tune the grasps of these built-in goals. Each takes about a minute on two cores."""
    rng = np.random.default_rng(seed)
    ship({name: tuned(FULL[name], rng) for name in FULL.names(goals)}, rng)


if __name__ == "__main__":
    tyro.cli(main)
