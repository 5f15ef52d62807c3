"""`brigade train`."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from meta_agent.cli import fail, quoted
from meta_agent.config import PRESETS, Config
from meta_agent.settings import BUDGETS, NETWORK_SHAPE, SettingError, configure, flatten, read_toml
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
    preset: Literal["default", "classic"] = "default"
    """`classic` is textbook SAC as the tutorials have it, for comparison."""
    config: Path | None = None
    """A TOML file of settings, named as these flags. Flags override it, and it the preset."""
    settings: Config = field(default_factory=Config)


def main(arguments: list[str]) -> int:
    started = time.monotonic()
    command = _parse(arguments, Config())
    config = _resolve(command, arguments)
    from checkpoints.run import Run
    from wrappers.goals import GOALS

    name = "all" if len(config.goals) == len(GOALS) else "+".join(config.goals)
    with stop_requests() as stop, Run.chosen(command.run_dir, name) as run:
        if not command.resume:
            run.check_unused()
        from meta_agent.display import Display
        from meta_agent.training.crew import WorkerError
        from meta_agent.training.launch import train_run

        resume = f"brigade train --resume --run-dir {quoted(run.folder)}"
        try:
            summary = train_run(config, run, Display(started), stop, started=started)
        except KeyboardInterrupt:
            return fail(f"interrupted. To go on from the last save: {resume}", 130)
        except OSError as error:
            cause = f"can't write to {run.folder}: {error.strerror or error}"
        except (FloatingPointError, WorkerError) as error:
            cause = f"training failed: {error}"
        else:
            _report(summary, run, time.monotonic() - started)
            return 130 if stop.is_set() else 0
    return fail(f"{cause}. Earlier checkpoints are intact; to go on: {resume}", 1)


def _parse(arguments: list[str], settings: Config) -> Train:
    return tyro.cli(
        Train,
        args=arguments,
        prog="brigade train",
        default=Train(settings=settings),
        config=(tyro.conf.OmitArgPrefixes,),
    )


def _resolve(command: Train, arguments: list[str]) -> Config:
    """Lays the flags over the file, the file over the preset, and all over the stored settings."""
    flags = flatten(configure(flatten(command.settings)))
    from checkpoints.run import Run
    from meta_agent.demos.recordings import locate
    from wrappers.goals import goal_names

    given = PRESETS[command.preset] | (read_toml(command.config) if command.config else {})
    stored: dict[str, Any] = {}
    if command.resume:
        if command.run_dir is None:
            raise SettingError("--resume needs --run-dir, the folder of the run to go on with")
        stored = Run(command.run_dir).settings()
        if any(flags[name] is not None or name in given for name in BUDGETS):
            stored |= dict.fromkeys(BUDGETS)  # a new limit replaces all the old ones
    elif sources := flags["init_from"] or flatten(configure(given))["init_from"]:
        source = Run.open(sources[0]).settings()
        stored = {name: source[name] for name in NETWORK_SHAPE}
    values = flatten(_parse(arguments, configure(stored | given)).settings)
    if not values["goals"]:
        raise SettingError("--goals is required, for example: --goals microwave kettle")
    values["goals"] = goal_names(values["goals"])
    values["demos"] = [locate(path) for path in values["demos"]]
    return configure(values)


def _report(summary: "Summary", run: "Run", seconds: float) -> None:
    from meta_agent.cli.tables import print_evaluation

    spent = ", ".join(f"{name} {time:.1f}" for name, time in summary.seconds.items())
    print(f"Stopped after {seconds:.0f} s: {summary.reason}.\nSeconds spent: {spent}.\n")
    if summary.test:
        print_evaluation(summary.test, "random", handovers=False)
    folder = quoted(run.folder)
    if not run.best.exists():
        print(f"That was too short to train. To go on: brigade train --resume --run-dir {folder}")
        return
    print(f"Test it:     brigade test {folder}\nSee curves:  tensorboard --logdir {folder}")
