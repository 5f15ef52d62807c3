"""The hand-over from one controller to the next, and the repair of a goal that has come undone.

Practice, the teacher's demonstrations and `Policy` all go from goal to goal by these rules.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from wrappers.goals import GoalSet
from wrappers.leaving import has_left

LINGER = 5
"""A goal that is done, but not yet settled, is handed over after this many steps even so."""
LEAVING = 30
"""In a test, a controller that lets go has this many steps for it once its goal is done."""


@dataclass
class Chain:
    """An episode's way through its goals. The kitchen is not reset between them."""

    goals: list[str]
    """The goals that remain, the active one first."""
    carry_action: bool = True
    """Whether a controller's first action is the last action of the one before."""
    last_action: np.ndarray | None = None
    carrying: bool = False
    """Whether the next action is to be that carried one."""
    lingered: int = 0
    """For how many steps the active goal has been done: in a row, or in all while letting go."""
    completed: list[str] = field(default_factory=list)
    """The goals that are done and should stay so, in the order in which to repair them."""

    @property
    def active(self) -> str:
        return self.goals[0]

    def act(self, choose: Callable[[], np.ndarray]) -> np.ndarray:
        """The next action: the carried one if it is due, else the active controller's choice."""
        if not self.carrying or self.last_action is None:
            self.last_action = choose()
        self.carrying = False
        return self.last_action

    def is_finished(
        self, goal_set: GoalSet, observation: np.ndarray, letting_go: Collection[str] = ()
    ) -> bool:
        """Whether the active goal is done well enough to hand over. Call it once a step.

        The controllers of the goals in `letting_go` go on until the gripper is clear.
        """
        goal = goal_set[self.active]
        done = goal.is_done(observation)
        if goal.name in letting_go:
            self.lingered += done
            return (done and self.lingered >= LEAVING) or has_left(goal, observation)
        self.lingered = self.lingered + 1 if done else 0
        return self.lingered >= LINGER or (self.lingered > 0 and goal.is_settled(observation))

    def undone(self, standing: Collection[str]) -> list[str]:
        """The completed goals that are not among those `standing` now."""
        return [goal for goal in self.completed if goal not in standing]

    def hand_over(self, goals: Sequence[str]) -> None:
        """Goes on to the first of these goals, from wherever the robot is."""
        self.goals, self.carrying, self.lingered = list(goals), self.carry_action, 0

    def repair(self, standing: Collection[str], then: Sequence[str]) -> None:
        """Hands over to whatever has come undone, and after that to the goals in `then`.

        Repairs come first because the kitchen ends an episode as soon as its last goal is reached.
        """
        self.hand_over([*self.undone(standing), *then])
