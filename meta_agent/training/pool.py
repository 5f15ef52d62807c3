"""The workers of a run: one in this process, or several in processes of their own."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import joblib
from joblib.externals.loky import BrokenProcessPool

from brigade_errors import BrigadeError
from buffers import ReplayBuffer
from checkpoints.store import CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.console import tracked
from meta_agent.processes import process_count, process_pool
from meta_agent.rollout.user_env import UserEnv
from meta_agent.teacher.grasps import Grasps
from meta_agent.training.controllers import make_controller
from meta_agent.training.learner import Learner
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Worker
from wrappers.goals import GoalSet

SILENCE = 300.0
"""Seconds without an answer from any worker after which they are given up on."""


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
    """Workers in processes of their own, each with copies of its controllers."""

    def __init__(self, state: TrainingState, count: int, exits: contextlib.ExitStack) -> None:
        self._controllers, config = state.controllers, state.config
        ordered = tuple(dict.fromkeys((*state.learning, *state.controllers)))
        self.goals = [ordered[worker::count] for worker in range(count)]
        self._processes = [exits.enter_context(process_pool(1)) for _ in self.goals]
        self._pending: dict[Future[Any], int] = {}
        for worker, goals in enumerate(self.goals):
            own = {g: (state.controllers[g].inputs, state.controllers[g].state()) for g in goals}
            start = _start, config, state.practice_goals, state.grasps, overlaps(config), own
            self._pending[self._submit(worker, *start)] = worker
        for _ in self.goals:
            self.receive()

    def send(self, worker: int, method: str, *arguments: Any) -> None:
        self._pending[self._submit(worker, _call, method, *arguments)] = worker

    def receive(self) -> tuple[int, Any]:
        return self._next(self._pending)

    def fetch_controllers(self) -> None:
        """A worker that is busy answers after its job, whose result still goes to `receive`."""
        asked = {self._submit(worker, _call, "states"): worker for worker in range(len(self.goals))}
        while asked:
            for name, state in self._next(asked)[1].items():
                self._controllers[name].load_state(state)

    def _submit(self, worker: int, *call: Any) -> "Future[Any]":
        with self._noticing_death(worker):
            return self._processes[worker].submit(*call)

    def _next(self, pending: "dict[Future[Any], int]") -> tuple[int, Any]:
        if not (done := wait(pending, SILENCE, FIRST_COMPLETED).done):
            raise WorkerError(f"a worker has not answered for {SILENCE:.0f} seconds")
        worker = pending.pop(answer := done.pop())
        with self._noticing_death(worker):
            return worker, answer.result()

    @contextlib.contextmanager
    def _noticing_death(self, worker: int) -> Iterator[None]:
        try:
            yield
        except BrokenProcessPool:
            raise WorkerError(f"the worker for {', '.join(self.goals[worker])} died") from None


_own: list[Worker] = []
"""In a worker's process, that worker."""


def _start(
    config: Config, goal_set: GoalSet, grasps: Grasps, overlap: bool, learned: dict[str, Any]
) -> None:
    """`learned` has the inputs and the state of each of the worker's controllers."""
    controllers = {}
    for goal, (inputs, state) in learned.items():
        controllers[goal] = make_controller(config, goal_set.scene, goal_set[goal], inputs)
        controllers[goal].load_state(state)
    _own.append(Worker(Learner(config, goal_set, controllers), None, grasps, overlap=overlap))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_own[0], method)(*arguments)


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
        buffers = buffers or state.buffers(store)
        learner = Learner(config, state.practice_goals, state.controllers, buffers)
        local = Worker(learner, env, state.grasps, overlap=not env and overlaps(config))
        yield LocalPool(local, config.goals)
        return
    with contextlib.ExitStack() as exits:
        pool = ProcessPool(state, count, exits)
        chunks = state.experience.episodes(store, config.replay.buffer_size)
        for episodes in tracked(chunks, "loading experience", len(state.experience.chunks) + 1):
            for worker, goals in enumerate(pool.goals):
                pool.send(worker, "remember", [item for item in episodes if item.goal in goals])
            for _ in pool.goals:
                pool.receive()
        yield pool


def worker_count(config: Config) -> int:
    """As many workers as were asked for, or as fit; never more than there are goals."""
    default = 1 if config.device == "cuda" else process_count()
    return min(config.workers or default, len(config.goals))


def overlaps(config: Config) -> bool:
    """Whether there are two cores for each goal, so that its worker can learn while it plays."""
    cores = config.workers or joblib.cpu_count()
    return config.update == "fast" and cores >= 2 * len(config.goals)
