"""Saving, restoring and disturbing the state of either kitchen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from wrappers.goals import ACTION_SIZE, GOALS
from wrappers.model import positions


@dataclass(frozen=True)
class KitchenState:
    """A moment in the kitchen. The fast and the stock kitchen can take up each other's."""

    qpos: np.ndarray
    qvel: np.ndarray
    observation: np.ndarray
    """The last noisy reading, which is part of the state: the next action is relative to it."""

    def moved(self, rng: np.random.Generator, arm: float, loose: float) -> "KitchenState":
        """With each arm joint moved by up to `arm` rad, and loose objects by up to `loose` m."""
        qpos, observation = self.qpos.copy(), self.observation.copy()
        qpos[:7] = np.clip(qpos[:7] + rng.uniform(-arm, arm, 7), -_ARM_LIMITS, _ARM_LIMITS)
        for goal in GOALS.values():
            if goal.loose:
                qpos[goal.joints][:2] += rng.uniform(-loose, loose, 2)
        noise = positions(observation) - self.qpos
        observation[:9], observation[18:39] = np.split(qpos + noise, [9])
        return KitchenState(qpos, self.qvel, observation)


_ARM_LIMITS = np.array([2.8973, 1.7628, 2.8973, 3.0718, 2.8973, 2.1127, 2.8973])


def capture(env: gym.Env, observation: np.ndarray) -> KitchenState:
    """The state of a kitchen that has just given this observation."""
    data = env.get_wrapper_attr("data")
    return KitchenState(data.qpos.copy(), data.qvel.copy(), observation.copy())


def restore(env: gym.Env, state: KitchenState) -> None:
    """Puts a kitchen into a saved state, whatever it held before."""
    kitchen: Any = env.unwrapped
    mujoco.mj_resetData(kitchen.model, kitchen.data)
    kitchen.data.qpos[:], kitchen.data.qvel[:] = state.qpos, state.qvel
    getattr(kitchen, "robot_env", kitchen)._last_robot_qpos = state.observation[:9].copy()


def diverged(env: gym.Env) -> bool:
    """Whether the simulation blew up since the last reset. MuJoCo restarts it without raising."""
    counts, kinds = env.get_wrapper_attr("data").warning.number, mujoco.mjtWarning
    bad = (kinds.mjWARN_BADQPOS, kinds.mjWARN_BADQVEL, kinds.mjWARN_BADQACC, kinds.mjWARN_BADCTRL)
    return any(counts[int(kind)] for kind in bad)


class StartingFrom(gym.Wrapper):
    """The stock kitchen, reset to what `start` makes of its usual first state."""

    def __init__(self, env: gym.Env, start: Callable[[KitchenState], KitchenState]) -> None:
        super().__init__(env)
        self._start = start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observed, info = self.env.reset(seed=seed, options=options)
        start = self._start(capture(self.env, observed["observation"]))
        restore(self.env, start)
        return {**observed, "observation": start.observation}, info


class Disturbed(StartingFrom):
    """Moves the start (arm by up to 0.1 rad a joint, kettle by 2 cm) and shoves the arm once.

    The shove is three random actions, between steps 10 and 80, in place of the policy's.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env, lambda usual: usual.moved(self._rng, arm=0.1, loose=0.02))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._rng: np.random.Generator = np.random.default_rng(seed)
        first = int(self._rng.integers(10, 80))
        self._shove, self._steps = range(first, first + 3), 0
        return super().reset(seed=seed, options=options)

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._steps += 1
        if self._steps in self._shove:
            action = self._rng.uniform(-1.0, 1.0, ACTION_SIZE)
        return self.env.step(action)
