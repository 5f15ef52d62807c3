"""`Brigade/Chain-v0`: several goals in a row, for one goal-conditioned learner."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from brigade_errors import checked
from meta_agent.envs.practice import Practice
from meta_agent.evaluation.protocol import choose_test
from meta_agent.rollout.episodes import EpisodeState
from wrappers.goals import Goal, GoalError
from wrappers.observation import Step
from wrappers.rendering.screen import METADATA, Screen, Size, feature_space


class ChainEnv(gym.Env):
    """Each goal pays 1 and hands over to the next, as in Brigade's practice.

    An observation is the active goal's features, and then a one-hot vector that names that goal.
    With cameras it is as in `make_env`, and only `info["goal"]` names the active goal.

    Args:
        goals: Stock, built-in or declared goals.
        order: As `given`, or `random`: drawn anew for each episode, as `evaluate` does.
        max_steps: The length of an episode; by default as in `brigade train`.
        goal_steps: The steps for each goal; likewise.
        observation, physics, goal_file, cameras, size, render_mode: As in `make_env`.
    """

    metadata = METADATA

    def __init__(
        self,
        goals: Iterable[str | Goal],
        *,
        order: str = "random",
        observation: str = "full",
        physics: str = "stock",
        max_steps: int | None = None,
        goal_steps: int | None = None,
        goal_file: str | Path | None = None,
        cameras: Iterable[str] = (),
        size: Size | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._order = checked("order", Literal["given", "random"], order)
        self.practice = Practice(
            goals,
            goal_file,
            observation=observation,
            physics=physics,
            max_steps=max_steps,
            goal_steps=goal_steps,
        )
        self.goals = self.practice.config.goals
        """The goals' names, in the order of the one-hot vector."""
        self._width = max(map(self.practice.features.size, self.practice.goals))
        self.action_space = self.practice.action_space
        self.observation_space = feature_space(self._width + len(self.goals))
        self._screen = Screen(self.practice.goal_set.scene, render_mode, cameras, size)
        if self._screen.cameras:
            self.observation_space = self._screen.space()
        self.render_mode, self.metadata = self._screen.mode, self._screen.metadata

    def features(self, observation: np.ndarray, goal: str | Goal) -> np.ndarray:
        """What this environment shows for the scene's observation, while this goal is active."""
        goal = self.practice.goal_set.find(goal)
        if goal.name not in self.goals:
            raise GoalError(f"{goal.name} is not one of this chain's: {', '.join(self.goals)}")
        own = self.practice.features(observation, goal)
        shown = np.zeros(self._width + len(self.goals), np.float32)
        shown[: len(own)], shown[self._width + self.goals.index(goal.name)] = own, 1.0
        return shown

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        practice, rng = self.practice, self.np_random
        goals = list(practice.goals)
        if self._order == "random":
            goals = [goals[number] for number in rng.permutation(len(goals))]
        start, commands = choose_test(practice.goal_set, goals, self._order).draw(goals, rng)
        practice.begin(EpisodeState(tuple(goal.name for goal in commands), arrangement=start), rng)
        return self._show(info := practice.info()), info

    def step(self, action: np.ndarray) -> Step:
        reward, terminated, truncated = self.practice.step(action)
        info = self.practice.info()
        return self._show(info), reward, terminated, truncated, info

    def render(self) -> Any:
        return self._screen.draw(self.practice.observation)

    def close(self) -> None:
        self._screen.close()

    def _show(self, info: dict[str, Any]) -> Any:
        if self._screen.cameras:
            return self._screen.observe(info["observation"])
        return self.features(info["observation"], self.practice.goal)
