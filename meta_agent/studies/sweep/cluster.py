"""Running trials as Ray tasks. A task is sent its input files, and sends back its run."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from brigade_errors import InputError
from checkpoints.files import write_file
from meta_agent.config.extras import require
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.inputs import PATH_SETTINGS, Files, Inputs, read_folder, write_folder
from meta_agent.studies.sweep.trial import RESULT, TrialError, run_trial
from wrappers.kitchen import built_in_goals


class RayRunner:
    """Joins the cluster at `address`; with None, starts one with `cores` on this machine."""

    def __init__(self, address: str | None, cores: int, say: Callable[[str], None]) -> None:
        require("ray", "--ray")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        options: dict[str, Any] = {"address": address or "local"}
        if address is None:
            # Despite its name, this keeps Ray to loopback on every system.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
            options |= {"include_dashboard": False, "num_cpus": cores}
        elif address != "auto":
            _knock(address)
        import ray

        try:
            ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"--ray {address or ''}: {error}") from None
        self._ray: Any = ray
        self._task = self._ray.remote(max_retries=0)(_on_node)  # the sweep counts the retries
        self._inputs, self._writer = Inputs(built_in_goals()), ThreadPoolExecutor(1)
        self._say, self._checked = say, set[tuple[int, int]]()
        self._sent: dict[tuple[str, str], Any] = {}

    def submit(self, trial: Trial, folder: Path) -> Future[None]:
        inputs = [self._put(name, path) for name in PATH_SETTINGS for path in trial.settings[name]]
        cores, gpus = trial.settings["workers"], int(trial.settings["device"] == "cuda")
        self._check_room(cores, gpus)
        task = self._task.options(num_cpus=cores, num_gpus=gpus)
        answer = task.remote(trial.settings, trial.described, *inputs).future()
        stored: Future[None] = Future()
        answer.add_done_callback(lambda done: self._writer.submit(_store, done, folder, stored))
        return stored

    def close(self) -> None:
        """Leaving the cluster ends this command's tasks on it."""
        self._ray.shutdown()
        self._writer.shutdown()

    def _check_room(self, cores: int, gpus: int) -> None:
        """A cluster may yet grow, so a trial that no node can hold waits, but not in silence."""
        if (cores, gpus) not in self._checked:
            self._checked.add((cores, gpus))
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            if not any(n.get("CPU", 0) >= cores and n.get("GPU", 0) >= gpus for n in nodes):
                self._say(f"Waiting for a node with {cores} cores{' and a GPU' * gpus} to join.")

    def _put(self, setting: str, path: str) -> Any:
        if (setting, path) not in self._sent:
            self._sent[setting, path] = self._ray.put(self._inputs.files(setting, path))
        return self._sent[setting, path]


def _on_node(settings: dict[str, Any], described: dict[str, Any], *inputs: Files) -> Files:
    with tempfile.TemporaryDirectory(prefix="brigade-trial-") as scratch:
        folders = [Path(scratch, f"input-{number}") for number in range(len(inputs))]
        for folder, files in zip(folders, inputs, strict=True):
            write_folder(folder, files)
        places = map(str, folders)
        here = {name: [next(places) for _ in settings[name]] for name in PATH_SETTINGS}
        run_trial(settings | here, described, Path(scratch, "run"), threading.Event())
        return read_folder(Path(scratch, "run"))


def _store(answer: Future[Files], folder: Path, stored: Future[None]) -> None:
    """Writes the result last, since it marks the trial as finished."""
    try:
        files = dict(answer.result())
        result = files.pop(RESULT)
        write_folder(folder, files)
        write_file(folder / RESULT, result)
    except Exception as error:
        cause = getattr(error, "cause", error)  # Ray wraps what a task raised
        stored.set_exception(TrialError(str(cause).strip().partition("\n")[0]))
    else:
        stored.set_result(None)


def _knock(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError):
        raise InputError(
            f"--ray {address}: no cluster answers there; give the HOST:PORT that "
            "`ray start --head` printed, or no address to use this machine"
        ) from None
