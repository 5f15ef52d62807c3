"""Noticing that a controller is stuck, lending the arm to another one, and at last giving up."""

from collections import Counter, deque
from collections.abc import Collection

import numpy as np

from wrappers.goals import Goal, GoalSet

FIRST_PATIENCE = 35
"""Steps that a controller has for taking hold of its object and beginning to move it."""
PATIENCE = 20
"""Steps that it may then go without bringing the object closer to its target."""
DETOUR = 8
"""Steps for which another controller takes over."""
BACKING_OFF = 2 * DETOUR
"""The same after a missed grasp. From nearer by, the controller would miss in the same way."""
HOPELESS = 400
"""A goal is given up after so many of its own steps without coming closer than it has been."""
_PROGRESS = 0.02
"""The fall in a goal's distance that counts as coming closer, unless its tolerance is less."""
_SETBACK = 4
"""A controller that has pushed its joint so many tolerances the wrong way gets a detour at once."""
_TRAVEL, _TRAVEL_STEPS = 0.4, 8
"""An arm is on its way while a joint has turned by so many radians in so many steps. Such steps
don't count against its patience, since some handles are a long way round."""


class Recovery:
    """Watches one episode. Actors are deterministic: left alone, a stuck one stays stuck."""

    def __init__(self, goals: GoalSet) -> None:
        """`goals` are those that have controllers."""
        self._goals, self._detours = goals, 0
        self._angles = deque[np.ndarray](maxlen=_TRAVEL_STEPS + 1)
        self._undoings: Counter[str | None] = Counter()
        self._commands_over, self._efforts = 0, dict[Goal, tuple[float, int]]()
        self.begin(None)

    def blame(self, goal: str | None) -> None:
        """Notes that this goal's controller has undone another goal."""
        self._undoings[goal] += goal is not None

    def begin(self, goal: str | None) -> None:
        """Starts on a goal. A controller that has undone others twice would do so again from the
        same hand-over, so it starts with a detour."""
        self._closest, self._patience, self._detour = np.inf, FIRST_PATIENCE, 0
        if self._undoings[goal] > 1:
            self._start_detour()

    def whose_turn(
        self, goal: Goal, observation: np.ndarray, reached: Collection[str], in_hand: bool
    ) -> str:
        """Whose controller acts: the active goal's, except during a detour. Call it once a step."""
        distance, margin = float(goal.distance(observation)), min(_PROGRESS, goal.tolerance)
        lies_loose = goal.carries and not (in_hand or goal.name in reached)
        if distance < self._closest - margin:
            self._patience = PATIENCE if np.isfinite(self._closest) else self._patience
            self._closest = distance
        elif distance > self._closest + margin and lies_loose:  # the gripper has missed, and shoves
            self._closest = distance
            self._start_detour(BACKING_OFF)
        elif distance > self._closest + _SETBACK * goal.tolerance and not goal.part.is_free_body:
            self._closest, self._patience = distance, -1
        self._angles.append(observation[self._goals.scene.robot.arm.observed])
        travels = np.abs(self._angles[-1] - self._angles[0]).max() > _TRAVEL
        if not (travels or goal.is_settled(observation)):  # letting go takes some steps
            self._patience -= 1
        if self._patience < 0:
            self._start_detour()
        if not self._detour or not (others := self._stand_ins(goal, reached, in_hand)):
            return goal.name
        self._detour -= 1
        return others[self._detours % len(others)].name

    def _stand_ins(self, goal: Goal, reached: Collection[str], in_hand: bool) -> list[Goal]:
        """Who may take a detour. Controllers of a carried body know how to keep hold of it. Those
        of goals not yet reached know how to leave a handle without undoing anything."""
        others = [other for other in self._goals.values() if other.name != goal.name]
        carriers = [one for one in others if in_hand and one.part == goal.part and one.carries]
        return carriers or [one for one in others if one.name not in reached] or others

    def _start_detour(self, steps: int = DETOUR) -> None:
        self._patience, self._detour = steps + (FIRST_PATIENCE + PATIENCE) // 2, steps
        self._detours += 1

    def is_hopeless(self, goal: Goal | None, observation: np.ndarray, commands_over: int) -> bool:
        """Whether to give up the active goal. Call it once a step.

        It counts the goal's steps in vain since a command was last done. Unlike patience, that goes
        on over repairs, so that two goals that keep undoing each other are not tried for ever.
        """
        if commands_over != self._commands_over or goal is None:
            self._commands_over, self._efforts = commands_over, {}
        if goal is None:
            return False
        distance = goal.distance(observation)
        closest, in_vain = self._efforts.get(goal, (np.inf, 0))
        closer = distance < closest - min(_PROGRESS, goal.tolerance)
        self._efforts[goal] = (float(distance), 0) if closer else (closest, in_vain + 1)
        return self._efforts[goal][1] >= HOPELESS and not goal.is_done(observation)
