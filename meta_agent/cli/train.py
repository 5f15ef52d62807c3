"""`brigade train`."""

import functools
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from meta_agent.cli import fail, quoted
from meta_agent.cli.options import flags_over, inherited_shape, parse
from meta_agent.config.settings import PRESETS, Config
from meta_agent.config.values import BUDGETS, SettingError, configure, flatten, read_toml
from meta_agent.training.interrupts import stop_requests

if TYPE_CHECKING:
    from checkpoints.run import Run
    from meta_agent.training.launch import Summary


@dataclass(frozen=True)
class Train:
    """Teach the robot some goals, for example: brigade train --goals microwave kettle"""

    run_dir: Path | None = None
    """The run's folder; by default runs/<date-time>_<goals>."""
    resume: bool = False
    """Go on with --run-dir. Its settings apply unless they are given again."""
    offline: bool = False
    """Learn from --demos alone, with no teacher and no practice; --goals defaults to theirs.
    A later --resume without this flag goes on with practice."""
    curate: bool = False
    """Leave out the recordings in --demos that would hurt, as `brigade demos curate` finds them."""
    curator: str | None = None
    """Curate by `loss` (the default), by a new `controller`, or by one saved in this folder."""
    preset: Literal["default", "classic"] = "default"
    """`classic` is textbook SAC as the tutorials have it, for comparison."""
    config: Path | None = None
    """A TOML file of settings, named as these flags. Flags override it, and it the preset."""
    settings: Config = field(default_factory=Config)


def main(arguments: list[str]) -> int:
    started = time.monotonic()
    command = parse(Train(), "train", arguments)
    config = _resolve(command, arguments)
    from checkpoints.run import Run
    from wrappers.goals import GOALS

    name = "all" if len(config.goals) == len(GOALS) else "+".join(config.goals)
    with stop_requests() as stop, Run.chosen(command.run_dir, name) as run:
        if not command.resume:
            run.check_unused()
        from meta_agent.training.display import Display
        from meta_agent.training.pool import WorkerError

        train, resume = _trainer(command, config), _resume_command(command, run)
        try:
            summary = train(config, run, Display(started), stop, started=started)
        except KeyboardInterrupt:
            return fail(f"interrupted. To go on from the last save: {resume}", 130)
        except OSError as error:
            cause = f"can't write to {run.folder}: {error.strerror or error}"
        except (FloatingPointError, WorkerError) as error:
            cause = f"training failed: {error}"
        else:
            _report(summary, run, resume, time.monotonic() - started)
            return 130 if stop.is_set() else 0
    return fail(f"{cause}. Earlier checkpoints are intact; to go on: {resume}", 1)


def _trainer(command: Train, config: Config) -> Callable[..., "Summary"]:
    from meta_agent.training.launch import train_run

    train, sift = train_run, None
    if command.offline:
        from meta_agent.studies.offline.training import train_offline

        train = train_offline
    if command.curate or command.curator:
        from meta_agent.studies.curation.curating import Curator

        sift = Curator(command.curator or "loss", config.seed).sift
    return functools.partial(train, sift=sift)


def _resume_command(command: Train, run: "Run") -> str:
    """Until its first save a run has no copy of its recordings, so curation is asked for again."""
    flags = ["--resume", *["--offline"] * command.offline, *["--curate"] * command.curate]
    flags += ["--curator", shlex.quote(command.curator)] if command.curator else []
    return f"brigade train {' '.join(flags)} --run-dir {quoted(run.folder)}"


def _resolve(command: Train, arguments: list[str]) -> Config:
    """Lays the flags over the file, the file over the preset, and all over the stored settings."""
    flags = flatten(configure(flatten(command.settings)))
    from checkpoints.run import Run
    from meta_agent.data.recordings import locate, read_recordings
    from wrappers.goals import goal_names

    given = PRESETS[command.preset] | (read_toml(command.config) if command.config else {})
    if command.resume:
        if command.run_dir is None:
            raise SettingError("--resume needs --run-dir, the folder of the run to go on with")
        stored = Run(command.run_dir).settings()
        if any(flags[name] is not None or name in given for name in BUDGETS):
            stored |= dict.fromkeys(BUDGETS)  # a new limit replaces all the old ones
    else:
        stored = inherited_shape(command.settings, given)
    values = flatten(flags_over(stored | given, command, "train", arguments))
    for flag in ("offline", "curate", "curator"):
        if getattr(command, flag) and not values["demos"]:
            raise SettingError(f"--{flag} needs recordings: add --demos PATH")
    if not command.offline and (flags["epochs"] or given.get("epochs")):
        raise SettingError("--epochs is for --offline; limit practice by --minutes or --steps")
    if command.offline and not values["goals"]:
        recorded = (goal for one in read_recordings(values["demos"]) for goal in one.goals)
        if not (goals := tuple(dict.fromkeys(recorded))):
            raise SettingError(f"no episode in {', '.join(values['demos'])} reaches a goal")
        values["goals"] = goals
    if not values["goals"]:
        raise SettingError("--goals is required, for example: --goals microwave kettle")
    values["goals"] = goal_names(values["goals"])
    values["demos"] = [locate(path) for path in values["demos"]]
    return configure(values)


def _report(summary: "Summary", run: "Run", resume: str, seconds: float) -> None:
    from meta_agent.cli.tables import print_evaluation

    spent = ", ".join(f"{name} {time:.1f}" for name, time in summary.seconds.items())
    print(f"Stopped after {seconds:.0f} s: {summary.reason}.\nSeconds spent: {spent}.\n")
    if summary.test:
        print_evaluation(summary.test, "random", handovers=False)
    folder = quoted(run.folder)
    if not run.best.exists():
        print(f"That was too short to train. To go on: {resume}")
        return
    print(f"Test it:     brigade test {folder}\nSee curves:  tensorboard --logdir {folder}")
