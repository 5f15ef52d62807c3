"""The goals that a run knows, in the scene that they belong to."""

import dataclasses
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unicodedata import category

import numpy as np

from wrappers.goals.goal import Goal, GoalError
from wrappers.scene import Scene
from wrappers.scene.names import spelling

MOST_GOALS = 256
"""In one goal file, and in one run."""
_RESERVED = r"reset|con|prn|aux|nul|(com|lpt)\d"  # Windows allows no file of the last names
JOINERS = "\u200c\u200d"
_NAME_BYTES = 200
_MOST_LISTED = 7


class GoalSet(Mapping[str, Goal]):
    """Goals by name: those that a run learns, and those that it leaves alone.

    A goal that is given twice must mean the same. The later one may bring a new `say` or `grasp`.
    """

    def __init__(self, scene: Scene, goals: Iterable[Goal]) -> None:
        self.scene = scene
        self._by_spelling: dict[str, Goal] = {}
        for goal in goals:
            self._check_name(goal.name)
            earlier = self._by_spelling.setdefault(spelling(goal.name), goal)
            if earlier != goal:
                raise GoalError(
                    f"another goal is already called {goal.name!r}, and a name keeps its meaning; "
                    "give this one another name"
                )
            if earlier is not goal:
                restated = dataclasses.replace(earlier, say=goal.say, grasp=goal.grasp)
                self._by_spelling[spelling(goal.name)] = restated
        self._goals = {goal.name: goal for goal in self._by_spelling.values()}

    def __getitem__(self, name: str) -> Goal:
        return self._goals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._goals)

    def __len__(self) -> int:
        return len(self._goals)

    def __repr__(self) -> str:
        return f"GoalSet({self.scene}, {list(self)})"

    def __or__(self, other: Mapping[str, Goal]) -> "GoalSet":
        """These goals, and then those of `other` whose names are new."""
        new = (goal for goal in other.values() if spelling(goal.name) not in self._by_spelling)
        return self.including(new)

    def including(self, goals: str | Goal | Iterable[str | Goal]) -> "GoalSet":
        """These goals, and those among `goals` that are given as a `Goal` rather than by name."""
        added = (goal for goal in as_list(goals) if isinstance(goal, Goal))
        return GoalSet(self.scene, [*self.values(), *added])

    def replacing(self, goals: Iterable[Goal]) -> "GoalSet":
        """As `including`, but these goals also bring their own ways of being practised."""
        given = {goal.name: goal for goal in goals}
        return GoalSet(self.scene, ({**self.including(given.values())} | given).values())

    def only(self, names: Iterable[str]) -> "GoalSet":
        return GoalSet(self.scene, (self[name] for name in names))

    def in_scene(self, scene: Scene) -> "GoalSet":
        """The same goals in a variant of their scene, such as one with a moved part."""
        return GoalSet(scene, self.values())

    def at_gravity(self, gravity: float | None) -> "GoalSet":
        return self.in_scene(self.scene.with_gravity(gravity))

    def reached(self, observation: np.ndarray) -> set[str]:
        """The names of all the goals that one observation satisfies."""
        return {name for name, goal in self._goals.items() if goal.reached(observation)}

    def standing(self, names: Iterable[str], observation: np.ndarray) -> set[str]:
        """Those of these goals that, once done, need no repair in this observation."""
        return {name for name in names if self[name].reached(observation, self[name].slack)}

    def find(self, goal: str | Goal) -> Goal:
        """The goal with this name, typed in any case, with spaces, `_` or `-`."""
        name = goal.name if isinstance(goal, Goal) else goal
        if isinstance(name, str) and spelling(name) in self._by_spelling:
            return self._by_spelling[spelling(name)]
        typed = [known.replace(" ", "_") for known in self]
        close = closest(str(name), self)
        hint = f"did you mean {close[0]}? The" if close else "the"
        more = "; `brigade goals` lists more" if len(typed) > _MOST_LISTED else ""
        listed = ", ".join(typed[:_MOST_LISTED])
        raise GoalError(f"unknown goal {name!r}; {hint} goals are {listed}{more}")

    def names(
        self, typed: str | Goal | Iterable[str | Goal], *, repeats: bool = False
    ) -> tuple[str, ...]:
        """The proper names of the goals that a user typed, in order.

        The name of one of the scene's `groups` stands for its goals. Without `repeats`, each goal
        is kept once.
        """
        if not (names := [self.find(name).name for name in self.ungrouped(typed)]):
            raise GoalError("no goal was given; name at least one")
        return tuple(names if repeats else dict.fromkeys(names))

    def ungrouped(self, typed: str | Goal | Iterable[str | Goal]) -> list[str]:
        """The names as they were typed, with each group's goals in the place of its name."""
        names = (goal.name if isinstance(goal, Goal) else str(goal) for goal in as_list(typed))
        return [one for name in names for one in self.scene.groups.get(spelling(name), [name])]

    def to_table(self) -> dict[str, Any]:
        """The two keys under which a run stores its scene and its goals."""
        rows = {name: goal.to_row() for name, goal in self.items()}
        return {"scene": self.scene.to_table(), "goal_set": rows}

    def store(self, folder: Path) -> dict[str, Any]:
        """As `to_table`, for a file in this folder. A user's model is kept in the folder too."""
        self.scene.model.store(folder)
        return self.to_table()

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path | None = None) -> "GoalSet":
        """The inverse of `store`."""
        scene = Scene.from_table(table["scene"], folder)
        return cls(scene, (Goal.from_row(n, row, scene) for n, row in table["goal_set"].items()))

    def _check_name(self, name: str) -> None:
        taken = spelling(name) in self.scene.groups or re.fullmatch(_RESERVED, spelling(name))
        # Many scripts write their vowels as marks, and join or part letters by unseen characters.
        plain = "".join("a" if category(c)[0] == "M" or c in JOINERS else c for c in name)
        if taken or not re.fullmatch(r"\w[\w -]{0,59}", plain) or len(name.encode()) > _NAME_BYTES:
            raise GoalError(
                f"the goal {name!r} needs a name that could be a file's: up to 60 letters, digits, "
                f"spaces, _ and -, and not {' or '.join([*self.scene.groups, 'reset'])}"
            )


def closest(typed: str, names: Iterable[str]) -> list[str]:
    """The name that was probably meant, if there is one."""
    return difflib.get_close_matches(typed.lower(), [name.replace(" ", "_") for name in names], 1)


def as_list(goals: str | Goal | Iterable[str | Goal]) -> list[str | Goal]:
    """One goal or several, as a list that can be read more than once."""
    return list(goals) if isinstance(goals, Iterable) and not isinstance(goals, str) else [goals]
