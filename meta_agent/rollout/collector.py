"""Playing the kitchen: one attempt at one goal at a time, by a controller or by the teacher."""

import copy
import dataclasses
import functools
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from buffers import Episode, Outcome
from meta_agent.config.settings import Config
from meta_agent.evaluation.protocol import VALIDATION_SEED
from meta_agent.teacher.scripted import Teacher
from meta_agent.training.jobs import Attempt, EpisodeState
from wrappers import make_env
from wrappers.goals import ACTION_SIZE, GOALS, reached_goals
from wrappers.states import KitchenState, diverged

Player = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Chooses an action from the active goal's features, and the observation that they came from."""

KNOCKED = 0.15
"""A loose object that has moved this far, position and quaternion together, was knocked away."""
_SHOVE_STEPS = 3
_TEACHER_STEPS = 100


class Collector:
    """Plays in one environment, a `FrankaObservationWrapper` or a wrapper around one."""

    def __init__(self, env: gym.Env, config: Config) -> None:
        self._env, self._config = env, config
        self._set_goal = env.get_wrapper_attr("set_goal")
        self._save = env.get_wrapper_attr("save_state")
        self._restore = env.get_wrapper_attr("restore_state")
        self.trail: list[KitchenState] = []
        """The states that the last attempt passed through."""

    def attempt(
        self,
        ticket: EpisodeState,
        player: Player,
        rng: np.random.Generator,
        limit: int,
        shove: float = 0,
    ) -> Attempt | None:
        """Plays the active goal until it is done, spoiled or out of time.

        With the chance `shove`, a few actions are random. None means that the simulation blew up.
        """
        state = self._take_up(ticket, rng)
        start = dataclasses.replace(ticket, state=state)
        chain = copy.deepcopy(ticket.chain)
        goal, features = chain.active, self._set_goal(chain.active)
        done = reached_goals(state.observation) - {goal}
        shove_at = int(rng.integers(1, 30)) if rng.random() < shove else limit
        self.trail = [state]
        actions: list[np.ndarray] = []
        outcome, truncated = Outcome.TIMEOUT, False
        while outcome == Outcome.TIMEOUT and len(actions) < limit and not truncated:
            choose = functools.partial(player, features, self.trail[-1].observation)
            action = chain.act(choose).astype(np.float64)
            if 0 <= len(actions) - shove_at < _SHOVE_STEPS:
                action = rng.uniform(-1.0, 1.0, ACTION_SIZE)
            features, _, _, truncated, info = self._env.step(action)
            observation = info["observation"]
            if not np.isfinite(observation).all():
                return None
            actions.append(action)
            self.trail.append(self._save())
            if self._config.chains.tidy and _is_spoiled(goal, done, state.observation, observation):
                outcome = Outcome.FAILURE
            elif chain.is_finished(observation):
                outcome = Outcome.SUCCESS
        if diverged(self._env):
            return None

        success, steps = outcome == Outcome.SUCCESS, ticket.steps + len(actions)
        undone = sorted((done - reached_goals(observation)) & set(self._config.goals))
        if truncated or steps >= self._config.kitchen.max_steps:
            chain.hand_over([])
        elif success:
            chain.hand_over(chain.goals[1:])
        elif outcome == Outcome.FAILURE and undone and not ticket.repairing:
            chain.hand_over([undone[0], goal])  # what a policy would do; it takes practice too
        else:
            chain.hand_over([])
        reached = min(ticket.sampled, max(0, ticket.reached + success - len(undone)))
        onward = EpisodeState(chain, ticket.sampled, self.trail[-1], goal, steps, reached)
        onward.repairing = ticket.repairing or not success
        if self._config.chains.reset_between_goals:
            onward.state, onward.previous, chain.carrying = None, None, False
        observations = np.array([moment.observation for moment in self.trail])
        return Attempt(Episode(goal, observations, np.array(actions), outcome), start, onward)

    def _take_up(self, ticket: EpisodeState, rng: np.random.Generator) -> KitchenState:
        """Brings the kitchen to where the ticket stands, unless it is there already."""
        if self.trail and ticket.state is self.trail[-1]:
            return self.trail[-1]
        self._env.reset(seed=int(rng.integers(VALIDATION_SEED)))
        state: KitchenState = ticket.state or self._save()
        if ticket.state is None:
            if not self._config.chains.disturb or rng.random() < 0.25:
                return state
            state = state.moved(rng, arm=0.12, loose=0.025)
        self._restore(state)
        return state


class TeacherCollector:
    """The teacher, in a kitchen of its own, so that a lesson leaves a practice episode as it is."""

    def __init__(self, config: Config) -> None:
        self._teacher, self._noise = Teacher(config.kitchen.gravity), config.teaching.teacher_noise
        self._collector = Collector(practice_env(config), config)

    def attempt(self, ticket: EpisodeState, rng: np.random.Generator) -> Attempt | None:
        self._teacher.begin(GOALS[ticket.chain.active])

        def player(_: np.ndarray, observation: np.ndarray) -> np.ndarray:
            noise = rng.normal(0.0, self._noise, ACTION_SIZE)
            return np.clip(self._teacher.act(observation) + noise, -1.0, 1.0)

        # The teacher is slower than a trained chain, so the episode's step limit is not held to.
        ticket = dataclasses.replace(ticket, steps=0)
        return self._collector.attempt(ticket, player, rng, _TEACHER_STEPS)


def practice_env(config: Config) -> gym.Env:
    """The kitchen that the settings describe."""
    settings = config.kitchen
    return make_env(
        config.goals[0],
        observation=settings.observation,
        physics=settings.physics,
        gravity=settings.gravity,
        max_steps=2**31,  # the ticket counts an episode's steps
    )


def _is_spoiled(goal: str, done: set[str], start: np.ndarray, observation: np.ndarray) -> bool:
    """Whether another goal has been undone or completed, or a loose object knocked away."""
    return reached_goals(observation) - {goal} != done or any(
        np.linalg.norm(observation[other.observed] - start[other.observed]) > KNOCKED
        for other in GOALS.values()
        if other.loose and other.name != goal
    )
