"""A practice attempt: a controller, or the teacher, plays an episode's active goal."""

import dataclasses
import math
import time

import numpy as np

from buffers import Episode
from meta_agent.config.settings import VALIDATION_SEED, Config
from meta_agent.rollout.episodes import Attempt, EpisodeState, first_state
from meta_agent.rollout.loop import Player, play
from meta_agent.rollout.randomising import Delayed, draw_physics
from meta_agent.rollout.termination import Termination
from meta_agent.rollout.user_env import UserEnv
from wrappers.goals import GoalSet
from wrappers.physics import new_simulator
from wrappers.scene import Kinematics, State

_SHOVE_STEPS = 3


class Collector:
    """Plays in the user's environment if there is one, else in the physics of the settings."""

    def __init__(self, config: Config, goal_set: GoalSet, env: UserEnv | None = None) -> None:
        self._config, self._goal_set, self._user_env = config, goal_set, env
        self._kinematics = Kinematics(goal_set.scene)
        scaled = config.randomisation.vary_physics != 1
        self.simulator = env or new_simulator(goal_set.scene, config.world.physics, scaled=scaled)
        self.trail: list[State] = []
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

        The player is shown every observation but the last, even where its action is not played:
        the first may be the carried one, and with the chance `shove` a few in a row are random.
        `deadline` is a value of `time.monotonic()` that ends the attempt. The result is None if the
        simulation blew up.
        """
        state = self.take_up(start, rng)
        ending, self.trail = self.watch(start, state.observation, limit), [state]
        shove_at = int(rng.integers(1, 30)) if rng.random() < shove else limit
        if self._user_env:
            self._user_env.begin(ending.goal, ending.preview)

        def act(observation: np.ndarray) -> np.ndarray:
            action = player(observation).astype(np.float64)
            if 0 <= ending.steps - shove_at < _SHOVE_STEPS:
                return rng.uniform(-1.0, 1.0, len(action))
            return action if ending.steps or start.carried is None else start.carried

        def referee(observation: np.ndarray, truncated: bool) -> bool:
            self.trail.append(self.simulator.get_state())
            return ending.observe(observation, truncated or time.monotonic() > deadline)

        most = self._config.randomisation.delay
        delay = int(rng.integers(most + 1)) if most else 0
        delayed = Delayed(self.simulator, delay, start.carried)
        rollout = play(delayed, state.observation, act, referee)
        if rollout.blew_up:
            return None
        played = np.array(rollout.observations), np.array(rollout.actions)
        return Attempt(
            Episode(ending.goal.name, *played, ending.outcome),
            dataclasses.replace(start, state=state),
            ending.onward(self.trail[-1], rollout.actions[-1]),
        )

    def take_up(self, episode: EpisodeState, rng: np.random.Generator) -> State:
        """Brings the simulator to where the episode stands. It is reset unless that goes on."""
        simulator = self.simulator
        draw_physics(simulator, self._config.randomisation, rng)
        if not episode.goes_on:
            simulator.reset(int(rng.integers(VALIDATION_SEED)))
        now = simulator.get_state()
        state = episode.state or first_state(self._config, self._goal_set, episode, now, rng)
        if not np.array_equal(state.observation, now.observation):
            simulator.set_state(state)
        return state

    def watch(self, start: EpisodeState, first: np.ndarray, limit: int) -> Termination:
        """The rules for an attempt that starts with this observation."""
        return Termination(self._config, self._goal_set, self._kinematics, start, first, limit)
