"""The kitchen's goals, one row of data each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

THRESHOLD = 0.3
"""The stock kitchen counts a goal as reached within this distance of its target."""

RESTING = 0.12
"""Metres a second below which a loose object may be left."""

OBSERVATION_SIZE = 59
"""9 robot positions, 9 robot velocities, 21 object positions, 20 object velocities."""

ACTION_SIZE = 9


class GoalError(ValueError):
    """A goal that doesn't exist, or isn't available."""


@dataclass(frozen=True)
class Goal:
    """Something in the kitchen to move, and where to."""

    name: str
    first_joint: int
    """Where its joints start in MuJoCo's `qpos`; there is one for each number in `target`."""
    target: tuple[float, ...]
    handle: str
    """The model's site at which the object is held."""
    settled: float
    """The distance at which to hand over. A goal left at `THRESHOLD` comes undone at a touch."""
    loose: bool = False
    """A free body, which can be knocked away, rather than a part on a hinge or a rail."""

    @property
    def joints(self) -> slice:
        """Its place in `qpos`."""
        return slice(self.first_joint, self.first_joint + len(self.target))

    @property
    def observed(self) -> slice:
        """Its place in an observation, where the robot's velocities come before it."""
        return slice(self.joints.start + ACTION_SIZE, self.joints.stop + ACTION_SIZE)

    @property
    def drifting(self) -> list[int]:
        """Where an observation holds its velocity, if it is loose: parts on joints don't drift."""
        return [self.first_joint + 30 + axis for axis in range(3)] if self.loose else []

    def distance(self, observation: np.ndarray) -> np.ndarray:
        """Distance from the target, for observations of shape (..., 59)."""
        error = observation[..., self.observed] - self.target
        return np.sqrt(np.vecdot(error, error))

    def reached(self, observation: np.ndarray) -> bool:
        """Whether the stock kitchen would count the goal in this observation."""
        return bool(self.distance(observation) < THRESHOLD)

    def is_settled(self, observation: np.ndarray) -> bool:
        """Whether it is well inside the threshold, and not about to slide out of it."""
        if self.distance(observation) >= self.settled:
            return False
        return bool(np.linalg.norm(observation[self.drifting]) < RESTING)


GOALS = {
    goal.name: goal
    for goal in (
        Goal("bottom burner", 11, (-0.88, -0.01), "knob2_site", 0.23),
        Goal("top burner", 15, (-0.92, -0.01), "knob4_site", 0.23),
        Goal("light switch", 17, (-0.69, -0.05), "light_site", 0.22),
        Goal("slide cabinet", 19, (0.37,), "slide_site", 0.265),
        Goal("hinge cabinet", 20, (0.0, 1.45), "hinge_site2", 0.21),
        Goal("microwave", 22, (-0.75,), "microhandle_site", 0.23),
        Goal("kettle", 23, (-0.23, 0.75, 1.62, 0.99, 0.0, 0.0, -0.06), "kettle_site", 0.26, True),
    )
}


_OBSERVED = np.r_[tuple(goal.observed for goal in GOALS.values())]
_TARGETS = np.concatenate([goal.target for goal in GOALS.values()])
_STARTS = np.cumsum([0] + [len(goal.target) for goal in GOALS.values()])[:-1]


def reached_goals(observation: np.ndarray) -> set[str]:
    """Every goal that one observation satisfies."""
    squares = np.add.reduceat((observation[_OBSERVED] - _TARGETS) ** 2, _STARTS).tolist()
    return {name for name, square in zip(GOALS, squares, strict=True) if square < THRESHOLD**2}


def find_goal(name: str) -> Goal:
    """The goal with this name, typed in any case, with spaces, `_` or `-`."""
    key = re.sub(r"[\s_-]+", " ", name).strip().lower()
    if key not in GOALS:
        valid = ", ".join(goal.replace(" ", "_") for goal in GOALS)
        raise GoalError(f"unknown goal {name!r}; the goals are {valid}, or all")
    return GOALS[key]


def goal_names(typed: str | Iterable[str]) -> tuple[str, ...]:
    """The proper names of the goals that a user typed, in order; `all` stands for every goal."""
    names: list[str] = []
    for name in [typed] if isinstance(typed, str) else typed:
        names += GOALS if name.strip().lower() == "all" else [find_goal(name).name]
    if not names:
        raise GoalError("no goal was given; name at least one, or all")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GoalError(f"the goal {repeated[0]!r} is given twice; name each goal once")
    return tuple(names)
