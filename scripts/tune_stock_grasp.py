"""Tunes a stock goal's grasp for pace in a chain, and prints it for stock_grasps.toml.

A grasp is judged from the states that the other goals leave, and by the goal after it too, since a
quick way in may be a slow way out. The search is the cross-entropy method, from today's grasp. One
far from that may suit the teacher and still be slow to learn, because the arm has further to go.
"""

import dataclasses

import joblib
import numpy as np
import tyro

from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.collector import TeacherCollector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.grasps import stock_grasp
from wrappers.goals import GOALS, Goal
from wrappers.grasp import Grasp

SPREADS = {
    **{"yaw": 0.2, "pitch": 0.2, "roll": 0.25, "follow": 0.12, "speed": 0.12, "grip": 0.12},
    **{"side": 0.005, "back": 0.005, "height": 0.02, "short": 0.008, "width": 0.008},
    "stand_off": 0.02,
}
"""How far the first generation strays. The lead varies by `LEAD_SPREAD` of itself."""
LEAD_SPREAD = 0.25
BOUNDS = {"follow": (0, 1), "speed": (0.5, 1.3), "stand_off": (0.03, 0.15), "grip": (0.2, 1)}
CHAINS, GENERATIONS, POPULATION, ELITE, TRIES, FINAL_TRIES = 60, 9, 28, 7, 5, 40
FAILURE_STEPS = 150


def teacher_with(goal: Goal) -> TeacherCollector:
    """The teacher of all seven goals, which holds this one by its own `grasp`."""
    goal_set = GOALS.including([goal])
    return TeacherCollector(configure({"goals": list(GOALS)}), goal_set)


def hand_overs(goal: Goal, rng: np.random.Generator) -> list[EpisodeState]:
    """The goal's starts in some random chains."""
    teacher, starts = teacher_with(goal), []
    for _ in range(CHAINS):
        start = EpisodeState(Chain(rng.permutation(list(GOALS)).tolist()))
        while start.chain.goals and (attempt := teacher.attempt(start, rng)):
            if start.chain.active == goal.name:
                starts.append(attempt.start)
                break
            start = attempt.onward
    return starts


def cost(goal: Goal, starts: list[EpisodeState], seed: int) -> float:
    """The mean steps from these starts for the goal and the next. Failing the first is worse."""
    teacher, rng, total = teacher_with(goal), np.random.default_rng(seed), 0
    for start in starts:
        for turn in range(min(2, len(start.chain.goals))):
            attempt = teacher.attempt(start, rng)
            if attempt is None or not attempt.episode.success:
                total += FAILURE_STEPS * (2 - turn)
                break
            total, start = total + len(attempt.episode), attempt.onward
    return total / len(starts)


def varied(grasp: Grasp, size: float, rng: np.random.Generator) -> Grasp:
    numbers = grasp.to_table()
    for key, spread in SPREADS.items():
        value = numbers[key] + rng.normal(0.0, size * spread)
        numbers[key] = float(np.clip(value, *BOUNDS.get(key, (-np.inf, np.inf))))
    numbers["lead"] *= np.exp(rng.normal(0.0, size * LEAD_SPREAD))
    return Grasp(**numbers)


def main(name: str, /, seed: int = 0) -> None:
    """Tune the grasp of this stock goal. It takes a minute or two on two cores."""
    goal, rng = GOALS.find(name), np.random.default_rng(seed)
    starts = hand_overs(goal, rng)

    def costs(grasps: list[Grasp], tries: int) -> list[float]:
        same = [starts[i] for i in rng.choice(len(starts), tries)], int(rng.integers(2**31))
        goals = [dataclasses.replace(goal, grasp=grasp) for grasp in grasps]
        return list(joblib.Parallel(-1)(joblib.delayed(cost)(one, *same) for one in goals))

    centre = stock_grasp(goal)
    for generation in range(GENERATIONS):
        field = [varied(centre, 0.9**generation, rng) for _ in range(POPULATION)]
        elite = [dataclasses.astuple(field[i]) for i in np.argsort(costs(field, TRIES))[:ELITE]]
        centre = Grasp(*np.mean(elite, axis=0).round(3).tolist())
    before, after = costs([stock_grasp(goal), centre], FINAL_TRIES)
    print(f"[{goal.handle}]  # it costs {after:.0f} steps, and today's grasp {before:.0f}")
    print("\n".join(f"{key} = {value}" for key, value in centre.to_table().items()))


if __name__ == "__main__":
    tyro.cli(main)
