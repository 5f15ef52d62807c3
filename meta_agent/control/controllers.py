"""A controller as a policy sees it: a function from the 59 observed numbers to an action."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from brigade_errors import InputError
from meta_agent.control.weights import PolicyWeights
from wrappers.features import Features
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.scene import ACTION_SIZE

Controller = Callable[[np.ndarray], np.ndarray]


def learned_controllers(weights: PolicyWeights) -> dict[str, Controller]:
    """A run's actors, each behind its goal's features."""
    features = Features(weights.observation)
    return {
        name: functools.partial(_learned, weights.actor(name), features, weights.goal_set[name])
        for name in weights.controllers
    }


def checked_controllers(
    given: Mapping[Any, Controller], goal_set: GoalSet
) -> dict[str, Controller]:
    """A user's controllers by their goals' proper names. Each of their actions will be checked."""
    if not given:
        raise GoalError("no controller was given")
    controllers: dict[str, Controller] = {}
    for goal, act in given.items():
        name = goal_set.find(goal).name
        if name in controllers:
            raise GoalError(f"two controllers are given for {name}")
        if not callable(act):
            raise InputError(
                f"the controller for {name} must be a function from an observation to an action, "
                f"not a {type(act).__name__}"
            )
        controllers[name] = functools.partial(_checked, act, name)
    return controllers


def _learned(
    actor: Controller, features: Features, goal: Goal, observation: np.ndarray
) -> np.ndarray:
    return actor(features(observation, goal))


def _checked(act: Controller, goal: str, observation: np.ndarray) -> np.ndarray:
    given = act(observation.copy())  # the copy is the controller's own to change
    fault = f"a {type(given).__name__} that is not an array of numbers"
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        action = np.asarray(given).astype(np.float64)
        if action.shape == (ACTION_SIZE,) and np.isfinite(action).all():
            return np.clip(action, -1.0, 1.0)
        fault = str(action) if action.shape == (ACTION_SIZE,) else f"the shape {action.shape}"
    raise InputError(
        f"the controller for {goal} must return {ACTION_SIZE} finite numbers, of shape "
        f"({ACTION_SIZE},); it returned {fault}"
    )
