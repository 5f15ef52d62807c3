"""Playing a scenario: training each stage, testing every goal after it, and keeping the record."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import SettingError, argument
from checkpoints.files import CheckpointError, expanded, write_document
from checkpoints.run import Run
from meta_agent.config.values import flatten, resolve
from meta_agent.console import say
from meta_agent.data.recordings import read_recordings
from meta_agent.processes import one_thread, stop_requests
from meta_agent.studies.continual.methods import Method, Separate, Stage, find_method
from meta_agent.studies.continual.scenario import (
    Scenario,
    area,
    check_same,
    read_record,
    recordings_digest,
    stage_configs,
    summarise,
)
from meta_agent.studies.continual.training import StageTrainer
from meta_agent.studies.folders import study_folder
from meta_agent.training.controllers import policy_weights, resolve_backend
from meta_agent.viewing.events import EventFile
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.known import known_goals

RECORD = "scenario.json"
"""It is also the file by which `study_folder` knows the folder, and starts out empty."""
_SAMPLED_STATES = 512


def run_scenario(
    scenario: Scenario,
    method: Method | str,
    run_dir: str | Path,
    *,
    scratch: str | Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Returns what `brigade continual --json` prints. Stages finished in `run_dir` are kept.

    Args:
        method: An instance that has not been used yet, or a name that `--method` takes.
        scratch: The folder of the same scenario under `separate`, whose learning curves then need
            not be trained again.
        **settings: Any setting of `brigade train`, such as `seed=1`. A scenario that is begun
            already keeps those that are left out.
    """
    if settings.get("workers") not in (None, 1) or settings.get("eval_every"):
        raise SettingError(
            f"{argument('workers')} and {argument('eval_every')} don't apply here: each stage has "
            "one core, and is evaluated after each quarter of its steps"
        )
    method = find_method(method) if isinstance(method, str) else method
    goals = [task.goal for task in scenario.tasks]
    earlier = read_record(expanded(run_dir) / RECORD)
    begun_with = [GoalSet.from_table(earlier, expanded(run_dir))] if earlier else []
    goal_set, _ = known_goals(scenario.goal_file, *begun_with, scene=scenario.scene)
    stored = {"gravity": goal_set.scene.own_gravity, **earlier.get("settings", {})}
    config = resolve(settings | {"goals": goals, "workers": 1}, stored)
    goal_set = goal_set.at_gravity(config.world.gravity)
    recordings = {path: read_recordings([path], goal_set, goals) for path in config.teaching.demos}
    configs = stage_configs(scenario, method, resolve_backend(config, say), recordings)
    name = type(method).__name__.lower()
    plan: dict[str, Any] = {"method": name, "tasks": [[t.goal, t.steps] for t in scenario.tasks]}
    plan |= {"tests": scenario.tests, "recordings": recordings_digest(recordings)}
    described = {"plan": plan, "settings": flatten(config), "chosen": sorted(settings)}
    described = json.loads(json.dumps(described | goal_set.to_table()))
    references = None
    if scratch is not None:
        separate = described | {"plan": described["plan"] | {"method": "separate"}}
        references = check_same(expanded(scratch) / RECORD, separate, goal_set, finished=True)
    with one_thread(), stop_requests() as stop, study_folder(Path(run_dir), "scenario") as folder:
        begun = read_record(folder / RECORD)
        stages = check_same(folder / RECORD, described, goal_set) if begun else []
        goal_set.scene.model.store(folder)
        names = [f"{number}_{goal.replace(' ', '_')}" for number, goal in enumerate(goals, 1)]
        runs = [Run(folder / "stages" / name) for name in names]
        stages, learned = stages[: _count_whole(runs[: len(stages)])], _Learned(method)
        for number, (stage_config, run) in enumerate(zip(configs, runs, strict=True)):
            trainer = StageTrainer(stage_config, goal_set, run, stop, set(settings))
            known = number < len(stages)
            say(f"Stage {number + 1}: {goals[number]}{' is finished' if known else ''}.")
            curve = learned.add_stage(trainer, finished=known)
            goal_set = trainer.goal_set
            if known:
                continue
            stage = learned.record(trainer, scenario.tests, curve)
            if number == 0 or type(method) is Separate:  # such a stage is from scratch already
                stage["scratch_auc"] = stage["auc"]
            elif references:
                stage["scratch_auc"] = references[number]["auc"]
            else:
                say(f"Stage {number + 1} again from scratch, for comparison.")
                again = Run(folder / "scratch" / names[number])
                trainer = dataclasses.replace(trainer, run=again, spent=0)
                stage["scratch_auc"] = area(trainer.train(trainer.fresh(learned.controllers)))
            stages.append(stage)
            write_document(folder / RECORD, described | {"stages": stages})
            _log(stages, folder)
        run = Run(folder)  # so that `brigade test` and `--init-from` take the folder
        weights = policy_weights(config, goal_set, learned.controllers)
        weights.write(run.best)
        run.describe(flatten(config), settings, goal_set.to_table())
    return {
        "method": name,
        "kitchen": goal_set.scene.label(),
        "episodes": config.test_episodes,
        "weights": weights.digest,
        "tests": list(scenario.tests),
        "matrix": [[stage["success"][goal] for goal in scenario.tests] for stage in stages],
        **summarise(stages),
        "memory": stages[-1]["memory"],
        "stages": stages,
    }


class _Learned:
    """The controllers that a method has made so far."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self.controllers: dict[str, SAC] = {}
        self._buffer_bytes: dict[SAC, int] = {}
        """The size of the buffer that each controller last learned from."""

    def add_stage(self, trainer: StageTrainer, finished: bool) -> list[list[float]]:
        """Returns its learning curve. A `finished` stage is shown to the method, not trained."""
        fresh = trainer.fresh(self.controllers, finished)
        stage = Stage(trainer.goal, fresh, dict(self.controllers), trainer.try_out)
        controller = self._method.begin(stage)
        curve = [] if finished else trainer.train(controller)
        buffer, rng = trainer.load(controller), np.random.default_rng(trainer.config.seed)
        self._method.end(controller, buffer.sample(_SAMPLED_STATES, rng, gamma=1.0).states)
        self.controllers[trainer.goal], self._buffer_bytes[controller] = controller, buffer.nbytes
        return curve

    def record(
        self, trainer: StageTrainer, tests: Sequence[str], curve: list[list[float]]
    ) -> dict[str, Any]:
        """The figures of the stage that has just been added."""
        config, success = trainer.config, dict.fromkeys(tests, 0.0)
        for test in tests:  # a goal that has no controller yet is played by the newest
            controller = self.controllers.get(test, self.controllers[trainer.goal])
            if test in self.controllers or trainer.can_read(controller, test):
                success[test] = trainer.success(controller, test, episodes=config.test_episodes)
        weights = sum(part.size for one in self._buffer_bytes for part in one.weights().values())
        parameters = weights + self._method.extra_parameters
        memory = {"parameters": parameters, "buffer_bytes": sum(self._buffer_bytes.values())}
        record = {"goal": trainer.goal, "steps": config.limits.steps, "success": success}
        return record | {"curve": curve, "auc": area(curve), "memory": memory}


def _count_whole(finished: list[Run]) -> int:
    """How many finished stages still have the weights that their figures came from."""
    for number, run in enumerate(finished):
        try:
            damage = run.latest.load().damage
        except CheckpointError as error:
            damage = str(error)
        if damage:
            say(f"{damage}; stage {number + 1} and those after it are trained again.")
            return number
    return len(finished)


def _log(stages: list[dict[str, Any]], folder: Path) -> None:
    with contextlib.closing(EventFile(folder / "tensorboard", replace=True)) as events:
        for number, stage in enumerate(stages, 1):
            events.scalars("after_stage", stage["success"], number)
            for step, success in stage["curve"]:
                events.scalars(f"stage_{number}", {stage["goal"]: success}, step)
        events.flush()
