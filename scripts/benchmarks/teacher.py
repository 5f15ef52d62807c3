"""The scripted teacher's success and steps, for each goal after each other."""

from typing import Any

import numpy as np

from meta_agent.config.values import resolve
from meta_agent.evaluation.protocol import evaluate
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.demonstrating import TeacherCollector
from meta_agent.teacher.scripted import Teacher
from wrappers import GOALS

CHAINS = 150


class _OneGoal(Teacher):
    def reset(self, goals: list[str], order: str = "given") -> None:
        goal = GOALS[goals[0]]
        assert goal.grasp
        self.begin(goal, goal.grasp)


def by_pair() -> dict[str, Any]:
    """As it demonstrates in training: noisy, in random chains of all seven, in the fast kitchen.

    Also its steps without noise, from the stock kitchen's reset pose, to set the learners' beside.
    """
    config, rng = resolve({"goals": list(GOALS)}), np.random.default_rng(0)
    teacher = TeacherCollector(config, GOALS)
    pairs = {
        previous: {goal: [0, 0] for goal in GOALS if goal != previous}
        for previous in ("reset", *GOALS)
    }
    for _ in range(CHAINS):
        start = EpisodeState(tuple(rng.permutation(list(GOALS)).tolist()))
        while start.goals:
            attempt = teacher.attempt(start, rng)
            tally = pairs[start.previous or "reset"][start.active]
            tally[1] += 1
            if attempt is None or not attempt.episode.success:
                break
            tally[0] += 1
            start = attempt.onward
    table = {
        f"teacher_after_{previous}": {goal: f"{won}/{tried}" for goal, (won, tried) in row.items()}
        for previous, row in pairs.items()
    }
    alone = {goal: evaluate(_OneGoal(GOALS.scene), [goal], episodes=10).steps for goal in GOALS}
    return table | {"teacher_steps": alone}
