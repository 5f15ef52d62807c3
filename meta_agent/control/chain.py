"""The hand-over from one controller to the next. Training, tests and `Policy` all use this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wrappers.goals import GOALS

LINGER = 5
"""A goal that is reached, but not yet settled, is handed over after this many steps even so."""


@dataclass
class Chain:
    """The goals that remain in an episode, the active one first."""

    goals: list[str]
    carry_action: bool = True
    last_action: np.ndarray | None = None
    carrying: bool = False
    """Whether the next action is the last one again, as it is straight after a hand-over."""
    lingered: int = 0

    @property
    def active(self) -> str:
        return self.goals[0]

    def act(self, choose: Callable[[], np.ndarray]) -> np.ndarray:
        """The next action: the carried one if it is due, else the active controller's choice."""
        if not self.carrying or self.last_action is None:
            self.last_action = choose()
        self.carrying = False
        return self.last_action

    def is_finished(self, observation: np.ndarray) -> bool:
        """Whether the active goal is done well enough to leave. Call it once a step."""
        goal = GOALS[self.active]
        self.lingered = self.lingered + 1 if goal.reached(observation) else 0
        return self.lingered >= LINGER or (self.lingered > 0 and goal.is_settled(observation))

    def hand_over(self, goals: list[str]) -> None:
        """Goes on to the first of these goals, from wherever the robot is."""
        self.goals, self.carrying, self.lingered = goals, self.carry_action, 0
