"""Goals, the places at which they start, what a controller sees of one, and the reward."""

from wrappers.goals.goal import Goal, GoalError
from wrappers.goals.goal_set import GoalSet, as_list
from wrappers.goals.grasp import Grasp

__all__ = ["Goal", "GoalError", "GoalSet", "Grasp", "as_list"]
