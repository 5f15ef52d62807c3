"""The workers of a run: one in this process, or several in processes of their own."""

import contextlib
import pickle
import queue
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from meta_agent.config.settings import Config
from meta_agent.training.controllers import name_controllers
from meta_agent.training.processes import core_count, spawn
from meta_agent.training.worker import Worker
from sac.agent import SAC

SILENCE = 300.0
"""Seconds without an answer from any worker after which they are given up on."""


class WorkerError(RuntimeError):
    """A worker died, or stopped answering."""


class LocalPool:
    """One worker, which answers at once."""

    def __init__(self, worker: Worker, goals: Sequence[str]) -> None:
        self.goals = [tuple(goals)]
        """Each worker's goals."""
        self._worker = worker

    def send(self, worker: int, method: str, *arguments: Any) -> None:
        """Asks an idle worker to call one of its methods."""
        self._answer = worker, getattr(self._worker, method)(*arguments)

    def receive(self) -> tuple[int, Any]:
        """The next answer, and whose it is."""
        return self._answer

    def fetch_controllers(self) -> None:
        """Brings the trainer's controllers up to date. Here they are the worker's own."""

    def close(self) -> None:
        """Ends the workers."""


class ProcessPool:
    """`python -m` subprocesses, which need neither `fork` nor a `__main__` guard.

    Each has a thread here that talks to it, so that no pipe can block the trainer.
    """

    def __init__(self, config: Config, controllers: dict[str, SAC], count: int) -> None:
        self._controllers, table = controllers, name_controllers(controllers)
        names = list(dict.fromkeys(table.values()))
        shares = [names[worker::count] for worker in range(min(count, len(names)))]
        self.goals = [tuple(goal for goal in table if table[goal] in share) for share in shares]
        self._answers: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._requests: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in shares]
        self._processes = [spawn("meta_agent.training.serve") for _ in shares]
        self._threads = [
            threading.Thread(target=self._converse, args=(worker,), daemon=True)
            for worker in range(len(shares))
        ]
        for thread in self._threads:
            thread.start()
        try:
            for worker, goals in enumerate(self.goals):
                states = {name: controllers[name].state() for name in shares[worker]}
                self.send(worker, "start", config, {goal: table[goal] for goal in goals}, states)
            for _ in shares:
                self.receive()
        except BaseException:
            self.close()
            raise

    def send(self, worker: int, method: str, *arguments: Any) -> None:
        self._requests[worker].put((method, arguments))

    def receive(self) -> tuple[int, Any]:
        try:
            worker, answer = self._answers.get(timeout=SILENCE)
        except queue.Empty:
            raise WorkerError(f"a worker has not answered for {SILENCE:.0f} seconds") from None
        if isinstance(answer, Exception):
            raise answer
        return worker, answer

    def fetch_controllers(self) -> None:
        for worker in range(len(self.goals)):
            self.send(worker, "states")
        for _ in self.goals:
            for name, state in self.receive()[1].items():
                self._controllers[name].load_state(state)

    def close(self) -> None:
        for process, requests in zip(self._processes, self._requests, strict=True):
            process.kill()
            process.wait()
            requests.put(None)
        for thread in self._threads:
            thread.join()

    def _converse(self, worker: int) -> None:
        process = self._processes[worker]
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError), process.stdin, process.stdout:
            for request in iter(self._requests[worker].get, None):
                try:
                    pickle.dump(request, process.stdin)
                    process.stdin.flush()
                    answer = pickle.load(process.stdout)
                except (EOFError, OSError, pickle.UnpicklingError):
                    goals = ", ".join(self.goals[worker])
                    answer = WorkerError(f"the worker for {goals} died (status {process.wait()})")
                self._answers.put((worker, answer))


WorkerPool = LocalPool | ProcessPool


def worker_count(config: Config) -> int:
    """As many as were asked for, or one a core; never more than there are goals."""
    default = 1 if config.device == "cuda" else core_count()
    return min(config.workers or default, len(config.goals))


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Products this small only slow down when split, and their sums would vary with the split."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
