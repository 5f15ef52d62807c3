"""`brigade import`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from meta_agent.cli import quoted
from meta_agent.cli.options import parse
from meta_agent.config.settings import Preset


@dataclass(frozen=True)
class Import:
    """Turn tutorial checkpoints into a run that can be tested and trained further."""

    folder: tyro.conf.Positional[Path]
    """It, or its checkpoints/ or tmp/, holds files named actor_<goal> or policy_<goal>."""
    run_dir: Path | None = None
    """The new run's folder; by default runs/<date-time>_imported."""
    gravity: float = -1.0
    """The gravity that they were trained at, which their weights don't show."""
    preset: Preset = "default"
    """How further training learns. `classic` is the tutorials' way, and keeps their critics too."""


def main(arguments: list[str]) -> int:
    command = parse(Import, "import", arguments)
    from checkpoints.run import Run
    from meta_agent.tutorials.importing import import_tutorial
    from wrappers.kitchen import built_in_goals

    with Run.chosen(command.run_dir, "imported") as run:
        goals = built_in_goals()
        import_tutorial(command.folder, goals, run, command.preset, command.gravity, print)
    print(
        f"Assumed: they were trained at gravity {command.gravity:g}. If not, give --gravity.\n"
        f"Test it:                   brigade test {quoted(run.folder)}\n"
        f"Train it at stock gravity: brigade train --resume --run-dir {quoted(run.folder)} "
        "--gravity -9.81"
    )
    return 0
