"""`brigade train`."""

import shlex
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brigade_errors import BrigadeError, InputError, SettingError
from checkpoints.run import Run
from meta_agent.cli import fail, quoted
from meta_agent.cli.help import show_if_asked
from meta_agent.cli.options import goals_in, parse_training, starting_weights, with_choices
from meta_agent.config.settings import Config
from meta_agent.config.values import GOALS_REQUIRED, configure, read_toml, resolve
from meta_agent.processes import stop_requests

if TYPE_CHECKING:
    from meta_agent.training.loop import Trainer
    from wrappers.goals import GoalSet

_EXAMPLE = """
    brigade train --goals GOAL GOAL
    brigade train --scene scene.toml
    brigade train --goals all --minutes 30 --run-dir runs/all
    brigade train --resume --run-dir runs/all --minutes 10
"""
_MAIN_FLAGS = (
    *("scene", "goals", "goal_file", "minutes", "steps", "run_dir", "resume", "seed", "workers"),
    *("init_from", "demos", "offline", "curate", "preset", "config"),
)


@dataclass(frozen=True)
class Train:
    """Teach the robot some goals. With no limit, it stops once the robot is reliable.

    `brigade goals` lists the goals.
    """

    run_dir: Path | None = None
    """The run's folder; by default runs/<date-time>_<goals>."""
    scene: Path | None = None
    """A scene file: your own model, with its goals. --goals defaults to them."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own. --goals defaults to them."""
    simulator: str | None = None
    """FILE.py:NAME, your own Gymnasium environment, whose model --scene describes."""
    resume: bool = False
    """Go on with --run-dir. Its settings apply unless they are given again."""
    offline: bool = False
    """Learn from --demos alone, with no teacher and no practice; --goals defaults to theirs.
    A later --resume without this flag goes on with practice."""
    curate: bool = False
    """Leave out the recordings in --demos that would hurt, as `brigade demos curate` finds them."""
    curator: str | None = None
    """Curate by `loss` (the default), by a new `controller`, or by one saved in this folder."""
    config: Path | None = None
    """A TOML file of settings, named as these flags. Flags override it, and it the preset."""
    settings: Config = field(default_factory=Config)


def main(arguments: list[str]) -> int:
    started = time.monotonic()
    show_if_asked(Train(), arguments, _EXAMPLE, _MAIN_FLAGS)
    command = parse_training(Train, "train", arguments)
    command, chosen = with_choices(command, arguments, read_toml(command.config))
    config, goal_set = _resolve(command, chosen)
    groups = {frozenset(goals): group for group, goals in goal_set.scene.groups.items()}
    groups = groups or {frozenset(goal_set): goal_set.scene.name}
    name = groups.get(frozenset(config.goals)) or "+".join(config.goals)
    with stop_requests() as interrupted, Run.chosen(command.run_dir, name) as run:
        if not command.resume:
            run.check_unused()
        from meta_agent.training.launch import train_run

        try:
            options: dict[str, Any] = {"chosen": chosen, **_studies(command, config, goal_set)}
            trainer = train_run(config, goal_set, run, interrupted, started, **options)
        except KeyboardInterrupt:
            return fail(f"interrupted. {_way_on(command, run)}", 130)
        except InputError:
            raise
        except OSError as error:
            cause = f"can't write to {run.folder}: {error.strerror or error}"
        except (BrigadeError, MemoryError) as error:
            cause = f"training failed: {str(error) or 'there is not enough memory'}"
        else:
            _report(trainer, run, command, time.monotonic() - started)
            return 130 if interrupted.is_set() else 0
        return fail(f"{cause}. {_way_on(command, run)}", 1)


def _studies(command: Train, config: Config, goal_set: "GoalSet") -> dict[str, Any]:
    """The arguments by which `--offline` and `--curate` plug into `train_run`."""
    options: dict[str, Any] = {}
    if command.offline:
        from meta_agent.studies.offline.training import EpochRecorder, OfflineSchedule

        options |= {"make_schedule": OfflineSchedule, "callbacks": [EpochRecorder()]}
    if command.curate or command.curator:
        from meta_agent.studies.curation.curating import Curator

        options["sift"] = Curator(goal_set, command.curator or "loss", config.seed).sift
    return options


def _way_on(command: Train, run: Run) -> str:
    """How to go on after a command that has stopped short."""
    if not run.exists():
        return "No run was made, so there is nothing to resume"
    # Until its first save a run has no copy of its recordings, so curation is asked for again.
    flags = ["--resume", *["--offline"] * command.offline, *["--curate"] * command.curate]
    flags += ["--curator", shlex.quote(command.curator)] if command.curator else []
    flags += ["--simulator", shlex.quote(command.simulator)] if command.simulator else []
    start = "from its last save, which is intact" if run.latest.exists() else "from the start"
    return f"To go on {start}: brigade train {' '.join(flags)} --run-dir {quoted(run.folder)}"


def _resolve(command: Train, chosen: dict[str, Any]) -> "tuple[Config, GoalSet]":
    """The run's settings and goals, from what was chosen and what it or its sources store."""
    resolve(chosen)  # a wrong value is refused before anything slow is imported
    from meta_agent.data.recordings import locate, read_recordings
    from wrappers.goals import GoalSet

    if command.resume:
        if command.run_dir is None:
            raise SettingError("--resume needs --run-dir, the folder of the run to go on with")
        run, sources = Run(command.run_dir), []
        stored, of_runs = run.settings(), [GoalSet.from_table(run.goal_table(), run.folder)]
    else:
        sources = starting_weights(chosen)
        stored, of_runs = sources[0].shape if sources else {}, [s.trained_goals for s in sources]
    goal_set, declared = goals_in(
        command.goal_file, *of_runs, scene=command.scene, simulator=command.simulator
    )
    usual = {"gravity": goal_set.scene.own_gravity, **stored}
    config = resolve(chosen, usual | {"goals": (*stored.get("goals", ()), *declared)})
    goals, demos = config.goals, config.teaching.demos
    for flag in ("offline", "curate", "curator"):
        if getattr(command, flag) and not demos:
            raise SettingError(f"--{flag} needs recordings: add --demos PATH")
    if command.offline and (varied := config.randomisation.differences()):
        raise SettingError(
            f"--offline has no practice to randomise ({', '.join(varied)}); leave out those flags, "
            "or if the run was trained with them, start a new one with --init-from"
        )
    if not command.offline and chosen.get("epochs"):
        raise SettingError("--epochs is for --offline; limit practice by --minutes or --steps")
    if command.offline and not goals:
        goals = tuple(goal for one in read_recordings(demos, goal_set) for goal in one.goals)
        if not goals:
            raise SettingError(f"no episode in {', '.join(demos)} reaches a goal")
    if not (goals := goals or tuple(goal for source in sources for goal in source.controllers)):
        raise SettingError(GOALS_REQUIRED)
    found = {"goals": goal_set.names(goals), "demos": [locate(path) for path in demos]}
    return configure(found, config), goal_set


def _report(trainer: "Trainer", run: Run, command: Train, seconds: float) -> None:
    from meta_agent.cli.tables import print_evaluation

    spent = ", ".join(f"{name} {time:.1f}" for name, time in trainer.seconds.items())
    print(f"Stopped after {seconds:.0f} s: {trainer.reason}.\nSeconds spent: {spent}.\n")
    if trainer.test:
        print_evaluation(trainer.test, "random", handovers=False)
    folder = quoted(run.folder)
    if not run.best.exists():
        print(f"That was too short to train. {_way_on(command, run)}")
        return
    own = f" --simulator {shlex.quote(command.simulator)}" if command.simulator else ""
    print(f"Test it:     brigade test {folder}{own}\nSee curves:  tensorboard --logdir {folder}")
