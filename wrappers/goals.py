"""Goals as values, and the one definition of success. `GOALS` is the stock set."""

import itertools
import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import InputError
from wrappers.grasp import Grasp
from wrappers.parts import PARTS, Part
from wrappers.scene import SCENE, Joint

RESTING = 0.12
"""The speed, in metres a second, below which a free body may be left."""
STILL_SECONDS = 0.25
"""A precise goal's part is still if it would take this long to cross the goal's tolerance."""
UPRIGHT = float(np.cos(np.radians(10)))
"""The cosine of the greatest tilt at which a free body counts as upright."""
STANDING = 0.015
"""A free body stands if it is less than so many metres above its height at the reset."""
SLACK = 2.0
"""Once done, a precise goal still stands within this many times its tolerance."""
MARGIN = 0.9
"""A policy sees only noisy numbers, so it keeps to this share of the limits on speed and slack."""
FULL_FILE = Path(__file__).with_name("full_goals.toml")

_RESERVED = (
    r"all|full|reset|con|prn|aux|nul|(com|lpt)\d"  # Windows allows no file of the last names
)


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
    precise: bool = False
    """Whether it is a goal as files declare them. Such a goal moves one part, starts wherever other
    goals put that part, and is done only once the part is still. A free body's target is then its
    x and y, where it must stand upright."""
    say: tuple[str, ...] = field(default=(), compare=False)
    """Ways to ask for it in words."""
    grasp: Grasp | None = field(default=None, compare=False)
    """The teacher's grasp, if it is not to be searched for."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "joint_names", tuple(self.joint_names))
        object.__setattr__(self, "target", tuple(map(float, self.target)))
        object.__setattr__(self, "say", tuple(self.say))
        if fault := self._fault():
            raise GoalError(f"the goal {self.name!r} {fault}")

    @cached_property
    def joints(self) -> slice:
        """Its place in `qpos`."""
        start = self._joints[0].qpos.start
        return slice(start, start + len(self.target))

    @cached_property
    def observed(self) -> slice:
        """Its place in an observation."""
        start = self._joints[0].observed.start
        return slice(start, start + len(self.target))

    @cached_property
    def part(self) -> Part:
        """The part that the robot moves. A stock goal's other joints follow it, or stay shut."""
        parts = [PARTS[name] for name in self.joint_names if name in PARTS]
        return next((part for part in parts if part.handle == self.handle), parts[0])

    @cached_property
    def place(self) -> tuple[float, ...]:
        """Where it puts that part."""
        return self.target[self.part.qpos.start - self.first_joint :][: len(self.part.rest)]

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
        """Where an observation holds the velocity that must die down before a hand-over. Of the
        stock goals, only a free body's has to."""
        first = self._joints[0].observed_velocity.start
        return list(range(first, first + (len(self.target) if self.precise else 3 * self.loose)))

    @property
    def still(self) -> float:
        """The speed below which it counts as being at rest."""
        return self.tolerance / STILL_SECONDS if self.precise else RESTING

    def distance(self, observation: np.ndarray) -> np.ndarray:
        """The distance from the target, for observations of shape (..., 59)."""
        error = observation[..., self.observed] - self.target
        return np.sqrt(np.vecdot(error, error))

    def reached(self, observation: np.ndarray, slack: float = 1.0) -> bool:
        """Whether this observation is within the tolerance, times `slack` for a precise goal."""
        if not self.precise:
            return bool(self.distance(observation) < self.tolerance)
        return bool(
            self.distance(observation) < slack * self.tolerance and self.stands(observation)
        )

    def is_done(self, observation: np.ndarray) -> bool:
        """Success: the goal is reached and, if it is precise, its part is still."""
        return self.reached(observation) and (
            not self.precise or self._speed(observation) < self.still
        )

    def is_settled(self, observation: np.ndarray) -> bool:
        """Whether it is well inside the tolerance, and not about to slide out of it."""
        if self.distance(observation) >= self.settled or not self.reached(observation):
            return False
        return self._speed(observation) < self.still * (MARGIN if self.precise else 1)

    def is_apart_from(self, other: "Goal") -> bool:
        """For two goals on one part, whether no position of it could satisfy both."""
        return math.dist(self.place, other.place) > self.tolerance + other.tolerance

    def stands(self, observation: np.ndarray) -> bool:
        """Whether its part, if that is a free body, is upright and on the worktop."""
        if not self.loose:
            return True
        _, _, height, w, x, y, z = observation[self._joints[0].observed].tolist()
        upright = 1 - 2 * (x * x + y * y) / (w * w + x * x + y * y + z * z or 1) > UPRIGHT
        return bool(upright and height < SCENE.reset_pose[self.joints.stop] + STANDING)

    def _speed(self, observation: np.ndarray) -> float:
        return float(np.linalg.norm(observation[self.drifting]))

    @property
    def _joints(self) -> list[Joint]:
        return [SCENE.joints[name] for name in self.joint_names]

    def _fault(self) -> str | None:
        parts = [name for name in SCENE.joints if name not in SCENE.action_names]
        if not re.fullmatch(r"\w[\w -]{0,59}", self.name) or re.fullmatch(
            _RESERVED, _key(self.name)
        ):
            return (
                "needs a name that could be a file's: up to 60 letters, digits, spaces, _ and -, "
                "and not all, full or reset"
            )
        if (
            not self.joint_names
            or set(self.joint_names) - set(parts)
            or not PARTS.keys() & self.joint_names
        ):
            return f"must move some of the joints {', '.join(parts)}"
        if any(a.qpos.stop != b.qpos.start for a, b in itertools.pairwise(self._joints)):
            return f"needs joints that follow one another in the model: {', '.join(parts)}"
        size = (
            len(self.part.rest) if self.precise else self._joints[-1].qpos.stop - self.first_joint
        )
        if len(self.target) != size or not np.isfinite(self.target).all():
            return f"needs a target of {size} finite numbers"
        if self.handle not in SCENE.sites:
            return f"needs one of the sites {', '.join(SCENE.sites)} as its handle"
        if not 0 < self.settled <= self.tolerance:
            return "needs a settled distance above 0 and within its tolerance"
        if not self.precise and self.reached(SCENE.observe(SCENE.reset_pose)):
            return "is already reached when an episode starts"
        return None


class GoalSet(Mapping[str, Goal]):
    """The goals that a run knows, by name: those that it learns, and those that it leaves alone."""

    def __init__(self, goals: Iterable[Goal]) -> None:
        self._by_key: dict[str, Goal] = {}
        for goal in goals:
            if self._by_key.get(_key(goal.name), goal) != goal:
                raise GoalError(
                    f"another goal is already called {goal.name!r}, and a name keeps its meaning; "
                    "give this one another name"
                )
            self._by_key[_key(goal.name)] = goal
        self._goals = {goal.name: goal for goal in self._by_key.values()}
        # `reached` runs at every step, so it measures all the goals in one pass over these.
        self._observed = np.r_[tuple(goal.observed for goal in self.values())]
        self._targets = np.concatenate([goal.target for goal in self.values()])
        self._starts = np.cumsum([0] + [len(goal.target) for goal in self.values()])[:-1]
        self._limits = np.array([goal.tolerance for goal in self.values()]) ** 2
        slack = [SLACK * MARGIN if goal.precise else 1.0 for goal in self.values()]
        self._slack_limits = self._limits * np.square(slack)
        self._bodies = {goal.name for goal in self.values() if goal.precise and goal.loose}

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
        return self._within(observation, self._limits)

    def standing(self, names: Iterable[str], observation: np.ndarray) -> set[str]:
        """Those of these goals that still count once done. The precise ones have some slack."""
        return self._within(observation, self._slack_limits).intersection(names)

    def needed_for(self, names: Iterable[str]) -> "GoalSet":
        """The set that a run of these goals keeps. Precise goals matter only to one another."""
        if self.any_precise(names):
            return self
        return GoalSet(goal for goal in self.values() if not goal.precise)

    def any_precise(self, names: Iterable[str]) -> bool:
        """Whether one of these goals is precise. Their episodes then follow that kind's rules."""
        return any(self[name].precise for name in names)

    def find(self, goal: str | Goal) -> Goal:
        """The goal with this name, typed in any case, with spaces, `_` or `-`."""
        name = goal.name if isinstance(goal, Goal) else goal
        if not isinstance(name, str) or _key(name) not in self._by_key:
            valid = ", ".join(known.replace(" ", "_") for known in self if known not in _FULL)
            more = "; `brigade goals` lists more" if self.keys() & _FULL else ""
            raise GoalError(f"unknown goal {name!r}; the goals are {valid}, or all{more}")
        return self._by_key[_key(name)]

    def names(
        self, typed: str | Goal | Iterable[str | Goal], *, repeats: bool = False
    ) -> tuple[str, ...]:
        """The proper names of the goals that a user typed, in order.

        `all` stands for the stock seven, and `full` for the built-in twenty. Goals may repeat if
        there is a precise one among them. Without `repeats`, each is then kept once.
        """
        names: list[str] = []
        for goal in as_list(typed):
            group = {"all": GOALS, "full": _FULL}.get(_key(goal) if isinstance(goal, str) else "")
            names += [self.find(member).name for member in group or [goal]]
        if not names:
            raise GoalError("no goal was given; name at least one, or all")
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated and not self.any_precise(names):
            raise GoalError(f"the goal {repeated[0]!r} is given twice; name each goal once")
        return tuple(names if repeats else dict.fromkeys(names))

    def to_table(self) -> dict[str, dict[str, Any]]:
        """The form in which a run stores its goals, which is that of stock_goals.toml."""
        return {
            name: {
                "joints": list(goal.joint_names),
                "target": list(goal.target),
                "handle": goal.handle,
                "tolerance": goal.tolerance,
                "settled": goal.settled,
                "precise": goal.precise,
                "say": list(goal.say),
                "grasp": goal.grasp and goal.grasp.to_table(),
            }
            for name, goal in self.items()
        }

    @classmethod
    def from_table(cls, table: Mapping[str, Mapping[str, Any]]) -> "GoalSet":
        """The inverse of `to_table`."""
        return cls(
            Goal(
                name=name,
                joint_names=row["joints"],
                target=row["target"],
                handle=row["handle"],
                tolerance=row["tolerance"],
                settled=row["settled"],
                precise=row.get("precise", False),
                say=row.get("say", ()),
                grasp=Grasp(**row["grasp"]) if row.get("grasp") else None,
            )
            for name, row in table.items()
        )

    def _within(self, observation: np.ndarray, limits: np.ndarray) -> set[str]:
        """The goals whose squared distances are below these limits, and whose bodies stand."""
        squares = np.add.reduceat((observation[self._observed] - self._targets) ** 2, self._starts)
        near = set(itertools.compress(self._goals, (squares < limits).tolist()))
        return near - {name for name in near & self._bodies if not self[name].stands(observation)}


def as_list(goals: str | Goal | Iterable[str | Goal]) -> list[str | Goal]:
    """One goal or several, as a list that can be read more than once."""
    return [goals] if isinstance(goals, str | Goal) else list(goals)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().lower()


GOALS = GoalSet.from_table(
    tomllib.loads(Path(__file__).with_name("stock_goals.toml").read_text("utf-8"))["goals"]
)
_FULL = tuple(tomllib.loads(FULL_FILE.read_text("utf-8"))["goals"])
