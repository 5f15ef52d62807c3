"""The teacher's demonstrations: attempts under the rules of practice, with noisy actions."""

import dataclasses

import numpy as np

from meta_agent.config.settings import Config
from meta_agent.config.values import configure
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import Attempt, EpisodeState
from meta_agent.rollout.loop import Player
from meta_agent.teacher.grasps import Grasps, choose_grasp
from meta_agent.teacher.scripted import Teacher
from meta_agent.teacher.search import TEACHER_STEPS
from wrappers.goals import Goal, GoalSet


class TeacherCollector:
    """The teacher, in a simulator of its own, so that a lesson leaves an episode as it is."""

    def __init__(self, config: Config, goal_set: GoalSet, grasps: Grasps | None = None) -> None:
        self._teacher, self._noise = Teacher(goal_set.scene), config.teaching.teacher_noise
        prompt = configure({"delay": 0}, config)  # its gains would make a delayed arm swing
        self._collector, self._goal_set = Collector(prompt, goal_set), goal_set
        self._grasps = grasps or {}

    def attempt(self, start: EpisodeState, rng: np.random.Generator) -> Attempt | None:
        """As `Collector.attempt`."""
        goal = self._goal_set[start.active]
        player = noisy_teacher(self._teacher, goal, self._grasps, self._noise, rng)
        # The teacher is slower than a trained chain, so each of its goals gets a new step count.
        start = dataclasses.replace(start, steps=0)
        return self._collector.attempt(start, player, rng, TEACHER_STEPS)


def noisy_teacher(
    teacher: Teacher, goal: Goal, grasps: Grasps, noise: float, rng: np.random.Generator
) -> Player:
    """The teacher, for one attempt at this goal."""
    begun = False

    def act(observation: np.ndarray) -> np.ndarray:
        nonlocal begun
        if not begun:  # only the first observation tells which grasp fits
            teacher.begin(goal, choose_grasp(teacher.scene, goal, grasps, observation))
            begun = True
        return np.clip(rng.normal(teacher.act(observation), noise), -1.0, 1.0)

    return act
