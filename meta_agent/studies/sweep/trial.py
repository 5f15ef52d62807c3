"""One trial, in a process of its own: it trains an ordinary run, then tests it.

Its settings come on standard input, and it never outlives the sweep. Its heavy imports count
towards its minutes.
"""

import contextlib
import json
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brigade_errors import BrigadeError
from checkpoints.files import write_document
from meta_agent.processes import leave_with_parent, spawn

if TYPE_CHECKING:
    from meta_agent.control.policy import Policy

RESULT, LOG = "trial.json", "trial.log"


class TrialError(BrigadeError, RuntimeError):
    """A trial's process ended without a result."""


def run_trial(
    settings: dict[str, Any], described: dict[str, Any], folder: Path, cancelled: threading.Event
) -> None:
    """Makes the run in `folder`. It is finished once it holds `RESULT`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOG).open("wb") as log:
        process = spawn(__name__, log)
    assert process.stdin
    try:
        with contextlib.suppress(OSError):  # if it is dead already, its log says why
            process.stdin.write(json.dumps([settings, described, str(folder)]).encode() + b"\n")
            process.stdin.flush()
        while process.poll() is None and not cancelled.wait(0.1):
            pass
    finally:
        process.kill()
        status = process.wait()
        with contextlib.suppress(OSError):
            process.stdin.close()
    if not (folder / RESULT).exists():
        lines = (folder / LOG).read_text(errors="replace").strip().splitlines()
        raise TrialError(lines[-1] if lines and status > 0 else f"it died (status {status})")


def load_best_or_latest(folder: str | Path) -> "Policy":
    """A run has no `best` if its budget ran out before every goal had begun to learn."""
    from checkpoints.run import Run
    from meta_agent.control.policy import load_policy

    return load_policy(folder, checkpoint="best" if Run.open(folder).best.exists() else "latest")


def _train_and_test(
    settings: dict[str, Any], described: dict[str, Any], folder: Path, started: float
) -> dict[str, Any]:
    from checkpoints.run import Run
    from meta_agent.config.values import configure
    from meta_agent.studies.sweep.starts import evaluate_starts
    from meta_agent.training.launch import train_run
    from wrappers.goals import GoalSet

    config, run = configure(settings | {"test_episodes": 0}), Run(folder)
    goal_set = GoalSet.from_table(described)
    train_run(config, goal_set, run, threading.Event(), started, chosen=described["chosen"])
    trained = time.monotonic()
    policy = load_best_or_latest(folder)
    tests = evaluate_starts(policy, goal_set, config.goals, settings["test_episodes"])
    return {
        "starts": {name: result.figures() for name, result in tests.items()},
        "weights": policy.provenance and policy.provenance["digest"],
        "practice_steps": run.latest.load().facts["totals"]["steps"],
        "train_seconds": round(trained - started, 1),
        "test_seconds": round(time.monotonic() - trained, 1),
    }


def main() -> None:
    started = time.monotonic()
    settings, described, folder = json.loads(sys.stdin.buffer.readline())
    leave_with_parent()
    result = _train_and_test(settings, described, Path(folder), started)
    write_document(Path(folder, RESULT), result)


if __name__ == "__main__":
    main()
