"""The practice step: a controller, or the teacher, plays one attempt at one goal."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable

import numpy as np

from buffers import Episode
from meta_agent.config.settings import Config
from meta_agent.evaluation.protocol import VALIDATION_SEED
from meta_agent.rollout.episodes import Attempt, EpisodeState
from meta_agent.rollout.starts import first_state
from meta_agent.rollout.termination import Termination, needs_straight_push
from meta_agent.rollout.user_env import UserEnv
from meta_agent.teacher.grasps import Grasps, choose_grasp, straight_grasp
from meta_agent.teacher.scripted import Teacher
from meta_agent.teacher.trials import TEACHER_STEPS
from wrappers import make_env
from wrappers.goals import Goal, GoalSet
from wrappers.scene import ACTION_SIZE
from wrappers.states import KitchenState, capture, diverged

Player = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Chooses an action from the active goal's features, and the observation that they came from."""

_SHOVE_STEPS = 3
_STOCK_TEACHER_STEPS = 100


class Collector:
    """Plays in the user's environment if there is one, else in the kitchen of the settings."""

    def __init__(self, config: Config, goal_set: GoalSet, env: UserEnv | None = None) -> None:
        self._config, self._goal_set, settings = config, goal_set, config.kitchen
        self._user_env = env
        self._wrapper = (
            env.wrapper
            if env
            else make_env(
                goal_set[config.goals[0]],
                observation=settings.observation,
                physics=settings.physics,
                gravity=settings.gravity,
                max_steps=2**31,  # `Termination` counts an episode's steps
            )
        )
        self._env = env or self._wrapper
        self.trail: list[KitchenState] = []
        """The states that the last attempt passed through."""

    def attempt(
        self,
        start: EpisodeState,
        player: Player,
        rng: np.random.Generator,
        limit: int,
        shove: float = 0.0,
        deadline: float = math.inf,
    ) -> Attempt | None:
        """Plays the active goal until it is done, there is a mishap, or `limit` steps are taken.

        With the chance `shove`, a few actions in a row are random. `deadline` is a value of
        `time.monotonic()` that ends the attempt. The result is None if the simulation blew up.
        """
        kitchen = self._take_up(start, rng)
        start = dataclasses.replace(start, kitchen=kitchen)
        ending = Termination(self._config, self._goal_set, start, kitchen.observation, limit)
        if self._user_env:
            self._user_env.judge = ending.preview
        features, observation = self._wrapper.set_goal(ending.goal), kitchen.observation
        assert features is not None
        shove_at = int(rng.integers(1, 30)) if rng.random() < shove else limit
        self.trail, actions = [kitchen], []

        while not ending.over:
            action = ending.chain.act(functools.partial(player, features, observation))
            if 0 <= ending.steps - shove_at < _SHOVE_STEPS:
                action = rng.uniform(-1.0, 1.0, ACTION_SIZE)
            actions.append(action)
            features, _, _, truncated, info = self._env.step(action.astype(np.float64))
            observation = info["observation"]
            if not np.isfinite(observation).all():
                return None
            self.trail.append(capture(self._env, observation))
            ending.observe(observation, truncated or time.monotonic() > deadline)

        if diverged(self._env):
            return None
        observations = np.array([moment.observation for moment in self.trail])
        episode = Episode(ending.goal.name, observations, np.array(actions), ending.outcome)
        return Attempt(episode, start, ending.onward(self.trail[-1]))

    def _take_up(self, start: EpisodeState, rng: np.random.Generator) -> KitchenState:
        """Brings the kitchen to where the episode stands, unless it is there already."""
        if self.trail and start.kitchen is self.trail[-1]:
            return self.trail[-1]
        under_way = self._user_env and self.trail and start.steps
        if under_way and start.kitchen and start.kitchen.is_of(self.trail[-1]):
            # Only a knob has been turned, and the user's wrappers must see the episode go on.
            self._wrapper.restore_state(start.kitchen)
            return start.kitchen
        _, info = self._env.reset(seed=int(rng.integers(VALIDATION_SEED)))
        reset = capture(self._env, info["observation"])
        kitchen = start.kitchen or first_state(self._config, self._goal_set, start, reset, rng)
        if kitchen is not reset:
            self._wrapper.restore_state(kitchen)
        return kitchen


class TeacherCollector:
    """The teacher, in a kitchen of its own, so that a lesson leaves a practice episode as it is."""

    def __init__(self, config: Config, goal_set: GoalSet, grasps: Grasps | None = None) -> None:
        self._grasps = grasps or {}
        self._teacher, self._noise = Teacher(config.kitchen.gravity), config.teaching.teacher_noise
        self._collector, self._goal_set = Collector(config, goal_set), goal_set
        self._config = config

    def attempt(self, start: EpisodeState, rng: np.random.Generator) -> Attempt | None:
        """As `Collector.attempt`, with the teacher's noisy actions."""
        goal = self._goal_set[start.chain.active]
        if needs_straight_push(self._config, goal) and not goal.grasp:
            goal = dataclasses.replace(goal, grasp=straight_grasp())
        let_go = self._config.chains.let_go
        act = noisy_teacher(self._teacher, goal, self._grasps, self._noise, rng, let_go=let_go)
        # The teacher is slower than a trained chain, so each of its goals gets a new step count.
        start = dataclasses.replace(start, steps=0)
        limit = demonstration_steps(goal)
        return self._collector.attempt(start, lambda _, observation: act(observation), rng, limit)


def demonstration_steps(goal: Goal) -> int:
    """The most steps that a demonstration of this goal may take."""
    return TEACHER_STEPS if goal.precise else _STOCK_TEACHER_STEPS


def noisy_teacher(
    teacher: Teacher,
    goal: Goal,
    grasps: Grasps,
    noise: float,
    rng: np.random.Generator,
    *,
    let_go: bool = False,
) -> Callable[[np.ndarray], np.ndarray]:
    """The teacher as a function from observation to action, for one attempt at this goal."""
    begun = False

    def act(observation: np.ndarray) -> np.ndarray:
        nonlocal begun
        if not begun:  # only the first observation tells which grasp fits
            teacher.begin(
                goal, choose_grasp(goal, grasps, observation), let_go=let_go and goal.precise
            )
            begun = True
        return np.clip(teacher.act(observation) + rng.normal(0.0, noise, ACTION_SIZE), -1.0, 1.0)

    return act
