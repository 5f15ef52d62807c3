"""Leaving a part so that any other goal can follow: in place, square, and with the hand clear.

A controller that ends like this is the only one that has to learn how to let go of its handle.
"""

import math

import numpy as np

from wrappers.features import kinematics
from wrappers.goals import Goal

CLEAR = 0.16
"""The gripper is clear of a handle at this many metres from its site."""
SQUARE = 0.35
"""A free body is square within this many radians of its heading at the reset. Without such a limit
it would turn a little at every move, until its handle could not be grasped."""


def heading(goal: Goal, observation: np.ndarray) -> float:
    """The angle by which the goal's free body is turned about the vertical, or 0 for a joint."""
    if not goal.loose:
        return 0.0
    w, _, _, z = observation[goal.observed.start + 3 :][:4].tolist()
    return math.remainder(2 * math.atan2(z, w), math.tau)


def set_heading(goal: Goal, qpos: np.ndarray, angle: float) -> None:
    """Stands the goal's free body upright in `qpos`, turned by this angle about the vertical."""
    qpos[goal.joints.stop + 1 :][:4] = np.cos(angle / 2), 0.0, 0.0, np.sin(angle / 2)


def may_let_go(goal: Goal, observation: np.ndarray) -> bool:
    """Whether the goal is settled, and its part is square."""
    return goal.is_settled(observation) and abs(heading(goal, observation)) < SQUARE


def has_left(goal: Goal, observation: np.ndarray) -> bool:
    """Whether, besides that, the gripper is clear of the handle."""
    if not may_let_go(goal, observation):
        return False
    gripper, _, handle = kinematics(observation[None], goal)
    return math.dist(gripper[0], handle[0]) > CLEAR
