"""Practice one step at a time, for a learner that drives the episode itself; and the scripted
teacher's demonstrations there, as transitions for another library's replay buffer."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from brigade_errors import InputError, WrapperError, checked
from buffers import Outcome
from meta_agent.config.values import resolve
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.demonstrating import noisy_teacher
from meta_agent.teacher.grasps import Grasps
from meta_agent.teacher.scripted import Teacher
from meta_agent.teacher.survey import find_grasps
from sac.settings import Count, PositiveCount
from wrappers.goals import Goal, GoalError, as_list
from wrappers.goals.features import Features
from wrappers.kitchen import known_goals
from wrappers.observation import checked_action
from wrappers.simulators import BlowUpError


class Practice:
    """A scene under the rules by which a run of these goals practises, with these settings.

    Those that are None keep their defaults. An episode ends at its first mishap.
    """

    def __init__(
        self, goals: Iterable[str | Goal], goal_file: str | Path | None, **settings: Any
    ) -> None:
        goals = as_list(goals)
        self.goal_set = known_goals(goal_file)[0].including(goals)
        self.goals = [self.goal_set[name] for name in self.goal_set.names(goals, repeats=True)]
        """As they were given, with any repeats."""
        chosen = {name: value for name, value in settings.items() if value is not None}
        self.config = resolve(chosen | {"goals": self.goal_set.names(goals)})
        scene = self.goal_set.scene
        self.features = Features(scene, self.config.world.observation)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (scene.robot.action_size,), np.float32)
        self.observation: np.ndarray | None = None
        self._collector = Collector(self.config, self.goal_set)
        self._ending: Termination | None = None
        self._is_last = False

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
        return bool(self._ending and self._ending.outcome == Outcome.SUCCESS and self._is_last)

    def info(self) -> dict[str, Any]:
        assert self.observation is not None
        seen = self.observation.copy()
        return {"observation": seen, "goal": self.goal.name, "is_success": self.succeeded}

    def begin(self, episode: EpisodeState, rng: np.random.Generator) -> None:
        """Takes up an episode. If it stands at a hand-over, the carried action is played."""
        self.observation = self._collector.take_up(episode, rng).observation
        self._attempt(episode)

    def step(self, action: np.ndarray) -> tuple[float, bool, bool]:
        """The reward, and whether the episode has terminated or been truncated.

        If the action completes a goal and another follows, it is carried over for one more step.
        """
        if self._ending is None or self.over:
            raise gym.error.ResetNeeded("call reset() before the first step of each episode")
        action = checked_action(action, self.goal_set.scene).astype(np.float64)
        if not np.isfinite(action).all():
            raise InputError(f"the action is not finite: {action}")
        reward = self._play(self._ending, action)
        while self._ending.outcome == Outcome.SUCCESS:
            if not (onward := self._ending.onward(None, action)).goals:
                break
            reward += self._attempt(onward)
        terminated = self.succeeded or self._ending.outcome == Outcome.FAILURE
        return reward, terminated, self.over and not terminated

    def _attempt(self, episode: EpisodeState) -> float:
        """Starts on the episode's active goal. Returns the reward of the carried action, if any."""
        assert self.observation is not None
        limit = min(self.config.chains.goal_steps, self.config.world.max_steps - episode.steps)
        self._ending = self._collector.watch(episode, self.observation, limit)
        self._is_last = len(episode.goals) == 1
        return 0.0 if episode.carried is None else self._play(self._ending, episode.carried)

    def _play(self, ending: Termination, action: np.ndarray) -> float:
        assert self.observation is not None
        try:
            self.observation, truncated = self._collector.simulator.step(action)
        except BlowUpError:
            truncated = True
        ending.observe(self.observation, truncated)
        return ending.reward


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
    practice = getattr(getattr(env, "unwrapped", None), "practice", None)
    if not isinstance(practice, Practice):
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
    env: gym.Env, practice: Practice, teacher: Teacher, rng: np.random.Generator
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
