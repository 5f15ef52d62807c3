"""A controller as a policy sees it: a function from an observation to an action."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from brigade_errors import InputError
from meta_agent.control.weights import PolicyWeights
from wrappers.goals import GoalError, GoalSet
from wrappers.goals.features import Features
from wrappers.scene import Robot

Controller = Callable[[np.ndarray], np.ndarray]


def learned_controllers(weights: PolicyWeights, features: Features) -> dict[str, Controller]:
    """A run's actors, each behind the features that it reads."""
    return {
        name: functools.partial(
            _learned,
            weights.actor(name),
            functools.partial(
                features, goal=weights.goal_set[name], inputs=weights.controllers[name].inputs
            ),
        )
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
        controllers[name] = functools.partial(_checked, act, name, goal_set.scene.robot)
    return controllers


def _learned(actor: Controller, features: Controller, observation: np.ndarray) -> np.ndarray:
    return actor(features(observation))


def _checked(act: Controller, goal: str, robot: Robot, observation: np.ndarray) -> np.ndarray:
    given = act(observation.copy())  # the copy is the controller's own to change
    return robot.checked_action(given, f"the action of the controller for {goal}").clip(-1.0, 1.0)
