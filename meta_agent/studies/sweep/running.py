"""Seeing a sweep's trials through: skipping the finished ones, and retrying those that fail."""

import contextlib
import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from checkpoints.files import CheckpointError, DamagedError, expanded, read_document, read_versioned
from checkpoints.migrations import migrate_sweep, migrate_trial
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.studies.folders import is_study
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.trial import RESULT, TrialError, run_trial
from wrappers.kitchen import built_in_goals

RETRIES = 4
TRIALS = "trials"


class Runner(Protocol):
    """Somewhere to run trials."""

    def submit(self, trial: Trial, folder: Path) -> Future[None]:
        """Is done once the finished run is in `folder`, or else raises `TrialError`."""

    def close(self) -> None:
        """Ends whatever still runs."""


@dataclass(frozen=True)
class TrialResult:
    """A trial's result, or else why its last attempt failed."""

    trial: Trial
    result: dict[str, Any] | None
    error: str | None = None


def stored_recipe(folder: Path | None, goals: Iterable[str]) -> dict[str, Any]:
    """The defaults, the scene and the built-in goals that a sweep was begun with, or else today's.

    A later command thus finds its trials, and adds comparable ones, whatever the defaults become.
    """
    if folder and is_study(folder, "sweep"):
        return migrate_sweep(*read_versioned(folder / "sweep.json"), goals)
    return {"settings": flatten(Config()), **built_in_goals().to_table()}


def run_sweep(
    trials: Sequence[Trial], folder: Path, runner: Callable[[], Runner], say: Callable[[str], None]
) -> list[TrialResult]:
    """An outcome for each trial, in order. A `runner` is made only if there is work for it."""
    trials = [_as_stored(trial, folder) for trial in trials]
    results = {trial.name: _result(folder, trial) for trial in trials}
    waiting = [trial for trial in trials if results[trial.name] is None]
    say(f"{len(trials)} trials, of which {len(trials) - len(waiting)} are finished.")
    errors = _complete(waiting, folder, runner(), say) if waiting else {}
    return [
        TrialResult(trial, results[trial.name] or _result(folder, trial), errors.get(trial.name))
        for trial in trials
    ]


def finished_trials(name: str, say: Callable[[str], None]) -> list[Path]:
    """The folders of a sweep's finished trials. It tells of the others."""
    folders = sorted(path for path in expanded(name).glob(f"{TRIALS}/[!.]*") if path.is_dir())
    finished = [folder for folder in folders if (folder / RESULT).exists()]
    if not finished:
        raise CheckpointError(f"the sweep in {name} has no finished trial")
    for folder in folders:
        if folder not in finished:
            say(f"{folder} is left out: that trial is not finished.")
    return finished


def _as_stored(trial: Trial, folder: Path) -> Trial:
    """The trial under its earlier name, if the folder has it finished under that."""
    finished = (folder / TRIALS / trial.earlier_name / RESULT).exists()
    return dataclasses.replace(trial, name=trial.earlier_name) if finished else trial


def _complete(
    trials: Sequence[Trial], folder: Path, runner: Runner, say: Callable[[str], None]
) -> dict[str, str]:
    """Returns the errors of the trials that were given up on."""

    def start(trial: Trial) -> Future[None]:
        # What an interrupted attempt left is dropped, so that every trial gets the same budget.
        Run(folder / TRIALS / trial.name).discard()
        return runner.submit(trial, folder / TRIALS / trial.name)

    failures: Counter[str] = Counter()
    errors = {}
    with contextlib.closing(runner):
        running = {start(trial): trial for trial in trials}
        while running:
            future = next(iter(wait(running, return_when=FIRST_COMPLETED).done))
            trial = running.pop(future)
            try:
                future.result()
            except TrialError as error:
                failures[trial.name] += 1
                if failures[trial.name] <= RETRIES:
                    say(f"{trial.name} failed: {error}. Retry {failures[trial.name]} of {RETRIES}.")
                    running[start(trial)] = trial
                else:
                    say(f"{trial.name} failed: {error}. Going on without it.")
                    errors[trial.name] = str(error)
            else:
                say(f"{trial.name} is finished; {len(running)} to go.")
    return errors


def _result(folder: Path, trial: Trial) -> dict[str, Any] | None:
    path = folder / TRIALS / trial.name / RESULT
    try:
        return migrate_trial(read_document(path)) if path.exists() else None
    except DamagedError as error:
        raise DamagedError(f"{error}; remove it to train that trial again") from None


class LocalRunner:
    """So many trials at a time, each a process with a thread here that waits for it."""

    def __init__(self, jobs: int) -> None:
        self._threads, self._cancelled = ThreadPoolExecutor(jobs), threading.Event()

    def submit(self, trial: Trial, folder: Path) -> Future[None]:
        return self._threads.submit(
            run_trial, trial.settings, trial.described, folder, self._cancelled
        )

    def close(self) -> None:
        self._cancelled.set()
        self._threads.shutdown(cancel_futures=True)
