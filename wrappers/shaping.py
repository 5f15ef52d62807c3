"""Distance shaping as a potential (Ng et al., 1999), which leaves the best policy as it is.

A step earns `gamma * potential(after) - potential(before)`. Potentials lie from 0 to 1 and are 0
once an attempt is over, so standing still never pays, and the discounted shaping of a finished
attempt sums to the same whatever way it went.
"""

from collections.abc import Callable

import numpy as np

from wrappers.features import Kinematics
from wrappers.goals import Goal
from wrappers.model import RESET_POSE

_FAR = 2.0
"""The distance at which a linear potential reaches 0. No handle is this many metres away."""
_DECAY = 3.0
_HUBER_KNEE = 0.25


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


class Shaping:
    """One of `SHAPINGS`, computed from the observed numbers alone."""

    def __init__(self, name: str) -> None:
        self._distance, self._closeness = SHAPINGS[name]
        self._kinematics = Kinematics()

    def potential(self, observations: np.ndarray, goal: Goal) -> np.ndarray:
        """The mean closeness of gripper to handle and of object to target, for (N, 59) rows.

        The first is measured in metres, the second as a share of the way from the reset pose.
        """
        gripper, _, handle = self._kinematics(observations, goal)
        whole_way = np.linalg.norm(RESET_POSE[goal.joints] - goal.target)
        errors = handle - gripper, (observations[:, goal.observed] - goal.target) / whole_way
        return np.mean([self._closeness(self._distance(error)) for error in errors], axis=0)

    def rewards(
        self, observations: np.ndarray, goal: Goal, gamma: float, *, terminal: bool
    ) -> np.ndarray:
        """What to add to the T rewards of an attempt with these T + 1 observations."""
        potentials = self.potential(observations, goal)
        potentials[-1] *= not terminal
        return gamma * potentials[1:] - potentials[:-1]
