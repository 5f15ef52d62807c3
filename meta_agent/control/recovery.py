"""Noticing that a controller is stuck, and lending the arm to another one to get it out."""

from collections.abc import Collection, Sequence

import numpy as np

from wrappers.goals import GOALS

FIRST_PATIENCE = 45
"""Steps that a controller has for travelling to its object and beginning to move it."""
PATIENCE = 20
"""Steps that it may then go without bringing the object closer to its target."""
DETOUR = 8
"""Steps for which another controller takes over."""
_PROGRESS = 0.02


class Recovery:
    """Watches one episode. Actors are deterministic: left alone, a stuck one stays stuck."""

    def __init__(self, controllers: Sequence[str]) -> None:
        self._controllers, self._detours = controllers, 0
        self.begin()

    def begin(self, detour: bool = False) -> None:
        """Starts on a new goal; with a detour, if the direct way has already gone wrong."""
        self._closest, self._patience, self._detour = np.inf, FIRST_PATIENCE, 0
        if detour:
            self._start_detour()

    def whose_turn(self, goal: str, observation: np.ndarray, reached: Collection[str]) -> str:
        """The active goal, except during a detour. Call it once a step."""
        distance = float(GOALS[goal].distance(observation))
        if distance < self._closest - _PROGRESS:
            self._patience = PATIENCE if np.isfinite(self._closest) else self._patience
            self._closest = distance
        self._patience -= 1
        if self._patience < 0:
            self._start_detour()
        # Controllers of goals not yet reached know how to leave a handle without undoing anything.
        others = [other for other in self._controllers if other != goal]
        others = [other for other in others if other not in reached] or others
        if not self._detour or not others:
            return goal
        self._detour -= 1
        return others[self._detours % len(others)]

    def _start_detour(self) -> None:
        self._patience, self._detour = DETOUR + (FIRST_PATIENCE + PATIENCE) // 2, DETOUR
        self._detours += 1
