"""Seeing a sweep's trials through: skipping the finished ones, and retrying those that fail."""

import contextlib
import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from checkpoints.files import CheckpointError, DamagedError, expanded, read_document, read_versioned
from checkpoints.migrations import migrate_sweep, migrate_trial
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.console import Say
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.trial import RESULT, TrialError, run_trial
from wrappers.kitchen import built_in_goals
from wrappers.scene import Scene

RETRIES = 4
TRIALS, _MARKER = "trials", "sweep.json"

Submit = Callable[[Trial, Path], Future[None]]
"""Starts a trial, which is done once the finished run is in the folder, or raises `TrialError`."""
Runner = contextlib.AbstractContextManager[Submit]
"""Somewhere to run trials. Leaving it ends whatever still runs."""


def stored_recipe(folder: Path | None, goals: Iterable[str], scene: Scene) -> dict[str, Any]:
    """The defaults, and the kitchen if that is the scene, that a sweep was begun with, or today's.

    A later command thus finds its trials, and adds comparable ones, whatever the defaults become.
    """
    if folder and (folder / _MARKER).is_file():
        return migrate_sweep(*read_versioned(folder / _MARKER), goals)
    kitchen = built_in_goals().to_table() if scene.environment else {}
    return {"settings": flatten(Config()), **kitchen}


def run_sweep(
    trials: Sequence[Trial], folder: Path, runner: Runner, say: Say
) -> list[tuple[Trial, dict[str, Any]]]:
    """Each trial with its result, or else with the `error` of its last attempt.

    The `runner` is entered only if there is work for it.
    """
    trials = [_as_stored(trial, folder) for trial in trials]
    waiting = [trial for trial in trials if _result(folder, trial) is None]
    say(f"{len(trials)} trials, of which {len(trials) - len(waiting)} are finished.")
    errors = _complete(waiting, folder, runner, say) if waiting else {}
    return [(trial, _result(folder, trial) or {"error": errors[trial.name]}) for trial in trials]


def runs_in(name: str, say: Say) -> list[str]:
    """A run, or the finished trials of a sweep. It tells of the unfinished ones."""
    if not (expanded(name) / _MARKER).is_file():
        return [name]
    folders = sorted(path for path in expanded(name).glob(f"{TRIALS}/[!.]*") if path.is_dir())
    finished = [folder for folder in folders if (folder / RESULT).exists()]
    if not finished:
        raise CheckpointError(f"the sweep in {name} has no finished trial")
    for folder in folders:
        if folder not in finished:
            say(f"{folder} is left out: that trial is not finished.")
    return list(map(str, finished))


def _as_stored(trial: Trial, folder: Path) -> Trial:
    """The trial under an earlier name, if the folder has it finished under that."""
    finished = (name for name in trial.earlier_names if (folder / TRIALS / name / RESULT).exists())
    return dataclasses.replace(trial, name=next(finished, trial.name))


def _complete(trials: Sequence[Trial], folder: Path, runner: Runner, say: Say) -> dict[str, str]:
    """Returns the errors of the trials that were given up on."""

    def start(trial: Trial) -> Future[None]:
        # What an interrupted attempt left is dropped, so that every trial gets the same budget.
        Run(folder / TRIALS / trial.name).discard()
        return submit(trial, folder / TRIALS / trial.name)

    failures: Counter[str] = Counter()
    errors = {}
    with runner as submit:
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


@contextlib.contextmanager
def local_runner(jobs: int) -> Iterator[Submit]:
    """So many trials at a time, each a process with a thread here that waits for it."""
    threads, stop = ThreadPoolExecutor(jobs), threading.Event()
    try:
        yield lambda trial, folder: threads.submit(run_trial, trial, folder, stop)
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)
