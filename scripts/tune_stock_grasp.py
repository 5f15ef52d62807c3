"""Tunes a stock goal's grasp for pace in a chain, and prints it for its row in stock_goals.toml.

A grasp is judged from the states that the other goals leave, and by the goal after it too, since a
quick way in may be a slow way out. The search is the cross-entropy method, from today's grasp. One
far from that may suit the teacher and still be slow to learn, because the arm has further to go.
"""

import dataclasses

import joblib
import numpy as np
import tyro
from grasp_tuning import tune

from meta_agent.config.values import resolve
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.demonstrating import TeacherCollector
from wrappers import GOALS
from wrappers.goals import Goal, Grasp

CHAINS, TRIES, FINAL_TRIES = 60, 5, 40
FAILURE_STEPS = 150
SPREADS = {"slack": 0.004, "side": 0.01}
"""A stock goal is loose enough to be done with the gripper well out of line."""


def teacher_with(goal: Goal) -> TeacherCollector:
    """The teacher of all seven goals, which holds this one by its own `grasp`."""
    return TeacherCollector(resolve({"goals": list(GOALS)}), GOALS.replacing([goal]))


def hand_overs(goal: Goal, rng: np.random.Generator) -> list[EpisodeState]:
    """The goal's starts in some random chains."""
    teacher, starts = teacher_with(goal), []
    for _ in range(CHAINS):
        start = EpisodeState(tuple(rng.permutation(list(GOALS)).tolist()))
        while start.goals and (attempt := teacher.attempt(start, rng)):
            if start.active == goal.name:
                starts.append(attempt.start)
                break
            start = attempt.onward
    return starts


def cost(goal: Goal, starts: list[EpisodeState], seed: int) -> float:
    """The mean steps from these starts for the goal and the next. Failing the first is worse."""
    teacher, rng, total = teacher_with(goal), np.random.default_rng(seed), 0
    for start in starts:
        for turn in range(min(2, len(start.goals))):
            attempt = teacher.attempt(start, rng)
            if attempt is None or not attempt.episode.success:
                total += FAILURE_STEPS * (2 - turn)
                break
            total, start = total + len(attempt.episode), attempt.onward
    return total / len(starts)


def main(name: str, /, seed: int = 0) -> None:
    """Tune the grasp of this stock goal. It takes a minute or two on two cores."""
    goal, rng = GOALS.find(name), np.random.default_rng(seed)
    today, starts = goal.grasp, hand_overs(goal, rng)
    assert today

    def costs(grasps: list[Grasp], tries: int = TRIES) -> list[float]:
        same = [starts[i] for i in rng.choice(len(starts), tries)], int(rng.integers(2**31))
        goals = [dataclasses.replace(goal, grasp=grasp) for grasp in grasps]
        return list(joblib.Parallel(-1)(joblib.delayed(cost)(one, *same) for one in goals))

    # The gain stays, since a stock goal's part need not slow down near its target.
    centre = dataclasses.replace(tune(today, costs, rng, SPREADS), gain=today.gain)
    before, after = costs([today, centre], FINAL_TRIES)
    print(f"# It costs {after:.0f} steps, and today's grasp {before:.0f}.")
    numbers = ", ".join(f"{key} = {value}" for key, value in dataclasses.asdict(centre).items())
    print(f"grasp = {{ {numbers} }}")


if __name__ == "__main__":
    tyro.cli(main)
