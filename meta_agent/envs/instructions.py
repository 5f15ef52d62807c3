"""`Brigade/Instructions-v0`: the instruction test, for an evaluation loop that drives it itself."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from brigade_errors import SettingError, checked
from meta_agent.config.settings import Layouts, Randomisation
from meta_agent.evaluation.commands import (
    COMMAND_STEPS,
    USUAL_COMMANDS,
    CommandCount,
    CommandEpisode,
    CommandTest,
)
from meta_agent.evaluation.instructions import Instructor, Phrasings
from meta_agent.evaluation.protocol import usual_goals
from meta_agent.rollout.randomising import randomised_scene, vary_for
from wrappers.goals import Goal, as_list
from wrappers.known import SceneSource, known_goals
from wrappers.observation import Step
from wrappers.physics import new_simulator
from wrappers.rendering.screen import Screen, Size
from wrappers.simulators import BlowUpError


class InstructionsEnv(gym.Env):
    """`reset(seed=n)` gives the episode that `evaluate(..., instructions=True)` has for that seed.

    Each command pays 1 once it is done. An episode terminates after the last, and is truncated at
    one that is not done in time. The arguments are those of `evaluate`.
    """

    def __init__(
        self,
        goals: Iterable[str | Goal] | None = None,
        *,
        cameras: Iterable[str] = ("front", "wrist"),
        size: Size | None = None,
        layouts: Layouts | None = None,
        phrasings: Phrasings = "seen",
        blind: bool = False,
        commands: int = USUAL_COMMANDS,
        scene: SceneSource | None = None,
        goal_file: str | Path | None = None,
        render_mode: str | None = None,
    ) -> None:
        goal_set, declared = known_goals(goal_file, scene=scene)
        goals = usual_goals(goal_set, declared) if goals is None else as_list(goals)
        goal_set = goal_set.including(goals)
        names = goal_set.names(goals)
        count = checked("commands", CommandCount, commands)
        settings = Randomisation(vary=vary_for(goal_set.scene, layouts))
        self._test = CommandTest(goal_set, "commands", count, False, names, settings)
        self._simulator = new_simulator(randomised_scene(goal_set.scene, settings), "stock")
        self._screen = Screen(self._simulator.scene, render_mode, cameras, size)
        if not self._screen.cameras:
            raise SettingError("name at least one camera; with blind=True it shows nothing")
        self._instructor = Instructor(
            [goal_set[name] for name in names], self._screen, phrasings, blind
        )
        self.render_mode, self.metadata = self._screen.mode, self._screen.metadata
        self.observation_space = self._instructor.space()
        self._robot = goal_set.scene.robot
        self.action_space = gym.spaces.Box(-1.0, 1.0, (self._robot.action_size,), np.float32)
        # A command gets more time for each part that has to be moved out of its way and back.
        blocking = {one.part for goal in goal_set.values() for one in goal.blockers}
        self._max_episode_steps = count * COMMAND_STEPS * (1 + 2 * len(blocking))
        """LeRobot's evaluation loop reads this and `task_description`."""
        self._episode: CommandEpisode | None = None
        self._observation: np.ndarray | None = None

    @property
    def task_description(self) -> str:
        """The current command's sentence. Before the first reset there is none."""
        return self._instructor.sentence(self._episode) if self._episode else ""

    task = task_description
    """LeRobot warns unless it finds this name too."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        if options:
            raise SettingError("the instruction test takes no options; its seed sets an episode")
        super().reset(seed=None if seed is None else int(seed))
        seed = int(self.np_random.integers(2**32) if seed is None else seed)
        goals = self._instructor.goals
        self._episode = CommandEpisode(self._test, self._simulator, goals, seed, COMMAND_STEPS)
        return self._show(self._episode, self._episode.first)

    def step(self, action: np.ndarray) -> Step:
        if (episode := self._episode) is None or episode.is_over or self._observation is None:
            raise gym.error.ResetNeeded("call reset() before the first step of each episode")
        action, before = self._robot.checked_action(action), episode.done
        observation, truncated = self._observation, True
        with contextlib.suppress(BlowUpError):
            observation, truncated = self._simulator.step(action)
        episode(observation, truncated)
        seen, info = self._show(episode, observation)
        failed = episode.is_over and not info["is_success"]
        return seen, float(episode.done - before), info["is_success"], failed, info

    def render(self) -> Any:
        return self._screen.draw(self._observation)

    def close(self) -> None:
        self._screen.close()

    def _show(
        self, episode: CommandEpisode, observation: np.ndarray
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The observation, and an `info` that has the true state for a teacher's use."""
        self._observation = observation
        info = {
            "observation": observation.copy(),
            "goal": episode.commands[episode.number].name,
            "length": episode.done,
            "is_success": episode.done == len(episode.commands),
        }
        return self._instructor.observe(episode, observation), info
