"""Goals as values, and the one definition of success. `GOALS` is the stock set."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import InputError
from wrappers.scene import SCENE, Joint

RESTING = 0.12
"""The speed, in metres a second, below which a free body may be left."""


class GoalError(InputError):
    """A goal that doesn't exist, isn't available, or makes no sense."""


@dataclass(frozen=True)
class Goal:
    """Something in the kitchen to move, and where to. Distances are in the joints' own units."""

    name: str
    joint_names: tuple[str, ...]
    """The joints that it moves. They follow one another in the model."""
    target: tuple[float, ...]
    """The values that those joints should have."""
    handle: str
    """The model's site at which the object is held."""
    tolerance: float
    """The goal is reached within this distance of its target."""
    settled: float
    """The smaller distance at which to hand over. A goal left at the edge of its tolerance would
    come undone at a touch."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "joint_names", tuple(self.joint_names))
        object.__setattr__(self, "target", tuple(map(float, self.target)))
        if fault := self._fault():
            raise GoalError(f"the goal {self.name!r} {fault}")

    @cached_property
    def joints(self) -> slice:
        """Its place in `qpos`."""
        return slice(self._joints[0].qpos.start, self._joints[-1].qpos.stop)

    @cached_property
    def observed(self) -> slice:
        """Its place in an observation."""
        return slice(self._joints[0].observed.start, self._joints[-1].observed.stop)

    @property
    def first_joint(self) -> int:
        """Where its joints start in `qpos`."""
        return int(self.joints.start)

    @cached_property
    def loose(self) -> bool:
        """Whether it moves a free body, which can be knocked away, or a part on a hinge or rail."""
        return self._joints[0].free

    @cached_property
    def drifting(self) -> list[int]:
        """Where an observation holds a free body's linear velocity. Other parts don't drift."""
        first = self._joints[0].observed_velocity.start
        return list(range(first, first + 3)) if self.loose else []

    def distance(self, observation: np.ndarray) -> np.ndarray:
        """The distance from the target, for observations of shape (..., 59)."""
        error = observation[..., self.observed] - self.target
        return np.sqrt(np.vecdot(error, error))

    def reached(self, observation: np.ndarray) -> bool:
        """Whether this observation is within the goal's tolerance."""
        return bool(self.distance(observation) < self.tolerance)

    def is_settled(self, observation: np.ndarray) -> bool:
        """Whether it is well inside the tolerance, and not about to slide out of it."""
        if self.distance(observation) >= self.settled:
            return False
        return bool(np.linalg.norm(observation[self.drifting]) < RESTING)

    @property
    def _joints(self) -> list[Joint]:
        return [SCENE.joints[name] for name in self.joint_names]

    def _fault(self) -> str | None:
        parts = [name for name in SCENE.joints if name not in SCENE.action_names]
        if not re.fullmatch(r"\w[\w -]*", self.name) or _key(self.name) in ("all", "reset"):
            return "needs a name of letters, digits, spaces, _ and -, other than all and reset"
        if not self.joint_names or set(self.joint_names) - set(parts):
            return f"must move some of the joints {', '.join(parts)}"
        if any(a.qpos.stop != b.qpos.start for a, b in itertools.pairwise(self._joints)):
            return f"needs joints that follow one another in the model: {', '.join(parts)}"
        start = SCENE.reset_pose[self.joints]
        if len(self.target) != len(start) or not np.isfinite(self.target).all():
            return f"needs a target of {len(start)} finite numbers"
        if self.handle not in SCENE.sites:
            return f"needs one of the sites {', '.join(SCENE.sites)} as its handle"
        if not 0 < self.settled <= self.tolerance:
            return "needs a settled distance above 0 and within its tolerance"
        if self.reached(SCENE.observe(SCENE.reset_pose)):
            return "is already reached when an episode starts"
        return None


class GoalSet(Mapping[str, Goal]):
    """The goals that a run knows, by name: those that it learns, and those that it leaves alone."""

    def __init__(self, goals: Iterable[Goal]) -> None:
        self._by_key: dict[str, Goal] = {}
        for goal in goals:
            if self._by_key.setdefault(_key(goal.name), goal) != goal:
                raise GoalError(f"another goal is already called {goal.name!r}; rename this one")
        self._goals = {goal.name: goal for goal in self._by_key.values()}
        # `reached` runs at every step, so it measures all the goals in one pass over these.
        self._observed = np.r_[tuple(goal.observed for goal in self.values())]
        self._targets = np.concatenate([goal.target for goal in self.values()])
        self._starts = np.cumsum([0] + [len(goal.target) for goal in self.values()])[:-1]
        self._limits = np.array([goal.tolerance for goal in self.values()]) ** 2

    def __getitem__(self, name: str) -> Goal:
        return self._goals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._goals)

    def __len__(self) -> int:
        return len(self._goals)

    def __repr__(self) -> str:
        return f"GoalSet({list(self.values())})"

    def __or__(self, other: Mapping[str, Goal]) -> "GoalSet":
        """These goals, and then those of `other` whose names are new."""
        return self.including(g for g in other.values() if _key(g.name) not in self._by_key)

    def including(self, goals: str | Goal | Iterable[str | Goal]) -> "GoalSet":
        """These goals, and those among `goals` that are given as a `Goal` rather than by name."""
        return GoalSet([*self.values(), *(g for g in as_list(goals) if isinstance(g, Goal))])

    def reached(self, observation: np.ndarray) -> set[str]:
        """The names of all the goals that one observation satisfies."""
        squares = np.add.reduceat((observation[self._observed] - self._targets) ** 2, self._starts)
        return set(itertools.compress(self._goals, (squares < self._limits).tolist()))

    def find(self, goal: str | Goal) -> Goal:
        """The goal with this name, typed in any case, with spaces, `_` or `-`."""
        name = goal.name if isinstance(goal, Goal) else goal
        if not isinstance(name, str) or _key(name) not in self._by_key:
            valid = ", ".join(known.replace(" ", "_") for known in self)
            raise GoalError(f"unknown goal {name!r}; the goals are {valid}, or all")
        return self._by_key[_key(name)]

    def names(self, typed: str | Goal | Iterable[str | Goal]) -> tuple[str, ...]:
        """The proper names of the goals that a user typed, in order. `all` is the stock seven."""
        names: list[str] = []
        for goal in as_list(typed):
            everything = isinstance(goal, str) and _key(goal) == "all"
            names += GOALS if everything else [self.find(goal).name]
        if not names:
            raise GoalError("no goal was given; name at least one, or all")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise GoalError(f"the goal {repeated[0]!r} is given twice; name each goal once")
        return tuple(names)

    def to_table(self) -> dict[str, dict[str, Any]]:
        """The form in which a run stores its goals, which is that of stock_goals.toml."""
        return {
            name: {
                "joints": list(goal.joint_names),
                "target": list(goal.target),
                "handle": goal.handle,
                "tolerance": goal.tolerance,
                "settled": goal.settled,
            }
            for name, goal in self.items()
        }

    @classmethod
    def from_table(cls, table: Mapping[str, Mapping[str, Any]]) -> "GoalSet":
        """The inverse of `to_table`."""
        return cls(
            Goal(
                name, *(row[key] for key in ("joints", "target", "handle", "tolerance", "settled"))
            )
            for name, row in table.items()
        )


def as_list(goals: str | Goal | Iterable[str | Goal]) -> list[str | Goal]:
    """One goal or several, as a list that can be read more than once."""
    return [goals] if isinstance(goals, str | Goal) else list(goals)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().lower()


GOALS = GoalSet.from_table(
    tomllib.loads(Path(__file__).with_name("stock_goals.toml").read_text("utf-8"))["goals"]
)
