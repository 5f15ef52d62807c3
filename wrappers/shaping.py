"""Potentials for reward shaping: how close the arm and the object are, from 0 to 1."""

from collections.abc import Callable

import numpy as np

from wrappers.features import kinematics
from wrappers.goals import Goal
from wrappers.scene import SCENE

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


def potential(shaping: str, observations: np.ndarray, goal: Goal) -> np.ndarray:
    """The mean closeness of gripper to handle and of object to target, for (N, 59) observations.

    The first is measured in metres, and the second as a share of the way from the reset pose.
    A precise goal starts in several places, so its way counts as ten tolerances.
    """
    distance, closeness = SHAPINGS[shaping]
    gripper, _, handle = kinematics(observations, goal)
    from_reset = np.linalg.norm(SCENE.reset_pose[goal.joints] - goal.target)
    whole_way = 10 * goal.tolerance if goal.precise else from_reset
    errors = handle - gripper, (observations[:, goal.observed] - goal.target) / whole_way
    return np.mean([closeness(distance(error)) for error in errors], axis=0)
