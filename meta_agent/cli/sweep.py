"""`brigade sweep`."""

import contextlib
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brigade_errors import SettingError
from meta_agent.cli import fail, quoted, say_aside
from meta_agent.cli.help import show_if_asked
from meta_agent.cli.options import goals_in, parse_training, starting_weights, with_choices
from meta_agent.config.settings import Config
from meta_agent.config.values import configure

if TYPE_CHECKING:
    from meta_agent.studies.sweep.grid import Trial

_EXAMPLE = """
    brigade sweep --goals GOAL --observations full raw --rewards sparse huber \\
        --seeds 3 --minutes 1.5 --run-dir runs/designs
"""
_MAIN_FLAGS = (
    *("scene", "goals", "goal_file", "minutes", "steps", "observations", "rewards", "seeds"),
    *("config", "run_dir", "jobs", "ray", "json"),
)


@dataclass(frozen=True)
class Sweep:
    """Train every combination, test each, and rank them by success.

    The settings of `brigade train` apply to each trial, which by default has one worker;
    --test-episodes counts for each start.
    """

    run_dir: Path | None = None
    """The sweep's folder; by default runs/<date-time>_sweep. Finished trials in it are kept."""
    scene: Path | None = None
    """A scene file: your own model, with its goals. --goals defaults to them."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own. --goals defaults to them."""
    observations: tuple[str, ...] = ()
    """Values of --observation to try."""
    rewards: tuple[str, ...] = ()
    """Values of --reward to try."""
    seeds: int | None = None
    """Runs of each combination, with seeds from --seed up; by default 3."""
    config: Path | None = None
    """A TOML file of settings, with lists of values to try under [grid]. Flags override it."""
    jobs: int | None = None
    """Trials at a time on this machine; by default as many as its cores allow."""
    ray: tuple[str, ...] | None = None
    """Run the trials on the Ray cluster at this HOST:PORT; alone, on one for this machine."""
    json: bool = False
    """Print one JSON object and nothing else."""
    settings: Config = field(default_factory=Config)


def main(arguments: list[str]) -> int:
    show_if_asked(Sweep(), arguments, _EXAMPLE, _MAIN_FLAGS)
    command, trials, recipe = _trials(parse_training(Sweep, "sweep", arguments), arguments)
    from meta_agent.cli.study_tables import print_sweep
    from meta_agent.processes import process_count
    from meta_agent.studies.folders import study_folder
    from meta_agent.studies.sweep.cluster import ray_runner
    from meta_agent.studies.sweep.ranking import tabulate, write_table
    from meta_agent.studies.sweep.running import local_runner, run_sweep

    width = max(trial.settings["workers"] for trial in trials)
    jobs = command.jobs or max(1, process_count() // width)
    if command.ray is None:
        runner = local_runner(jobs)
    else:
        runner = ray_runner(command.ray[0] if command.ray else None, jobs * width, say_aside)
    with study_folder(command.run_dir, "sweep", recipe) as folder:
        again = f"the same command with --run-dir {quoted(folder)}"
        try:
            with contextlib.redirect_stdout(sys.stderr):  # Ray prints its news there
                outcomes = run_sweep(trials, folder, runner, say_aside)
        except KeyboardInterrupt:
            return fail(f"interrupted. Finished trials are kept; {again} does the rest", 130)
        table = tabulate(outcomes)
        write_table(table, folder)
    if command.json:
        print(json.dumps(table))
    else:
        print_sweep(table, [result for _, result in outcomes])
        print(f"The table is in {folder / 'ranking.csv'}, and each trial in trials.csv beside it.")
        print(f"See curves and HParams:  tensorboard --logdir {quoted(folder)}")
    if failed := sum("error" in result for _, result in outcomes):
        return fail(f"{failed} of {len(trials)} trials failed; {again} tries them again", 1)
    return 0


def _trials(command: Sweep, arguments: list[str]) -> "tuple[Sweep, list[Trial], dict[str, Any]]":
    """The command with what its file adds; its trials, each of them checked; and their defaults."""
    from meta_agent.config.extras import require
    from meta_agent.studies.sweep.grid import AXES, expand, goals_of, read_sweep_file
    from meta_agent.studies.sweep.running import stored_recipe
    from meta_agent.training.controllers import check_memory, resolve_backend
    from wrappers.goals import GoalSet

    if command.jobs is not None and command.jobs < 1:
        raise SettingError(f"--jobs must be at least 1, not {command.jobs}")
    if command.ray is not None:
        require("ray", "--ray")
        if len(command.ray) > 1:
            raise SettingError(f"--ray takes one address, not {' '.join(command.ray)}")
    fixed, grids, seeds = read_sweep_file(command.config) if command.config else ({}, [{}], None)
    command, chosen = with_choices(command, arguments, fixed)
    axes = {name: getattr(command, flag) for flag, name in AXES.items() if getattr(command, flag)}
    grids, (_, typed) = [grid | axes for grid in grids], with_choices(command, arguments, {})
    for name in set.intersection(*map(set, grids)):
        if name in typed or (name in fixed and name not in axes):  # a flag overrides the file
            flag = name.replace("_", "-")
            raise SettingError(f"--{flag} fixes what the grid varies; drop one or the other")
    sources = starting_weights(chosen)
    of_runs = [source.trained_goals for source in sources]
    goal_set, declared = goals_in(command.goal_file, *of_runs, scene=command.scene)
    declared = declared or tuple(goal for source in sources for goal in source.controllers)
    goals = goals_of({"goals": declared} | chosen, grids, goal_set)
    recipe = stored_recipe(command.run_dir, goals, goal_set.scene)
    if goal_set.scene.environment and "scene" in recipe:
        goal_set, _ = goals_in(command.goal_file, *of_runs, GoalSet.from_table(recipe))
    stored = recipe["settings"] | (sources[0].shape if sources else {})
    stored |= {"goals": declared, "gravity": goal_set.scene.own_gravity}
    seeds = next(count for count in (command.seeds, seeds, 3) if count is not None)
    trials = expand(chosen, stored, grids, seeds, goal_set)
    for trial in () if command.ray else trials[: len(trials) // int(seeds)]:  # one seed of each
        check_memory(configure(trial.settings))
    if not command.ray and any(trial.settings["device"] == "cuda" for trial in trials):
        resolve_backend(configure({"device": "cuda"}), say_aside)  # refuses it, if there is none
    return command, trials, recipe
