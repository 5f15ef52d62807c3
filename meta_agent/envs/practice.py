"""`Brigade/Goal-v0` and `Brigade/Chain-v0`: practice, for a learner that drives it itself."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from brigade_errors import checked
from buffers import Outcome
from meta_agent.config.values import configure, resolve
from meta_agent.evaluation.protocol import choose_test
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.demonstrating import TeacherCollector
from meta_agent.teacher.grasps import Grasps
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import Goal, GoalError, as_list
from wrappers.goals.conditions import Conditions
from wrappers.goals.features import Features
from wrappers.goals.starts import draw_commands, draw_start
from wrappers.known import SceneSource, known_goals
from wrappers.observation import Step
from wrappers.phrasings import seen_phrasings
from wrappers.rendering.screen import Screen, Size, feature_space
from wrappers.simulators import BlowUpError
from wrappers.simulators.states import stored_state

_TRIES = 200


class PracticeEnv(gym.Env):
    """The scene under the rules by which a run of these goals practises.

    Each goal pays 1 and hands over to the next, and an episode ends at its first mishap. An
    observation is the active goal's features, and with `one_hot` then a vector naming that goal.

    Args:
        draw: Gives the episode for a reset, or None in order to be asked again.
        max_steps, goal_steps: The length of an episode, and the steps for each goal. By default
            they are as in `brigade train`.
        observation, physics, scene, goal_file, cameras, size, render_mode: As in `make_env`.
    """

    def __init__(
        self,
        goals: Iterable[str | Goal],
        draw: Callable[["PracticeEnv"], EpisodeState | None],
        one_hot: bool,
        *,
        observation: str = "full",
        physics: str = "stock",
        max_steps: int | None = None,
        goal_steps: int | None = None,
        scene: SceneSource | None = None,
        goal_file: str | Path | None = None,
        cameras: Iterable[str] = (),
        size: Size | None = None,
        render_mode: str | None = None,
    ) -> None:
        goals, self._draw = as_list(goals), draw
        self.goal_set = known_goals(goal_file, scene=scene)[0].including(goals)
        self.given = [self.goal_set[name] for name in self.goal_set.names(goals, repeats=True)]
        """The goals as they were given, with any repeats."""
        self.goals = self.goal_set.names(goals)
        """Their names, each once, in the order of the one-hot vector."""
        limits = {"max_steps": max_steps, "goal_steps": goal_steps}
        world = {"goals": self.goals, "observation": observation, "physics": physics}
        given = {name: limit for name, limit in limits.items() if limit is not None}
        self.config = resolve(given | world)
        most = self.config.world.max_steps
        self._max_episode_steps = most if one_hot else min(most, self.config.chains.goal_steps)
        """No episode is longer. LeRobot's evaluation loop reads this and `task_description`."""
        own = self.goal_set.scene
        self.conditions = Conditions(self.goal_set)
        self._features = Features(own, observation)
        self._collector = Collector(self.config, self.goal_set)
        self._named = self.goals if one_hot else ()
        self._width = max(map(self._features.size, self.given if one_hot else self.given[:1]))
        self._screen = screen = Screen(own, render_mode, cameras, size)
        self.render_mode, self.metadata = screen.mode, screen.metadata
        self.action_space = gym.spaces.Box(-1.0, 1.0, (own.robot.action_size,), np.float32)
        numbers = feature_space(self._width + len(self._named))
        self.observation_space = screen.space() if screen.cameras else numbers
        self.observation: np.ndarray | None = None
        self._ending: Termination | None = None
        self._is_last = False

    def features(self, observation: np.ndarray, goal: str | Goal | None = None) -> np.ndarray:
        """What it shows without cameras while this goal, or else its first, is active."""
        goal = self.given[0] if goal is None else self.goal_set.find(goal)
        if goal.name not in self.goals:
            raise GoalError(f"{goal.name} is not one of this chain's: {', '.join(self.goals)}")
        own = self._features(observation, goal)
        padding, one_hot = np.zeros(self._width - len(own)), [n == goal.name for n in self._named]
        return np.concatenate((own, padding, one_hot), dtype=np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        scene = self.goal_set.scene
        stored = stored_state(options, scene, scene.reset_state)
        for _ in range(_TRIES):
            if episode := self._draw(self):
                if stored:
                    episode = EpisodeState(episode.goals, stored)
                self.observation = self._collector.take_up(episode, self.np_random).observation
                self._attempt(episode)
                if not self._over:  # a carried action may have caused a mishap
                    return self._show(), self.info()
        raise GoalError(f"the teacher can't lead up to {self.goals[0]} from the goals in among")

    def step(self, action: np.ndarray) -> Step:
        """An action that completes a goal is carried into the next, for one more step."""
        if self._ending is None or self._over:
            raise gym.error.ResetNeeded("call reset() before the first step of each episode")
        action = self.goal_set.scene.robot.checked_action(action)
        reward = self._play(self._ending, action)
        while self._ending.outcome == Outcome.SUCCESS:
            if not (onward := self._ending.onward(None, action)).goals:
                break
            reward += self._attempt(onward)
        terminated = self.succeeded or self._ending.outcome == Outcome.FAILURE
        return self._show(), reward, terminated, self._over and not terminated, self.info()

    def render(self) -> Any:
        return self._screen.draw(self.observation)

    def close(self) -> None:
        self._screen.close()

    def info(self) -> dict[str, Any]:
        assert self.observation is not None
        seen = self.observation.copy()
        return {"observation": seen, "goal": self.goal.name, "is_success": self.succeeded}

    @property
    def goal(self) -> Goal:
        """The active goal."""
        assert self._ending
        return self._ending.goal

    @property
    def task_description(self) -> str:
        """The active goal in words, or before a reset the first."""
        return seen_phrasings(self.goal if self._ending else self.given[0])[0]

    task = task_description
    """LeRobot warns unless it finds this name too."""

    @property
    def succeeded(self) -> bool:
        """Whether the last goal of the chain is done."""
        return bool(self._ending and self._ending.outcome == Outcome.SUCCESS and self._is_last)

    @functools.cached_property
    def grasps(self) -> Grasps:
        """The teacher's. They are searched for in this process, which may itself be a worker."""
        return find_grasps(self.goal_set, self.goals, {}, workers=1)

    @functools.cached_property
    def teacher(self) -> TeacherCollector:
        config = configure({"max_steps": 2**31}, self.config)  # the limit is the learner's
        return TeacherCollector(config, self.goal_set, self.grasps)

    @property
    def _over(self) -> bool:
        return self._ending is None or self._ending.over

    def _show(self) -> Any:
        assert self.observation is not None
        if self._screen.cameras:
            return self._screen.observe(self.observation)
        return self.features(self.observation, self.goal)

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


def goal_env(
    goal: str | Goal,
    among: Iterable[str | Goal] = (),
    *,
    max_steps: int | None = None,
    **options: Any,
) -> PracticeEnv:
    """The task of one controller, for `max_steps` or else `brigade train`'s steps for a goal.

    `among` are the goals that it will be chained with. The scripted teacher does some of them
    before each episode, which then starts at the hand-over.
    """
    limits: dict[str, Any] = {"max_steps": max_steps, "goal_steps": max_steps}
    known, _ = known_goals(options.get("goal_file"), scene=options.get("scene"))
    known.including([goal]).find(goal)  # it must be one goal, and no group
    return PracticeEnv([goal, *as_list(among)], _led_up_to, False, **limits, **options)


def chain_env(goals: Iterable[str | Goal], *, order: str = "random", **options: Any) -> PracticeEnv:
    """Several goals in a row, for one goal-conditioned learner.

    The `order` is as `given`, or `random`: drawn anew for each episode, as `evaluate` does.
    """
    order = checked("order", Literal["given", "random"], order)
    return PracticeEnv(goals, functools.partial(_chain, order), True, **options)


def _chain(order: Any, env: PracticeEnv) -> EpisodeState:
    goals, rng = env.given, env.np_random
    if order == "random":
        goals = [goals[number] for number in rng.permutation(len(goals))]
    start, commands = choose_test(env.goal_set, goals, order).draw(goals, rng)
    return EpisodeState(tuple(goal.name for goal in commands), arrangement=start)


def _led_up_to(env: PracticeEnv) -> EpisodeState | None:
    """A random chain, played as far as the first goal. None if that didn't leave it to be done."""
    rng, (goal, *others) = env.np_random, (env.goal_set[name] for name in env.goals)
    movable = env.conditions.with_enablers(env.goals)
    start = draw_start(env.goal_set, map(env.goal_set.find, movable), [], rng)
    count, conditions = int(rng.integers(len(others) + 1)), env.conditions
    before = draw_commands(others, start, count, rng, conditions.outcome)
    then = start | {one.part.name: one for one in before}
    if not (goal.can_follow(then[goal.part.name]) and conditions.is_enabled(goal, then)):
        return None
    episode = EpisodeState(tuple(one.name for one in (*before, goal)), arrangement=start)
    for _ in before:
        attempt = env.teacher.attempt(episode, rng)
        if attempt is None or not attempt.episode.success:
            return None
        episode = attempt.onward
    return dataclasses.replace(episode, steps=0)
