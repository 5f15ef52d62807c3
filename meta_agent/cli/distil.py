"""`brigade distil`."""

import shlex
import time
from dataclasses import dataclass, field
from pathlib import Path

import tyro

from brigade_errors import SettingError
from checkpoints.run import Run
from meta_agent.cli import fail, quoted
from meta_agent.cli.options import goals_in, parse, with_choices
from meta_agent.config.distillation import Distillation
from meta_agent.processes import stop_requests


@dataclass(frozen=True)
class Distil:
    """Teach a student to do a run's goals from pictures, the robot's own joints and a sentence."""

    run: tyro.conf.Positional[str]
    """The run that teaches: its folder, `pretrained`, or `pretrained-full`."""
    run_dir: Path | None = None
    """The student's folder; by default runs/<date-time>_student."""
    resume: bool = False
    """Go on with --run-dir. Its settings apply unless they are given again."""
    simulator: str | None = None
    """FILE.py:NAME, your own Gymnasium environment, if the run was trained in one."""
    settings: Distillation = field(default_factory=Distillation)


def main(arguments: list[str]) -> int:
    started = time.monotonic()
    command = parse(Distil, "distil", arguments, config=(tyro.conf.OmitArgPrefixes,))
    command, chosen = with_choices(command, arguments, {})
    if command.resume and command.run_dir is None:
        raise SettingError("--resume needs --run-dir, the folder of the student to go on with")
    from meta_agent.control.weights import PolicyWeights

    expert = PolicyWeights.load(command.run)
    goal_set, _ = goals_in(None, expert.goal_set, simulator=command.simulator)
    with stop_requests() as interrupted, Run.chosen(command.run_dir, "student") as run:
        if command.resume:
            run.settings(of_student=True)  # this says what is wrong with a folder that has none
        else:
            run.check_unused(of_student=True)
        from meta_agent.distilling.launch import distil

        totals = distil(expert.with_simulator_of(goal_set), chosen, run, interrupted, started)
    folder = quoted(run.folder)
    own = f" --simulator {shlex.quote(command.simulator)}" if command.simulator else ""
    if interrupted.is_set():
        again = f"brigade distil {shlex.quote(command.run)} --resume --run-dir {folder}{own}"
        return fail(f"interrupted, after saving. To go on: {again}", 130)
    print(f"The student has had {totals.steps:,} steps, in {totals.seconds / 60:.1f} minutes.")
    print(f"Test it:     brigade test {folder}{own}\nSee curves:  tensorboard --logdir {folder}")
    return 0
