"""Wall-clock time to a microwave policy that is reliable, and quicker than the teacher.

Every runner has one thread and the same scripted demonstrations, and its clock starts when its
process is launched.
"""

import csv
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from meta_agent.data.generating import generate
from meta_agent.data.writing import write_episodes
from meta_agent.processes import process_count
from wrappers import GOALS
from wrappers.kitchen.stock import GRAVITY

GOAL, DEMONSTRATIONS, SEEDS = "microwave", 20, 3
HELD, PACE = 0.95, 0.9
"""To arrive, an evaluation must hold this often, in at most this share of the teacher's steps."""
EVAL_EVERY, PATIENCE = 4000, 150
_HERE = Path(__file__).parent
_PEER = [sys.executable, _HERE / "sb3_peer.py"]
_TRAIN = [sys.executable, _HERE.parent / "train_meta.py", "--goals", GOAL, "--no-early-stop"]
_OURS = [*_TRAIN, "--workers", 1, "--lr-floor", 1]
"""The peer's learning rate is constant."""
_UNFILTERED = ["--filtered-imitation", 0, "--self-imitation", 0]
"""With these we imitate just as the peer does."""
RUNNERS = {
    "ours": _OURS,
    "ours_plain_cloning": [*_OURS, *_UNFILTERED],
    "sb3": _PEER,
    "sb3_no_cloning": [*_PEER, "--no-cloning"],
}


def race() -> dict[str, Any]:
    shown = generate(GOALS, [GOAL], DEMONSTRATIONS, 0, GRAVITY)
    teacher = statistics.median(map(len, shown))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(process_count()) as pool:
        (demos,) = write_episodes(shown, GOALS, Path(folder, "demos.npz"), "npz", "")
        runs: dict[str, list[Any]] = {name: [] for name in RUNNERS}
        for (name, command), seed in itertools.product(RUNNERS.items(), range(SEEDS)):
            flags = "--demos", demos, "--seed", seed, "--eval-every", EVAL_EVERY
            run = Path(folder, f"{name}{seed}")
            runs[name].append(pool.submit(_run, [*command, *flags], run, PACE * teacher))
        results = {f"race_{name}": [run.result() for run in runs[name]] for name in runs}
    return {"race_teacher_steps": teacher} | results


def _run(command: list[Any], folder: Path, most_steps: float) -> dict[str, Any]:
    """Runs a trainer until its progress.csv shows an arrival, or for `PATIENCE` seconds."""
    began, rows, arrived = time.monotonic(), [], False
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    command = list(map(str, [*command, "--run-dir", folder]))
    quiet, environment = subprocess.DEVNULL, os.environ | threads
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment) as process:
        try:
            while not arrived and time.monotonic() - began < PATIENCE:
                if process.poll() is not None:
                    raise RuntimeError(f"this ended by itself: {' '.join(command)}")
                time.sleep(0.1)
                if (progress := folder / "progress.csv").exists():
                    rows = list(csv.DictReader(progress.read_text().splitlines()))
                    reliable = (row for row in rows if float(row["held"]) >= HELD)
                    arrived = any(float(row["steps"]) <= most_steps for row in reliable)
            seconds = time.monotonic() - began
        finally:
            process.terminate()
    last = {name: rows[-1][name] for name in ("step", "held", "steps")} if rows else {}
    return {"arrived": arrived, "seconds": round(seconds, 1)} | last
