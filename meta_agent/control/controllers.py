"""A controller as a policy sees it: a function from an observation to an action."""

import copy
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brigade_errors import InputError
from meta_agent.control.weights import PolicyWeights
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.features import Features
from wrappers.scene import Robot

Controller = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Learned:
    """An actor, behind the features that it reads. They follow the goal as its own run has it."""

    actor: Controller
    goal: Goal
    inputs: tuple[str, ...]
    features: Features

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return self.actor(self.features(observation, self.goal, self.inputs))

    def posed_by(self, other: Features) -> Controller:
        """This controller in another policy, which has those features and knows the layout."""
        own = replace(self, features=copy.copy(self.features))

        def act(observation: np.ndarray) -> np.ndarray:
            own.features.kinematics = other.kinematics
            return own(observation)

        return act


def learned_controllers(weights: PolicyWeights, features: Features) -> dict[str, Controller]:
    """A run's controllers."""
    return {
        name: Learned(weights.actor(name), weights.goal_set[name], network.inputs, features)
        for name, network in weights.controllers.items()
    }


def checked_controllers(
    given: Mapping[Any, Controller], goal_set: GoalSet, features: Features
) -> dict[str, Controller]:
    """A user's controllers by their goals' proper names. Each of their actions will be checked.

    Those of another policy follow the layout of these `features`.
    """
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
        if isinstance(act, Learned) and act.features.scene.has_parts_of(goal_set.scene):
            act = act.posed_by(features)
        controllers[name] = functools.partial(_checked, act, name, goal_set.scene.robot)
    return controllers


def _checked(act: Controller, goal: str, robot: Robot, observation: np.ndarray) -> np.ndarray:
    given = act(observation.copy())  # the copy is the controller's own to change
    return robot.checked_action(given, f"the action of the controller for {goal}").clip(-1.0, 1.0)
