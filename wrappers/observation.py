"""The kitchen as a one-goal task, with a flat observation and a reward for that goal alone."""

from typing import Any, Literal

import gymnasium as gym
import numpy as np

from wrappers.fast import FastKitchen
from wrappers.features import Features
from wrappers.goals import ACTION_SIZE, GOALS, find_goal
from wrappers.states import KitchenState, capture, restore
from wrappers.stock import GRAVITY, MAX_STEPS, stock_kitchen


class FrankaObservationWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Shows one goal at a time. Reaching it pays 1 and terminates; nothing else does either.

    Args:
        env: `FrankaKitchen-v1`, or the fast kitchen.
        goal: The active goal; by default the first of the kitchen's tasks.
        observation: The observation set: `full`, `raw`, or another in `features.OBSERVATION_SETS`.

    `info["observation"]` holds the kitchen's own 59 numbers.
    """

    def __init__(self, env: gym.Env, goal: str | None = None, observation: str = "full") -> None:
        gym.utils.RecordConstructorArgs.__init__(self, goal=goal, observation=observation)
        gym.Wrapper.__init__(self, env)
        self.features = Features(observation)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (ACTION_SIZE,), np.float32)
        self._observation: np.ndarray | None = None
        self.set_goal(goal or next(iter(getattr(env.unwrapped, "goal", GOALS))))

    @property
    def goal(self) -> str:
        """The active goal's name."""
        return self._goal.name

    def set_goal(self, goal: str) -> np.ndarray | None:
        """Changes the goal, with no reset. Returns what it sees now, if an episode has begun."""
        self._goal = find_goal(goal)
        size, bound = self.features.size(self._goal), float(np.finfo(np.float32).max)
        if self._observation_space is None or self._observation_space.shape != (size,):
            self.observation_space = gym.spaces.Box(-bound, bound, (size,), np.float32)
        return None if self._observation is None else self._see(self._observation)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observed, _ = self.env.reset(seed=seed, options=options)
        observation = observed["observation"]
        return self._see(observation), {"observation": observation, "is_success": False}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observed, _, _, truncated, _ = self.env.step(action)
        observation = observed["observation"]
        success = self._goal.reached(observation)
        info = {"observation": observation, "is_success": success}
        return self._see(observation), float(success), success, truncated, info

    def save_state(self) -> KitchenState:
        """The kitchen as it stands."""
        if self._observation is None:
            raise gym.error.ResetNeeded("there is no state to save before the first reset()")
        return capture(self.env, self._observation)

    def restore_state(self, state: KitchenState) -> np.ndarray:
        """Returns to a saved state, and gives its features. The step limit keeps counting."""
        restore(self.env, state)
        return self._see(state.observation)

    def _see(self, observation: np.ndarray) -> np.ndarray:
        self._observation = observation
        return self.features(observation, self._goal)


def make_env(
    goal: str,
    *,
    observation: str = "full",
    physics: Literal["stock", "fast"] = "stock",
    max_steps: int = MAX_STEPS,
    gravity: float = GRAVITY,
) -> FrankaObservationWrapper:
    """A one-goal environment that any Gymnasium learner can train on."""
    goal = find_goal(goal).name
    if physics == "stock":
        kitchen = stock_kitchen([goal], max_steps, gravity)
    elif physics == "fast":
        kitchen = gym.wrappers.TimeLimit(FastKitchen(gravity), max_steps)
    else:
        raise ValueError(f"unknown physics {physics!r}; choose stock or fast")
    return FrankaObservationWrapper(kitchen, goal, observation)
