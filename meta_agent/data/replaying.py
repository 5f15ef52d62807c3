"""Playing recordings again: to tell the gravity that they were made at, and to carry them over."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from buffers import Episode, Outcome
from meta_agent.teacher.arm import Arm
from wrappers import FrankaObservationWrapper, make_env
from wrappers.goals import GOALS
from wrappers.model import REACH, positions
from wrappers.states import KitchenState
from wrappers.stock import GRAVITY

TUTORIAL_GRAVITY = -1.0
_PROBES, _PROBE_STEPS = 24, 3
_TOLERANCE = 0.008
"""Radians. Noise explains about 0.003 over a probe; the wrong gravity, about 0.03."""
_LAG = 0.05
"""Radians behind the recorded path at which tracking waits a step for the arm to catch up."""
_OVERTIME = 15


@functools.cache
def _kitchen() -> FrankaObservationWrapper:
    return make_env("microwave", observation="raw", max_steps=2**31)


class Replayer:
    """The stock kitchen, made so that it can start from any recorded observation."""

    def __init__(self) -> None:
        self._env = _kitchen()

    def replay(
        self, start: np.ndarray, actions: np.ndarray, gravity: float = GRAVITY
    ) -> np.ndarray:
        """The observation after each of these actions."""
        self._begin(start, gravity)
        return np.array([self._step(action) for action in actions])

    def gravity_of(self, episodes: Sequence[Episode], also: Iterable[float] = ()) -> float | None:
        """The gravity at which most of some short stretches replay; None if there is none."""
        probes = []
        for number in range(_PROBES if episodes else 0):
            episode = episodes[number * len(episodes) // _PROBES]
            # Early on, where the arm is seldom in contact, which a noisy start can't reproduce.
            step = min(number % 12, len(episode) - 1)
            seen = episode.observations[step : step + _PROBE_STEPS + 1]
            probes.append((seen, episode.actions[step : step + _PROBE_STEPS]))
        errors = {
            gravity: np.median(
                [
                    np.abs(self.replay(seen[0], actions, gravity) - seen[1:])[:, :7].max()
                    for seen, actions in probes
                ]
            )
            for gravity in dict.fromkeys((*also, GRAVITY, TUTORIAL_GRAVITY))
            if probes
        }
        close = [gravity for gravity, error in errors.items() if error < _TOLERANCE]
        return min(close, key=errors.__getitem__, default=None)

    def carry_over(
        self, episodes: Iterable[Episode], source: float, target: float
    ) -> list[Episode]:
        """The successes that succeed again when their paths are tracked at gravity `target`."""
        arms = Arm(source), Arm(target)
        tracked = (self._track(episode, target, *arms) for episode in episodes if episode.success)
        return [episode for episode in tracked if episode is not None]

    def _track(self, episode: Episode, gravity: float, before: Arm, now: Arm) -> Episode | None:
        """Each recorded action, plus the change in holding the arm up, plus feedback."""
        self._begin(episode.observations[0], gravity)
        observations, step = [episode.observations[0]], 0
        actions: list[np.ndarray] = []
        while step < len(episode) + _OVERTIME and len(actions) < 2 * len(episode) + _OVERTIME:
            row, joints = min(step, len(episode) - 1), observations[-1][:7]
            error = episode.observations[min(step, len(episode)), :7] - joints
            action = episode.actions[row].astype(np.float64)
            action[:7] += now.holding_action(joints) - before.holding_action(joints) + error / REACH
            actions.append(np.clip(action, -1.0, 1.0))
            observations.append(self._step(actions[-1]))
            if GOALS[episode.goal].reached(observations[-1]):
                parts = np.array(observations), np.array(actions)
                return Episode(episode.goal, *parts, Outcome.SUCCESS, demonstration=True)
            step += bool(np.abs(error).max() < _LAG or len(actions) % 2)
        return None

    def _begin(self, observation: np.ndarray, gravity: float) -> None:
        kitchen: Any = self._env.unwrapped
        kitchen.model.opt.gravity[2] = gravity
        self._env.reset(seed=0)
        start = observation.astype(np.float64)
        velocities = np.concatenate((start[9:18], start[39:]))
        self._env.restore_state(KitchenState(positions(start), velocities, start))

    def _step(self, action: np.ndarray) -> np.ndarray:
        return np.asarray(self._env.step(action)[4]["observation"])
