"""`Brigade/Goal-v0`: the task of one controller."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from meta_agent.config.values import configure
from meta_agent.envs.practice import Practice
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.demonstrating import TeacherCollector
from wrappers.goals import Goal, GoalError, as_list
from wrappers.goals.starts import draw_commands, draw_start
from wrappers.kitchen import known_goals
from wrappers.observation import Step
from wrappers.rendering.screen import METADATA, Screen, Size, feature_space

_TRIES = 200


class GoalEnv(gym.Env):
    """One goal, with the starts, the success and the penalty that Brigade's controllers face.

    Args:
        goal: A stock, built-in or declared goal.
        among: The goals that it will be chained with. The scripted teacher then does some of them
            before each episode, which starts at the hand-over.
        max_steps: The length of an episode; by default `brigade train`'s --goal-steps.
        observation, physics, goal_file, cameras, size, render_mode: As in `make_env`.
    """

    metadata = METADATA

    def __init__(
        self,
        goal: str | Goal,
        among: Iterable[str | Goal] = (),
        *,
        observation: str = "full",
        physics: str = "stock",
        max_steps: int | None = None,
        goal_file: str | Path | None = None,
        cameras: Iterable[str] = (),
        size: Size | None = None,
        render_mode: str | None = None,
    ) -> None:
        among = as_list(among)
        known = known_goals(goal_file)[0].including([*as_list(goal), *among])
        self._goal = known.find(goal)
        names = known.names(among) if among else ()
        self._others = [known[name] for name in names if name != self._goal.name]
        self.practice = Practice(
            [self._goal, *self._others],
            goal_file,
            observation=observation,
            physics=physics,
            max_steps=max_steps,
            goal_steps=max_steps,
        )
        self.action_space = self.practice.action_space
        self.observation_space = feature_space(self.practice.features.size(self._goal))
        self._screen = Screen(self.practice.goal_set.scene, render_mode, cameras, size)
        if self._screen.cameras:
            self.observation_space = self._screen.space()
        self.render_mode, self.metadata = self._screen.mode, self._screen.metadata

    def features(self, observation: np.ndarray) -> np.ndarray:
        """What this environment, without cameras, shows for the scene's observation."""
        return self.practice.features(observation, self._goal)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        for _ in range(_TRIES):
            if episode := self._draw_episode():
                self.practice.begin(episode, self.np_random)
                if not self.practice.over:  # the carried action may have caused a mishap
                    return self._show(info := self.practice.info()), info
        raise GoalError(f"the teacher can't lead up to {self._goal.name} from the goals in among")

    def step(self, action: np.ndarray) -> Step:
        reward, terminated, truncated = self.practice.step(action)
        info = self.practice.info()
        return self._show(info), reward, terminated, truncated, info

    def render(self) -> Any:
        return self._screen.draw(self.practice.observation)

    def close(self) -> None:
        self._screen.close()

    def _show(self, info: dict[str, Any]) -> Any:
        show = self._screen.observe if self._screen.cameras else self.features
        return show(info["observation"])

    @functools.cached_property
    def _teacher(self) -> TeacherCollector:
        config = configure({"max_steps": 2**31}, self.practice.config)  # the limit is the learner's
        return TeacherCollector(config, self.practice.goal_set, self.practice.grasps)

    def _draw_episode(self) -> EpisodeState | None:
        """A random chain, played as far as this goal. None if that didn't leave it to be done."""
        rng, goal = self.np_random, self._goal
        start = draw_start(self.practice.goal_set, self.practice.goals, [], rng)
        before = draw_commands(self._others, start, int(rng.integers(len(self._others) + 1)), rng)
        if not goal.can_follow((start | {one.part.name: one for one in before})[goal.part.name]):
            return None
        episode = EpisodeState(tuple(one.name for one in (*before, goal)), arrangement=start)
        for _ in before:
            attempt = self._teacher.attempt(episode, rng)
            if attempt is None or not attempt.episode.success:
                return None
            episode = attempt.onward
        return dataclasses.replace(episode, steps=0)
