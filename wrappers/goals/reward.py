"""The reward, and the potentials that shape it. Practice, demonstrations, `make_env` and the
offline estimators all take it from here."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wrappers.goals.goal import Goal
from wrappers.scene import Kinematics

_FAR = 2.0
"""The distance at which a linear potential reaches 0. No handle is this many metres away."""
_DECAY = 3.0
_HUBER_KNEE = 0.25


@dataclass(frozen=True)
class Reward:
    """What an attempt at one goal earns. By default success pays 1, and nothing else counts."""

    failure_penalty: float = 0.0
    """The cost of a mishap, such as undoing another goal."""
    shaping: str = "sparse"
    """`sparse`, or one of `SHAPINGS`."""
    gamma: float = 1.0
    """The learner's discount, which shaping depends on."""
    kinematics: Kinematics | None = None
    """Shaping needs these too, to tell how far the gripper is from the handle."""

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
            assert self.kinematics
            potentials = potential(self.shaping, observations, goal, self.kinematics)
            potentials[-1] *= not (success or failure)
            rewards += self.gamma * potentials[1:] - potentials[:-1]
        return rewards


def potential(
    shaping: str, observations: np.ndarray, goal: Goal, kinematics: Kinematics
) -> np.ndarray:
    """For each observation, the mean closeness of gripper to handle and of part to target.

    The first is measured in metres, and the second as a share of the way from the part's rest. For
    a goal that brings its part back to rest, that way counts as ten tolerances.
    """
    distance, closeness = SHAPINGS[shaping]
    way = math.dist(goal.part.rest, goal.place)
    way = way if way > goal.tolerance else 10 * goal.tolerance
    to_handle = kinematics.poses(observations, goal.part, goal.handle).to_handle
    errors = to_handle, (observations[:, goal.observed] - goal.target_in(observations)) / way
    return np.mean([closeness(distance(error)) for error in errors], axis=0)


def _manhattan(errors: np.ndarray) -> np.ndarray:
    return np.abs(errors).sum(axis=1)


def _euclidean(errors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(errors, axis=1)


def _huber(errors: np.ndarray) -> np.ndarray:
    """Quadratic up to the knee, and of slope 1 beyond it."""
    distance = _euclidean(errors)
    inside = np.minimum(distance, _HUBER_KNEE)
    return inside**2 / (2 * _HUBER_KNEE) + distance - inside


def _linear(distance: np.ndarray) -> np.ndarray:
    return np.maximum(0.0, 1.0 - distance / _FAR)


def _exponential(distance: np.ndarray) -> np.ndarray:
    return np.exp(-_DECAY * distance)


Curve = Callable[[np.ndarray], np.ndarray]
SHAPINGS: dict[str, tuple[Curve, Curve]] = {
    "manhattan": (_manhattan, _linear),
    "exp-manhattan": (_manhattan, _exponential),
    "euclidean": (_euclidean, _linear),
    "exp-euclidean": (_euclidean, _exponential),
    "huber": (_huber, _linear),
}
"""How each measures a distance, and turns that into a closeness."""
