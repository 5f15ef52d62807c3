"""`brigade export`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from meta_agent.cli import quoted
from meta_agent.cli.options import parse
from meta_agent.config.extras import require


@dataclass(frozen=True)
class Export:
    """Write a run's controllers, or a student, as ONNX, with code that plays it without torch."""

    run: tyro.conf.Positional[str] = "pretrained"
    """A run's folder, `pretrained`, `pretrained-full`, or `pretrained-pixels`."""
    out: Path | None = None
    """A new folder; by default exports/<the run's name>."""
    checkpoint: str = "best"
    """Which of the run's checkpoints to export: best, latest, or an offline run's epoch."""


def main(arguments: list[str]) -> int:
    command = parse(Export, "export", arguments)
    require("export", "brigade export")
    from meta_agent.control.policy import load_weights
    from meta_agent.control.student import StudentWeights
    from meta_agent.export.bundle import export

    weights = load_weights(command.run, command.checkpoint)
    folder = command.out or Path("exports", Path(command.run).resolve().name)
    export(weights, folder)
    if isinstance(weights, StudentWeights):
        print(f"Exported the student to {folder}; weights {weights.provenance()['digest']}.")
        print(f"{quoted(folder / 'student.py')} plays it.")
        return 0
    print(f"Exported {', '.join(weights.controllers)} to {folder}; weights {weights.digest}.")
    if weights.scene.model.changes:
        print(f"They were trained in a {weights.scene.label()}.")
    print(f"Try them: python {quoted(folder / 'example.py')}")
    return 0
