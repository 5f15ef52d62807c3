"""The reward. Practice, demonstrations, `make_env` and the offline estimators all take it here."""

from dataclasses import dataclass

import numpy as np

from wrappers.goals import Goal
from wrappers.shaping import potential


@dataclass(frozen=True)
class Reward:
    """What an attempt at one goal earns. By default success pays 1, and nothing else counts."""

    failure_penalty: float = 0.0
    """The cost of a mishap, such as undoing another goal."""
    shaping: str = "sparse"
    """`sparse`, or one of `wrappers.shaping.SHAPINGS`."""
    gamma: float = 1.0
    """The learner's discount, which shaping depends on."""

    def of_step(self, *, success: bool, failure: bool = False) -> float:
        """The reward for a step, before shaping. Either flag means that it ends the attempt."""
        return float(success - failure * self.failure_penalty)

    def of_attempt(
        self, goal: Goal, observations: np.ndarray, *, success: bool, failure: bool = False
    ) -> np.ndarray:
        """The T rewards of an attempt with these T + 1 observations, which ended in this way.

        Shaping adds `gamma * potential(after) - potential(before)` to each step (Ng et al., 1999).
        The potential is 0 once an attempt has succeeded or failed. Standing still therefore never
        pays, and the best policy stays the same.
        """
        rewards = np.full(len(observations) - 1, self.of_step(success=False))
        rewards[-1] = self.of_step(success=success, failure=failure)
        if self.shaping != "sparse":
            potentials = potential(self.shaping, observations, goal)
            potentials[-1] *= not (success or failure)
            rewards += self.gamma * potentials[1:] - potentials[:-1]
        return rewards
