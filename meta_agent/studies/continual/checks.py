"""What a scenario refuses before its first stage."""

from pathlib import Path
from typing import Any

from checkpoints.files import CheckpointError, read_document
from meta_agent.config.settings import Config
from meta_agent.config.values import BUDGETS, SettingError, configure, flatten
from meta_agent.data.preparing import goals_shown, require_successes
from meta_agent.data.recordings import read_recordings
from meta_agent.studies.continual.methods import Method, Separate
from meta_agent.studies.continual.scenario import Scenario


def stage_configs(scenario: Scenario, method: Method, config: Config) -> list[Config]:
    """Each stage's settings: its goal, its budget, and the recordings that show that goal."""
    values = flatten(config)
    for name in (*BUDGETS, "init_from"):
        if values[name] not in (None, ()):
            raise SettingError(
                f"--{name.replace('_', '-')} does not apply here: each stage has --steps-per-goal "
                "steps, and starts from what --method chooses"
            )
    if not (config.eval_episodes and config.test_episodes):
        raise SettingError("--eval-episodes and --test-episodes must be at least 1 in a scenario")
    if config.kitchen.observation == "raw" and type(method) is not Separate:
        raise SettingError(
            "--observation raw has another width for each goal, so no network can pass from one "
            "to the next; use another observation set, or --method separate"
        )
    shown = {}
    for source in config.teaching.demos:
        require_successes(source, recordings := read_recordings([source]), config.goals)
        shown[source] = goals_shown(recordings)
    return [
        configure(
            {"goals": [task.goal], "steps": task.steps}
            | {"demos": [source for source in shown if task.goal in shown[source]]},
            config,
        )
        for task in scenario.tasks
    ]


def check_same(path: Path, plan: dict[str, Any], *, finished: bool = False) -> list[dict[str, Any]]:
    """The stages recorded at `path`, provided that they followed this plan."""
    record = read_document(path) if path.exists() else {}
    if not record or (finished and len(record["stages"]) < len(record["plan"]["tasks"])):
        raise CheckpointError(f"{path.parent} holds no finished scenario")
    for name, theirs in record["plan"].items():
        if plan[name] != theirs:
            raise CheckpointError(
                f"{path.parent} holds a scenario whose {name} is {theirs!r}, not {plan[name]!r}; "
                "give the same, or choose another folder"
            )
    return list(record["stages"])
