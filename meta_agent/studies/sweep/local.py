"""Running trials on this machine."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.trial import run_trial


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
