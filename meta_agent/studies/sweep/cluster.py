"""Running trials as Ray tasks. A task is sent its input files, and sends back its run."""

import contextlib
import dataclasses
import functools
import logging
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from brigade_errors import InputError
from checkpoints.files import write_file
from meta_agent.console import Say
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.inputs import PATH_SETTINGS, Files, input_files, read_files
from meta_agent.studies.sweep.running import Submit
from meta_agent.studies.sweep.trial import RESULT, TrialError, run_trial

LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray to loopback on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Even with its statistics off, Ray asks the clouds' metadata services whose machine this is.
    # Nothing can listen on port 0, so such requests fail before they leave the machine.
    "http_proxy": "http://127.0.0.1:0",
    "https_proxy": "http://127.0.0.1:0",
    "no_proxy": "localhost,127.0.0.1",
}
"""The environment of a cluster that is started on this machine."""


@contextlib.contextmanager
def ray_runner(address: str | None, cores: int, say: Say) -> Iterator[Submit]:
    """Joins the cluster at `address`; with None, starts one with `cores` on this machine."""
    options: dict[str, Any] = {"address": address or "local"}
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address is None:
        options |= {"include_dashboard": False, "num_cpus": cores}
        environment = LOOPBACK_ONLY
    elif address != "auto":
        _knock(address)
    os.environ.update(environment)
    import ray

    try:
        ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"--ray {address or ''}: {error}") from None
    on_node: Any = ray.remote(max_retries=0)(_on_node)  # the sweep counts the retries
    sent = functools.cache(lambda setting, path: ray.put(input_files(setting, path)))

    @functools.cache
    def check_room(cores: int, gpus: int) -> None:
        """A cluster may yet grow, so a trial that no node can hold waits, but not in silence."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if not any(n.get("CPU", 0) >= cores and n.get("GPU", 0) >= gpus for n in nodes):
            say(f"Waiting for a node with {cores} cores{' and a GPU' * gpus} to join.")

    def submit(trial: Trial, folder: Path) -> Future[None]:
        inputs = [sent(name, path) for name in PATH_SETTINGS for path in trial.settings[name]]
        cores, gpus = trial.settings["workers"], int(trial.settings["device"] == "cuda")
        check_room(cores, gpus)
        task = on_node.options(num_cpus=cores, num_gpus=gpus)
        answer = task.remote(trial, *inputs).future()
        stored: Future[None] = Future()
        answer.add_done_callback(lambda done: writer.submit(_store, done, folder, stored))
        return stored

    with ThreadPoolExecutor(1) as writer:
        try:
            yield submit
        finally:
            ray.shutdown()  # leaving the cluster ends this command's tasks on it


def _on_node(trial: Trial, *inputs: Files) -> Files:
    with tempfile.TemporaryDirectory(prefix="brigade-trial-") as scratch:
        folders = [Path(scratch, f"input-{number}") for number in range(len(inputs))]
        for folder, files in zip(folders, inputs, strict=True):
            _write_folder(folder, files)
        places, run = map(str, folders), Path(scratch, "run")
        here = {name: [next(places) for _ in trial.settings[name]] for name in PATH_SETTINGS}
        trial = dataclasses.replace(trial, settings=trial.settings | here)
        run_trial(trial, run, threading.Event())
        return read_files(run, filter(Path.is_file, sorted(run.rglob("*"))))


def _store(answer: Future[Files], folder: Path, stored: Future[None]) -> None:
    """Writes the result last, since it marks the trial as finished."""
    try:
        files = dict(answer.result())
        result = files.pop(RESULT)
        _write_folder(folder, files)
        write_file(folder / RESULT, result)
    except Exception as error:
        cause = getattr(error, "cause", error)  # Ray wraps what a task raised
        stored.set_exception(TrialError(str(cause).strip().partition("\n")[0]))
    else:
        stored.set_result(None)


def _write_folder(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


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
