"""One trial, in a process of its own: it trains an ordinary run, then tests it."""

import os
import sys
import threading
import time
import traceback
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from joblib.externals.loky import BrokenProcessPool

from brigade_errors import BrigadeError
from checkpoints.files import write_document
from checkpoints.run import Run
from meta_agent.config.settings import TEST_SEED
from meta_agent.config.values import configure
from meta_agent.control.policy import Policy, load_policy
from meta_agent.processes import process_pool
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.starts import evaluate_starts
from meta_agent.training.launch import train_run

RESULT, LOG = "trial.json", "trial.log"


class TrialError(BrigadeError, RuntimeError):
    """A trial's process ended without a result."""


def run_trial(trial: Trial, folder: Path, cancelled: threading.Event) -> None:
    """Makes the run in `folder`. It is finished once it holds `RESULT`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with process_pool(1) as process:
            job = process.submit(_run_logged, trial, folder)
            while not wait([job], 0.1).done:
                if cancelled.is_set():
                    raise TrialError("it was cancelled")
            job.result()
    except BrokenProcessPool:
        raise TrialError("its process died") from None


def load_best_or_latest(folder: str | Path) -> Policy:
    """A run has no `best` if its budget ran out before every goal had begun to learn."""
    return load_policy(folder, checkpoint="best" if Run.open(folder).best.exists() else "latest")


def _train_and_test(trial: Trial, folder: Path) -> dict[str, Any]:
    started = time.monotonic()
    config, run = configure(trial.settings | {"test_episodes": 0}), Run(folder)
    train_run(config, trial.goal_set, run, threading.Event(), started, chosen=trial.chosen)
    trained = time.monotonic()
    policy = load_best_or_latest(folder)
    # Each seed has episodes of its own, and every combination of settings meets the same ones.
    episodes = trial.settings["test_episodes"]
    first = TEST_SEED + config.seed * episodes % 2**31
    tests = evaluate_starts(policy, trial.goal_set, config.goals, episodes, first)
    return {
        "test_seed": first,
        "starts": {name: result.figures() for name, result in tests.items()},
        "weights": policy.provenance and policy.provenance["digest"],
        "practice_steps": run.latest.load().facts["totals"]["steps"],
        "train_seconds": round(trained - started, 1),
        "test_seconds": round(time.monotonic() - trained, 1),
    }


def _run_logged(trial: Trial, folder: Path) -> None:
    with (folder / LOG).open("wb") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    try:
        write_document(folder / RESULT, _train_and_test(trial, folder))
    except Exception as error:
        traceback.print_exc()
        raise TrialError(f"{type(error).__name__}: {error}") from None
