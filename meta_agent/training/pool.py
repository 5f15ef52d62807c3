"""The workers of a run: one in this process, or several in processes of their own."""

import contextlib
import pickle
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from brigade_errors import BrigadeError
from buffers import ReplayBuffer
from checkpoints.store import CheckpointStore
from meta_agent.processes import spawn
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.controllers import name_controllers
from meta_agent.training.learner import Learner
from meta_agent.training.resources import overlaps, worker_count
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Worker

SILENCE = 300.0
"""Seconds without an answer from any worker after which they are given up on."""

Answers = queue.SimpleQueue[tuple[int, Any]]


class WorkerError(BrigadeError, RuntimeError):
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
        self._worker.finish_updates()


class ProcessPool:
    """Workers in `python -m` subprocesses, which need neither `fork` nor a `__main__` guard.

    Each has a thread here that talks to it, so that no pipe can block the trainer.
    """

    def __init__(self, state: TrainingState, count: int) -> None:
        controllers = state.controllers
        self._controllers, table = controllers, name_controllers(controllers)
        names = list(dict.fromkeys(table.values()))
        shares = [names[worker::count] for worker in range(min(count, len(names)))]
        self.goals = [tuple(goal for goal in table if table[goal] in share) for share in shares]
        self._answers: Answers = queue.SimpleQueue()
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
                own = {goal: table[goal] for goal in goals}
                shared = state.config, state.goal_set, state.grasps
                self.send(worker, "start", *shared, own, states, overlaps(state.config))
            for _ in shares:
                self.receive()
        except BaseException:
            self.close()
            raise

    def send(self, worker: int, method: str, *arguments: Any) -> None:
        self._requests[worker].put(((method, arguments), self._answers))

    def receive(self) -> tuple[int, Any]:
        return _next(self._answers)

    def fetch_controllers(self) -> None:
        """A worker that is busy answers after its job, whose result still goes to `receive`."""
        answers: Answers = queue.SimpleQueue()
        for requests in self._requests:
            requests.put((("states", ()), answers))
        for _ in self.goals:
            for name, state in _next(answers)[1].items():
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
            for request, answers in iter(self._requests[worker].get, None):
                try:
                    pickle.dump(request, process.stdin)
                    process.stdin.flush()
                    answer = pickle.load(process.stdout)
                except (EOFError, OSError, pickle.UnpicklingError):
                    goals = ", ".join(self.goals[worker])
                    answer = WorkerError(f"the worker for {goals} died (status {process.wait()})")
                answers.put((worker, answer))


def _next(answers: Answers) -> tuple[int, Any]:
    try:
        worker, answer = answers.get(timeout=SILENCE)
    except queue.Empty:
        raise WorkerError(f"a worker has not answered for {SILENCE:.0f} seconds") from None
    if isinstance(answer, Exception):
        raise answer
    return worker, answer


WorkerPool = LocalPool | ProcessPool


@contextlib.contextmanager
def start_workers(
    state: TrainingState,
    store: CheckpointStore,
    env: UserEnv | None = None,
    buffers: dict[str, ReplayBuffer] | None = None,
) -> Iterator[WorkerPool]:
    """Workers whose buffers hold the state's experience, whose chunks are in `store`.

    An `env` keeps all the work in this process. A single worker uses `buffers`, if they are given.
    """
    config, count = state.config, 1 if env else worker_count(state.config)
    if count == 1:
        learner = Learner(
            config, state.goal_set, state.controllers, buffers or state.buffers(store)
        )
        local = Worker(learner, env, state.grasps, overlap=not env and overlaps(config))
        yield LocalPool(local, config.goals)
        return
    with contextlib.closing(ProcessPool(state, count)) as pool:
        for episodes in state.experience.episodes(store):
            for worker, goals in enumerate(pool.goals):
                pool.send(worker, "remember", [item for item in episodes if item.goal in goals])
            for _ in pool.goals:
                pool.receive()
        yield pool


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keeps BLAS, and torch if it is loaded, to one thread. More would slow products this small
    down, and would make their sums depend on the number of cores."""
    with contextlib.ExitStack() as limits:
        if torch := sys.modules.get("torch"):
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        limits.enter_context(threadpool_limits(1))
        yield
