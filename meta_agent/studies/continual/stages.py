"""Playing a scenario: training each stage, testing every goal after it, and keeping the record."""

import contextlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError, expanded, write_document
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten, resolve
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
from meta_agent.training.controllers import make_controller, policy_weights, resolve_backend
from meta_agent.viewing.console import say
from meta_agent.viewing.events import EventFile
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.goals.features import Features
from wrappers.kitchen import known_goals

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
    method = find_method(method) if isinstance(method, str) else method
    goals = [task.goal for task in scenario.tasks]
    earlier = read_record(expanded(run_dir) / RECORD)
    goal_set, _ = known_goals(
        scenario.goal_file, *([GoalSet.from_table(earlier)] if earlier else [])
    )
    config = resolve(settings | {"goals": goals, "workers": 1}, earlier.get("settings"))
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
        references = check_same(expanded(scratch) / RECORD, separate, finished=True)
    with one_thread(), stop_requests() as stop, study_folder(Path(run_dir), "scenario") as folder:
        stages = check_same(folder / RECORD, described) if read_record(folder / RECORD) else []
        runner = _StageRunner(folder, scenario, goal_set, method, stop, set(settings))
        stages = stages[: runner.count_whole(configs[: len(stages)])]
        for number, stage_config in enumerate(configs):
            known = stages[number] if number < len(stages) else None
            stage = runner.play(number, stage_config, known)
            if known is None:
                reference = references[number]["auc"] if references else None
                stages.append(stage | runner.from_scratch(number, stage_config, stage, reference))
                write_document(folder / RECORD, described | {"stages": stages})
                _log(stages, folder)
        run = Run(folder)  # so that `brigade test` and `--init-from` take the folder
        weights = policy_weights(config, runner.goal_set, runner.controllers)
        weights.write(run.best)
        run.describe(flatten(config), settings, runner.goal_set.to_table())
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


@dataclass
class _StageRunner:
    """Takes a method through the stages, and keeps the controllers that it has made so far."""

    folder: Path
    scenario: Scenario
    goal_set: GoalSet
    method: Method
    stop: threading.Event
    chosen: set[str]
    controllers: dict[str, SAC] = field(default_factory=dict)
    buffer_bytes: dict[SAC, int] = field(default_factory=dict)
    """The size of the buffer that each controller last learned from."""

    def count_whole(self, finished: list[Config]) -> int:
        """How many finished stages still have the weights that their figures came from."""
        for number, config in enumerate(finished):
            try:
                damage = self._trainer("stages", number, config).run.latest.load().damage
            except CheckpointError as error:
                damage = str(error)
            if damage:
                say(f"{damage}; stage {number + 1} and those after it are trained again.")
                return number
        return len(finished)

    def play(self, number: int, config: Config, known: dict[str, Any] | None) -> dict[str, Any]:
        """A stage's record. If it is `known`, the method sees the stage again, without training."""
        goal, trainer = config.goals[0], self._trainer("stages", number, config)
        say(f"Stage {number + 1}: {goal}{' is finished' if known else ''}.")
        fresh = self._fresh(config, trainer.stored_inputs() if known else ())
        controller = self.method.begin(Stage(goal, fresh, dict(self.controllers), trainer.try_out))
        curve = known["curve"] if known else trainer.train(controller)
        buffer, rng = trainer.load(controller), np.random.default_rng(config.seed)
        self.method.end(controller, buffer.sample(_SAMPLED_STATES, rng, gamma=1.0).states)
        self.goal_set = trainer.goal_set
        self.controllers[goal], self.buffer_bytes[controller] = controller, buffer.nbytes
        if known:
            return known
        success = {  # a goal that has no controller yet is played by the newest
            test: trainer.success(
                self.controllers.get(test, controller), test, episodes=config.test_episodes
            )
            if test in self.controllers or self._can_read(controller, config, test)
            else 0.0
            for test in self.scenario.tests
        }
        weights = sum(part.size for one in self.buffer_bytes for part in one.weights().values())
        memory = {
            "parameters": weights + self.method.extra_parameters,
            "buffer_bytes": sum(self.buffer_bytes.values()),
        }
        record = {"goal": goal, "steps": config.limits.steps, "success": success}
        return record | {"curve": curve, "auc": area(curve), "memory": memory}

    def from_scratch(
        self, number: int, config: Config, stage: dict[str, Any], known: float | None
    ) -> dict[str, float]:
        """The area under a fresh controller's learning curve. A first stage is that already."""
        if number == 0 or type(self.method) is Separate:
            known = stage["auc"]
        if known is None:
            say(f"Stage {number + 1} again from scratch, for comparison.")
            known = area(self._trainer("scratch", number, config).train(self._fresh(config)))
        return {"scratch_auc": known}

    def _trainer(self, kind: str, number: int, config: Config) -> StageTrainer:
        name = f"{number + 1}_{config.goals[0].replace(' ', '_')}"
        return StageTrainer(
            config, self.goal_set, Run(self.folder / kind / name), self.stop, self.chosen
        )

    def _fresh(self, config: Config, inputs: Sequence[str] = ()) -> SAC:
        """It ignores no feature, since a method may go on to use it for other goals. By default it
        reads what the earlier controllers read, so that weights can pass between them."""
        goal, earlier = config.goals[0], self.controllers.values()
        inputs = inputs or next((c.inputs for c in earlier if self._can_read(c, config, goal)), ())
        return make_controller(
            config, self.goal_set.scene, self.goal_set[goal], inputs, focus=False
        )

    def _can_read(self, controller: SAC, config: Config, goal: str) -> bool:
        """The raw observation has other features for each goal."""
        features = Features(self.goal_set.scene, config.world.observation)
        return features.has(self.goal_set[goal], controller.inputs)


def _log(stages: list[dict[str, Any]], folder: Path) -> None:
    with contextlib.closing(EventFile(folder / "tensorboard", replace=True)) as events:
        for number, stage in enumerate(stages, 1):
            events.scalars("after_stage", stage["success"], number)
            for step, success in stage["curve"]:
                events.scalars(f"stage_{number}", {stage["goal"]: success}, step)
        events.flush()
