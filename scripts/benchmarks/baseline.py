"""Whole training commands, by this checkout and by another one in turn."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

_OURS = Path(__file__).parents[2]
_COMMAND = "import sys, meta_agent.cli as cli; sys.exit(cli.main())"


def seven_goals(baseline: Path, minutes: float = 4) -> dict[str, Any]:
    """What each has learned of all seven goals in the same time."""
    flags = "--goals", "all", "--minutes", minutes
    return {f"seven_goals_{name}": _train(code, *flags) for name, code in _rivals(baseline)}


def two_goals(baseline: Path, seeds: int = 5) -> dict[str, Any]:
    """How soon each stops by itself on the microwave and the kettle."""
    figures: dict[str, Any] = {f"two_goals_{name}": [] for name, _ in _rivals(baseline)}
    for seed in range(seeds):
        for name, code in _rivals(baseline):
            result = _train(code, "--goals", "microwave", "kettle", "--seed", seed)
            figures[f"two_goals_{name}"].append(result)
    ours, theirs = (sum(run["seconds"] for run in runs) for runs in figures.values())
    return figures | {"two_goals_time_share": round(ours / theirs, 2)}


def _rivals(baseline: Path) -> list[tuple[str, Path]]:
    return [("ours", _OURS), ("baseline", baseline.resolve())]


def _train(checkout: Path, *flags: object) -> dict[str, Any]:
    """The command's seconds, its last evaluated step, and a test of 200 random orders."""

    def brigade(*arguments: object) -> str:
        command = [sys.executable, "-P", "-c", _COMMAND, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        return subprocess.check_output(command, env=environment, text=True)

    with tempfile.TemporaryDirectory() as folder:
        began, run = time.monotonic(), Path(folder, "run")
        brigade("train", *flags, "--run-dir", run)
        seconds = round(time.monotonic() - began, 1)
        step = int((run / "progress.csv").read_text().splitlines()[-1].split(",")[0])
        test = json.loads(brigade("test", run, "--order", "random", "--episodes", 200, "--json"))
    return {
        "seconds": seconds,
        "practice_steps": step,
        "held": test["held"],
        "steps": test["steps"],
    }
