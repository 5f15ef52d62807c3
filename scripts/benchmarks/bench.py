"""What the measurements of studies share: their data, the command, and true returns."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.spoiling import dataset
from meta_agent.config.settings import Config
from meta_agent.control.policy import load_policy
from meta_agent.data.writing import write_episodes
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS

PILE_GOALS = ("microwave", "slide cabinet")
GAMMA = Config().replay.gamma


@dataclass(frozen=True)
class Bench:
    """One seed's files."""

    folder: Path
    seed: int

    def path(self, *names: str) -> Path:
        return self.folder / f"seed{self.seed}" / "_".join(names).replace(" ", "_")

    def data(self, goal: str, kinds: Sequence[str], draw: int = 0) -> tuple[Path, np.ndarray]:
        """A file of 40 episodes, and their kinds of damage. Each `draw` has other episodes."""
        path = self.path(goal, *kinds, f"{draw}.npz")
        if not path.with_suffix(".json").exists():
            episodes, labels = dataset(goal, self.seed + 1000 * draw, kinds)
            write_episodes(episodes, GOALS, path, "npz", "")
            path.with_suffix(".json").write_text(json.dumps(labels))
        return path, np.array(json.loads(path.with_suffix(".json").read_text()))

    def train(self, run: Path, *flags: object) -> float:
        """Makes a run unless it is there, and returns the seconds that the command took."""
        record = run.with_name(f"{run.name}.seconds")
        if not record.exists():
            common = "--run-dir", run, "--seed", self.seed, "--workers", 1
            record.write_text(str(brigade("train", *common, *flags)[1]))
        return float(record.read_text())


def brigade(*arguments: object) -> tuple[str, float]:
    """The command's output, and the seconds that it took."""
    began, code = time.monotonic(), "import sys, meta_agent.cli as cli; sys.exit(cli.main())"
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return output, round(time.monotonic() - began, 1)


def truth(run: str | Path, goal: str, episodes: int, checkpoint: str = "best") -> dict[str, Any]:
    """Success, median steps and mean discounted return in the stock kitchen, on unseen seeds."""
    result = evaluate(load_policy(run, checkpoint=checkpoint), [goal], episodes=episodes)
    returns = [trial.held * GAMMA ** (trial.steps - 1) for trial in result.trials]
    return {"held": result.held, "steps": result.steps, "return": round(np.mean(returns), 4)}
