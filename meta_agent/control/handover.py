"""The hand-over from one controller to the next. Nothing is reset there."""

import dataclasses
from collections.abc import Callable

import numpy as np

from wrappers.goals import Goal
from wrappers.scene import Kinematics

_LINGER, _LEAVING, _GOING_HOME = 5, 30, 60


def most_lingering(goal: Goal) -> int:
    """For how many steps a goal may be done before a policy hands over, whether or not its
    controller has left the part as practice asks. One that lets go needs more."""
    if goal.goes_home:
        return _GOING_HOME
    return _LEAVING if goal.clear else _LINGER


class HandOver:
    """Follows whose turn it is. With `carry_action`, a controller's first action is the last action
    of the one before."""

    def __init__(self, carry_action: bool) -> None:
        self.goal: Goal | None = None
        """The active goal."""
        self._carry_action, self._carrying, self._lingered = carry_action, False, 0
        self._has_acted = False
        self._last_action: np.ndarray | None = None

    def begin(self, goal: Goal | None) -> None:
        """Goes on to this goal, from wherever the robot is. No action is carried over a rest."""
        self.goal, self._carrying, self._lingered = goal, self._carry_action, 0
        self._has_acted = False
        if goal is None:
            self._last_action = None

    def act(self, choose: Callable[[], np.ndarray]) -> np.ndarray:
        """The next action: the carried one if it is due, else the active controller's choice."""
        if not self._carrying or self._last_action is None:
            self._last_action = choose()
        self._carrying, self._has_acted = False, True
        return self._last_action

    def is_due(self, observation: np.ndarray, kinematics: Kinematics) -> bool:
        """Whether the active goal is done well enough to hand over. Call it once a step."""
        if (goal := self.goal) is None or not goal.is_done(observation):
            return False
        self._lingered += 1
        if not self._has_acted:  # it has not taken the arm anywhere, so it need not take it home
            goal = dataclasses.replace(goal, home=())
        return self._lingered >= most_lingering(goal) or goal.has_left(observation, kinematics)
