"""The scripted teacher's demonstrations, as transitions for another library's replay buffer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from brigade_errors import WrapperError, checked
from meta_agent.envs.practice import PracticeEnv
from meta_agent.teacher.demonstrating import noisy_teacher
from meta_agent.teacher.scripted import Teacher
from sac.settings import Count, PositiveCount
from wrappers.goals import GoalError

_MOST_FAILURES = 50
"""The teacher gives up after so many episodes in a row in which it did no goal."""


class Transition(NamedTuple):
    """One step, as the environment gave it."""

    observation: Any
    action: np.ndarray
    reward: float
    next_observation: Any
    terminated: bool
    truncated: bool


def demonstrations(env: gym.Env, episodes: int = 20, *, seed: int = 0) -> list[Transition]:
    """The steps of so many scripted episodes in a `Goal` or `Chain` environment.

    The teacher plays through the environment's wrappers, so its transitions are like a learner's
    own. Failed episodes are left out. A chain that failed later is kept as far as its last goal
    that was done, where it counts as truncated.
    """
    episodes, seed = checked("episodes", PositiveCount, episodes), checked("seed", Count, seed)
    practice = getattr(env, "unwrapped", None)
    if not isinstance(practice, PracticeEnv):
        raise WrapperError(
            "demonstrations() needs one Brigade/Goal-v0 or Brigade/Chain-v0 as gym.make gives it"
        )
    teacher, rng = Teacher(practice.goal_set.scene), np.random.default_rng(seed)
    kept: list[Transition] = []
    for _ in range(episodes):
        tries = (list(_done_goals(env, practice, teacher, rng)) for _ in range(_MOST_FAILURES))
        if not (steps := next(filter(None, tries), None)):
            raise GoalError(
                f"the teacher did no goal in {_MOST_FAILURES} episodes in a row; they may be too "
                "short for it, or a wrapper may be changing its actions"
            )
        kept += [*steps[:-1], steps[-1]._replace(truncated=not steps[-1].terminated)]
    return kept


def _done_goals(
    env: gym.Env, practice: PracticeEnv, teacher: Teacher, rng: np.random.Generator
) -> Iterator[Transition]:
    """Plays an episode, and gives the steps of each goal as soon as that goal is done."""
    shown, _ = env.reset(seed=int(rng.integers(2**31)))
    noise, over = practice.config.teaching.teacher_noise, False
    while not over:
        goal, steps = practice.goal, []
        act = noisy_teacher(teacher, goal, practice.grasps, noise, rng)
        while not over and practice.goal is goal:
            action = act(practice.info()["observation"]).astype(np.float32)
            after, reward, terminated, truncated, _ = env.step(action)
            steps.append(Transition(shown, action, float(reward), after, terminated, truncated))
            shown, over = after, terminated or truncated
        if practice.succeeded or practice.goal is not goal:
            yield from steps
