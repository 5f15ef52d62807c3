"""What a continual-learning experiment asks for and refuses, and the figures that answer it."""

import hashlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import SettingError, argument, checked
from buffers.episode import checksum
from checkpoints.files import CheckpointError, read_versioned
from checkpoints.migrations import migrate_scenario
from meta_agent.config.settings import Config
from meta_agent.config.values import BUDGETS, configure, flatten
from meta_agent.data.preparing import require_successes
from meta_agent.data.recordings import Recording
from meta_agent.studies.continual.methods import Method, Separate
from sac.settings import PositiveCount
from wrappers.goals import GoalSet
from wrappers.known import known_goals


@dataclass(frozen=True)
class Task:
    """A goal, and the practice steps to spend on it."""

    goal: str
    steps: int


@dataclass(frozen=True)
class Scenario:
    """Training tasks in order. After each, all their goals are tested, and those in `tests`.

    `goal_file` declares goals of your own, and `scene` is a scene file in place of the kitchen.
    """

    tasks: Sequence[Task]
    tests: Sequence[str] = ()
    goal_file: str | Path | None = None
    scene: str | Path | None = None

    def __post_init__(self) -> None:
        known, _ = known_goals(self.goal_file, scene=self.scene)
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
    areas = ((stage["auc"], stage["scratch_auc"]) for stage in stages)
    gains = [(own - scratch) / (1 - scratch) for own, scratch in areas if scratch < 1]
    return {
        "average_success": round(statistics.fmean(last.values()), 4),
        "forgetting": round(statistics.fmean(drops), 4),
        "forward_transfer": round(statistics.fmean(gains), 4) if gains else None,
    }


def stage_configs(
    scenario: Scenario, method: Method, config: Config, recordings: Mapping[str, list[Recording]]
) -> list[Config]:
    """Each stage's settings: its goal, its budget, and the sources of `recordings` that show it."""
    values = flatten(config)
    for name in (*BUDGETS, "init_from"):
        if values[name] not in (None, ()):
            raise SettingError(
                f"{argument(name)} does not apply here: each stage has its own budget of steps, "
                "and starts from what the method chooses"
            )
    if not (config.eval_episodes and config.test_episodes):
        raise SettingError(
            f"{argument('eval_episodes')} and {argument('test_episodes')} must be at least 1 "
            "in a scenario"
        )
    if config.world.observation == "raw" and type(method) is not Separate:
        raise SettingError(
            f"{argument('observation', 'raw')} has another width for each goal, so no network can "
            f"pass from one to the next; use another set, or {argument('method', 'separate')}"
        )
    shown = {path: require_successes(path, one, config.goals) for path, one in recordings.items()}
    return [
        configure(
            {"goals": [task.goal], "steps": task.steps}
            | {"demos": [source for source in shown if task.goal in shown[source]]},
            config,
        )
        for task in scenario.tasks
    ]


def recordings_digest(recordings: Mapping[str, list[Recording]]) -> str:
    """Knows the recordings by their episodes, wherever their files lie."""
    files = (recording for found in recordings.values() for recording in found)
    checksums = {checksum(episode) for recording in files for episode in recording.episodes}
    return hashlib.sha256("".join(sorted(checksums)).encode()).hexdigest()[:16]


def read_record(path: Path) -> dict[str, Any]:
    """A `scenario.json`. It is empty until the first stage is finished."""
    return migrate_scenario(*read_versioned(path)) if path.exists() else {}


def check_same(
    path: Path, wanted: dict[str, Any], goal_set: GoalSet, *, finished: bool = False
) -> list[dict[str, Any]]:
    """The stages recorded at `path`, provided that they had this plan, settings and goals."""
    record = read_record(path)
    if not record or (finished and len(record["stages"]) < len(record["plan"]["tasks"])):
        raise CheckpointError(f"{path.parent} holds no finished scenario")
    ours, stored = (one["plan"] | one["settings"] for one in (wanted, record))
    if "recordings" in stored:  # without their digest, their paths have to do
        if stored["recordings"] != ours["recordings"]:
            raise other_recordings(path.parent)
        del stored["demos"]
    goals = goal_set.only(ours["tests"])
    changed = (name for name in stored if stored[name] != ours[name])
    differences = [f"{name} is {stored[name]!r}, not {ours[name]!r}" for name in changed]
    theirs = GoalSet.from_table(record, path.parent)
    differences += ["scene is another"] * (not theirs.scene.has_parts_of(goals.scene))
    differences += [f"goal {n} is another" for n in goals if theirs.get(n, goals[n]) != goals[n]]
    if differences:
        raise CheckpointError(
            f"{path.parent} holds a scenario whose {differences[0]}; "
            "give the same, or choose another folder"
        )
    return list(record["stages"])


def other_recordings(folder: Path) -> CheckpointError:
    return CheckpointError(
        f"{folder} was trained on other recordings than those in {argument('demos')} now; "
        "give the same, or choose another folder"
    )
