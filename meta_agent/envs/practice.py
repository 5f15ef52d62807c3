"""Practice one step at a time, for a learner that drives the episode itself."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from brigade_errors import InputError
from buffers import Outcome
from meta_agent.config.values import configure, default_config
from meta_agent.evaluation.protocol import VALIDATION_SEED
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.starts import first_state
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.grasps import Grasps
from meta_agent.teacher.survey import find_grasps
from wrappers import make_env
from wrappers.goal_files import known_goals
from wrappers.goals import Goal, as_list
from wrappers.observation import checked_action
from wrappers.reward import Reward
from wrappers.states import capture, diverged


class Practice:
    """A kitchen under the rules by which a run of these goals practises, with these settings.

    Those that are None keep their defaults. An episode ends at its first mishap.
    """

    def __init__(
        self, goals: Iterable[str | Goal], goal_file: str | Path | None, **settings: Any
    ) -> None:
        goals = as_list(goals)
        known = known_goals(goal_file).including(goals)
        names = known.names(goals, repeats=True)
        self.goal_set = known.needed_for(names)
        self.goals = [known[name] for name in names]
        """As they were given, with any repeats."""
        usual = default_config(known.names(names), known.any_precise(names))
        given = {name: value for name, value in settings.items() if value is not None}
        self.config = configure(given, usual)
        self._kitchen = make_env(
            self.goals[0],
            observation=self.config.kitchen.observation,
            physics=self.config.kitchen.physics,
            max_steps=2**31,  # `Termination` counts an episode's steps
        )
        self.features, self.action_space = self._kitchen.features, self._kitchen.action_space
        self.observation: np.ndarray | None = None
        self._ending: Termination | None = None

    @functools.cached_property
    def grasps(self) -> Grasps:
        """The teacher's. They are searched for in this process, which may itself be a worker."""
        return find_grasps(self.goal_set, self.config.goals, {}, workers=1)

    @property
    def goal(self) -> Goal:
        """The active goal."""
        assert self._ending
        return self._ending.goal

    @property
    def over(self) -> bool:
        return self._ending is None or self._ending.over

    @property
    def succeeded(self) -> bool:
        """Whether the last goal of the chain is done."""
        ending = self._ending
        return bool(ending and ending.outcome == Outcome.SUCCESS and len(ending.chain.goals) == 1)

    def info(self) -> dict[str, Any]:
        assert self.observation is not None
        seen = self.observation.copy()
        return {"observation": seen, "goal": self.goal.name, "is_success": self.succeeded}

    def begin(self, episode: EpisodeState, rng: np.random.Generator) -> None:
        """Takes up an episode. If it stands at a hand-over, the carried action is played."""
        _, info = self._kitchen.reset(seed=int(rng.integers(VALIDATION_SEED)))
        reset = capture(self._kitchen, info["observation"])
        state = episode.kitchen or first_state(self.config, self.goal_set, episode, reset, rng)
        self._kitchen.restore_state(state)
        self.observation = state.observation
        self._attempt(episode)

    def step(self, action: np.ndarray) -> tuple[float, bool, bool]:
        """The reward, and whether the episode has terminated or been truncated.

        If the action completes a goal and another follows, it is carried over for one more step.
        """
        if self._ending is None or self.over:
            raise gym.error.ResetNeeded("call reset() before the first step of each episode")
        action = checked_action(action).astype(np.float64)
        if not np.isfinite(action).all():
            raise InputError(f"the action is not finite: {action}")
        reward = self._play(self._ending, action)
        while self._ending.outcome == Outcome.SUCCESS:
            if not (onward := self._ending.onward(None)).chain.goals:
                break
            reward += self._attempt(onward)
        terminated = self.succeeded or self._ending.outcome == Outcome.FAILURE
        return reward, terminated, self.over and not terminated

    def _attempt(self, episode: EpisodeState) -> float:
        """Starts on the episode's active goal. Returns the reward of the carried action, if any."""
        assert self.observation is not None
        config, chain = self.config, episode.chain
        limit = min(config.chains.goal_steps, config.kitchen.max_steps - episode.steps)
        self._ending = Termination(config, self.goal_set, episode, self.observation, limit)
        if not chain.carrying or chain.last_action is None:
            return 0.0
        return self._play(self._ending, chain.last_action)

    def _play(self, ending: Termination, action: np.ndarray) -> float:
        seen = self._kitchen.step(ending.chain.act(lambda: action))[4]["observation"]
        self.observation = seen
        ending.observe(seen, truncated=diverged(self._kitchen))
        return Reward(self.config.chains.failure_penalty).of_step(
            success=ending.outcome == Outcome.SUCCESS, failure=ending.outcome == Outcome.FAILURE
        )
