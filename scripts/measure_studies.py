"""The measurements behind docs/offline.md, docs/curation.md, and adding a goal to a run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro


@dataclass(frozen=True)
class Measure:
    """Print a JSON line for each case. It uses one core."""

    part: tyro.conf.Positional[Literal["offline", "ranking", "curation", "growth"]]
    """What to measure."""
    folder: Path = Path("runs/studies")
    """For the data and the runs. What is there already is used again."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """For the data and for training."""


def main() -> None:
    command = tyro.cli(Measure)
    from benchmarks import curation, growth, offline
    from benchmarks.bench import Bench

    from meta_agent.processes import one_thread

    parts = {
        "offline": offline.training,
        "ranking": offline.ranking,
        "curation": curation.curation,
        "growth": growth.growth,
    }
    with one_thread():
        for seed in command.seeds:
            for figures in parts[command.part](Bench(command.folder, seed)):
                print(json.dumps({"seed": seed} | figures), flush=True)


if __name__ == "__main__":
    main()
