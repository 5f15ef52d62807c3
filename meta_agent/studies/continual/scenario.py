"""What a continual-learning experiment asks for, and the figures that answer it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import SettingError, checked
from sac.settings import PositiveCount
from wrappers.kitchen import known_goals


@dataclass(frozen=True)
class Task:
    """A goal, and the practice steps to spend on it."""

    goal: str
    steps: int


@dataclass(frozen=True)
class Scenario:
    """Training tasks in order. After each, all their goals are tested, and those in `tests`.

    `goal_file` declares goals of your own.
    """

    tasks: Sequence[Task]
    tests: Sequence[str] = ()
    goal_file: str | Path | None = None

    def __post_init__(self) -> None:
        known, _ = known_goals(self.goal_file)
        goals = known.names(task.goal for task in self.tasks)
        if len(goals) != len(self.tasks):
            raise SettingError("each task needs one goal of its own, and not `all` or `full`")
        budgets = [checked("steps", PositiveCount, task.steps) for task in self.tasks]
        tasks = map(Task, goals, budgets)
        tests = dict.fromkeys((*goals, *(known.names(self.tests) if self.tests else ())))
        object.__setattr__(self, "tasks", tuple(tasks))
        object.__setattr__(self, "tests", tuple(tests))


def area(curve: Sequence[Sequence[float]]) -> float:
    """The mean height of a learning curve of (step, success) points."""
    steps, success = np.transpose(curve)
    return float(np.trapezoid(success, steps) / steps[-1])


def summarise(stages: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """The headline figures, from each stage's `goal`, `success` by test, `auc` and `scratch_auc`.

    A goal that is perfect from scratch leaves no room for transfer, and does not count towards it.
    """
    last = stages[-1]["success"]
    drops = [stage["success"][stage["goal"]] - last[stage["goal"]] for stage in stages]
    gains = [
        (stage["auc"] - stage["scratch_auc"]) / (1 - stage["scratch_auc"])
        for stage in stages
        if stage["scratch_auc"] < 1
    ]
    return {
        "average_success": round(statistics.fmean(last.values()), 4),
        "forgetting": round(statistics.fmean(drops), 4),
        "forward_transfer": round(statistics.fmean(gains), 4) if gains else None,
    }
