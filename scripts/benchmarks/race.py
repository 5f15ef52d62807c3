"""Wall-clock time to 95% on the microwave in the stock kitchen, for us and for the peers.

Every runner has one thread, and its clock starts when its process is launched. It has arrived once
a checkpoint holds 19 of the 20 evaluation episodes. The peers get our first seed's demonstrations.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from buffers.tutorial import write_tutorial
from checkpoints.run import Run
from meta_agent import evaluate, load_policy
from meta_agent.training.episode_store import EpisodeStore
from meta_agent.training.resources import process_count
from wrappers import GOALS

GOAL, TARGET, PATIENCE = "microwave", 0.95, 20
_SCRIPTS = Path(__file__).parents[1]
_TRAIN = [sys.executable, str(_SCRIPTS / "train_meta.py"), "--goals", GOAL, "--no-early-stop"]


def race() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ours = [_run([*_TRAIN, "--seed", str(seed)], folder / str(seed), 600) for seed in range(3)]
        for seed, result in enumerate(ours):
            result["held_on_unseen_seeds"] = evaluate(load_policy(folder / str(seed)), [GOAL]).held
        median = statistics.median(result["seconds"] for result in ours)
        demos = _export_demonstrations(Run(folder / "0"), folder / "demos.npz")
        peer = [sys.executable, str(Path(__file__).with_name("sb3_peer.py")), "--demos", demos]
        commands = {
            "classic": [*_TRAIN, "--preset", "classic", "--demos", demos],
            "sb3_raw": [*peer, "--observation", "raw"],
            "sb3_full": [*peer, "--observation", "full"],
        }
        with ThreadPoolExecutor(process_count()) as pool:  # a core each
            runs = {
                name: pool.submit(_run, command, folder / name, PATIENCE * median)
                for name, command in commands.items()
            }
        peers = {name: run.result() for name, run in runs.items()}
    for result in peers.values():
        bound = "ratio" if result["arrived"] else "ratio_at_least"
        result[bound] = round(result["seconds"] / median, 1)
    return {"seconds_to_95": median, "race_ours": ours} | {f"race_{k}": v for k, v in peers.items()}


def _run(command: list[str], folder: Path, limit: float) -> dict[str, Any]:
    """Runs a trainer until its progress.csv shows the target, or for `limit` seconds."""
    began, rows = time.monotonic(), []
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    command = [*command, "--run-dir", str(folder)]
    quiet, environment = subprocess.DEVNULL, os.environ | threads
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment) as process:
        try:
            best = 0.0
            while best < TARGET and time.monotonic() - began < limit:
                if process.poll() is not None:
                    raise RuntimeError(f"this ended by itself: {' '.join(command)}")
                time.sleep(0.1)
                if (progress := folder / "progress.csv").exists():
                    rows = list(csv.DictReader(progress.read_text().splitlines()))
                    best = max((float(row["held"]) for row in rows), default=0.0)
            seconds = time.monotonic() - began
        finally:
            process.terminate()
    return {
        "arrived": best >= TARGET,
        "seconds": round(seconds, 1),
        "best_held": best,
        "evaluations": len(rows),
        "last_evaluated_step": int(rows[-1]["step"]) if rows else None,
    }


def _export_demonstrations(run: Run, path: Path) -> str:
    experience = EpisodeStore()
    experience.chunks = run.latest.load().facts["experience"]
    shown = [e for chunk in experience.episodes(run.latest) for e in chunk if e.demonstration]
    write_tutorial(path, shown, GOALS[GOAL].observed, GOALS[GOAL].target)
    return str(path)
