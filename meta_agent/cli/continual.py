"""`brigade continual`."""

import contextlib
import sys
from dataclasses import dataclass, field
from pathlib import Path

from brigade_errors import DivergedError, SettingError, checked
from meta_agent.cli import fail, quoted, show
from meta_agent.cli.help import show_if_asked
from meta_agent.cli.options import goals_in, parse_training, with_choices
from meta_agent.config.settings import Config
from meta_agent.config.values import read_toml, resolve
from sac.settings import PositiveCount

_EXAMPLE = """
    brigade continual --goals all --method ewc --steps-per-goal 8000
"""
_MAIN_FLAGS = (
    *("scene", "goals", "goal_file", "method", "steps_per_goal", "test_goals", "run_dir"),
    *("scratch", "seed", "demos", "preset", "config", "json"),
)


@dataclass(frozen=True)
class Continual:
    """Learn --goals one after another, testing all of them after each.

    The settings of `brigade train` apply to each stage. --test-episodes counts for each cell of
    the matrix, and --eval-episodes for each point of a learning curve.
    """

    method: str = "separate"
    """separate, clone, finetune or ewc; or a subclass of Method, as module:Class."""
    steps_per_goal: tuple[int, ...] = (8000,)
    """Each stage's budget of practice steps: one number for all, or one for each."""
    test_goals: tuple[str, ...] = ()
    """Goals to test besides those that are trained."""
    scene: Path | None = None
    """A scene file: your own model, with its goals. --goals defaults to them."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own. --goals defaults to them."""
    run_dir: Path | None = None
    """The scenario's folder; by default runs/<date-time>_scenario. Finished stages are kept."""
    scratch: Path | None = None
    """The same scenario's folder under `separate`. Forward transfer is then measured against it,
    and the goals need not be trained from scratch again."""
    config: Path | None = None
    """A TOML file of training settings. Flags override it."""
    json: bool = False
    """Print one JSON object and nothing else."""
    settings: Config = field(default_factory=Config)


def main(arguments: list[str]) -> int:
    show_if_asked(Continual(), arguments, _EXAMPLE, _MAIN_FLAGS)
    command = parse_training(Continual, "continual", arguments)
    command, chosen = with_choices(command, arguments, read_toml(command.config))
    config = resolve(chosen)
    from checkpoints.run import Run
    from meta_agent.cli.study_tables import print_scenario
    from meta_agent.studies.continual import Scenario, Task, run_scenario

    goal_set, declared = goals_in(command.goal_file, scene=command.scene)
    goals = goal_set.names(config.goals or declared)
    budgets = checked("steps_per_goal", tuple[PositiveCount, ...], command.steps_per_goal)
    if len(budgets) not in (1, len(goals)):
        raise SettingError(
            f"--steps-per-goal takes one number, or one for each of {len(goals)} goals"
        )
    tasks = [Task(goal, budgets[number % len(budgets)]) for number, goal in enumerate(goals)]
    scenario = Scenario(tasks, command.test_goals, command.goal_file, command.scene)
    with Run.chosen(command.run_dir, "scenario") as run:
        again = f"Finished stages are kept; the same command with --run-dir {quoted(run.folder)}"
        try:
            with contextlib.redirect_stdout(sys.stderr):
                options = chosen | {"scratch": command.scratch}
                results = run_scenario(scenario, command.method, run.folder, **options)
        except KeyboardInterrupt:
            return fail(f"interrupted. {again} does the rest", 130)
        except DivergedError as error:
            return fail(f"training failed: {error}", 1)
    show(results, command.json, print_scenario)
    if not command.json:
        print(f"Test the goals in chains:  brigade test {quoted(run.folder)}")
    return 0
