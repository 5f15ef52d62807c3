"""Worker processes: how many fit, how they start and end, and requests to stop."""

import contextlib
import functools
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from pathlib import Path

import joblib
import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from threadpoolctl import threadpool_limits

from brigade_errors import BrigadeError

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ONE_THREAD = dict.fromkeys(_THREADS, "1") | {"LP_NUM_THREADS": "0"}  # the last is for OSMesa
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
PROCESS_BYTES = 350_000_000
"""About what a worker, or a sweep's trial, takes with the default settings."""


def process_count() -> int:
    """How many processes to run: one for each core of the CPU quota, as far as memory allows."""
    return max(1, min(joblib.cpu_count(), free_memory() // PROCESS_BYTES))


@contextlib.contextmanager
def process_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """A pool whose caller needs no `__main__` guard. Leaving it ends any job under way."""
    with contextlib.ExitStack() as exits:
        with _starting_quietly():
            joining = functools.partial(_join, os.getpid())
            pool = ProcessPoolExecutor(count, initializer=joining, env=_child_environment())
            exits.callback(pool.shutdown, kill_workers=True)
            pool.submit(int)  # the first job starts the processes
        # With this end open, loky would wait for ever for the rest of a dead process's answer.
        pool._result_queue._writer.close()
        yield pool


@contextlib.contextmanager
def noticing_death(stopping: Callable[[], bool]) -> Iterator[None]:
    """Turns the death of a pool's process into a plain error, unless the command is `stopping`."""
    try:
        yield
    except BrokenProcessPool:
        if not stopping():  # a signal to the whole group ends the workers that are starting
            raise BrigadeError("a worker process died, perhaps for lack of memory") from None


def _child_environment() -> dict[str, str]:
    """It makes a process keep to one thread, and import the same code as this one."""
    path = os.pathsep.join(entry or "." for entry in sys.path)
    return _ONE_THREAD | {"PYTHONSAFEPATH": "1", "PYTHONPATH": path}


@contextlib.contextmanager
def _starting_quietly() -> Iterator[None]:
    """Processes that start in here are deaf to Ctrl-C and SIGTERM from their first moment. Loky's
    tracker, which frees its locks if this process is killed, does so without a warning."""
    with contextlib.ExitStack() as undo:
        sys.warnoptions.append(option := "ignore:resource_tracker")
        undo.callback(sys.warnoptions.remove, option)
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # starting it later would unblock the signals
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _join(parent: int) -> None:
    for number in _STOP_SIGNALS:  # the parent may need its workers in order to save
        signal.signal(number, signal.SIG_IGN)
    # Loky would take a growing replay buffer for a leak, and replace the process.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_leave_with, args=[parent], daemon=True).start()


def _leave_with(pid: int) -> None:
    """Ends this process as soon as that one is gone, even in mid-job."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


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


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Gives an event that the first Ctrl-C or SIGTERM sets. A third Ctrl-C stops at once."""
    requested, received = threading.Event(), []

    def handle(number: int, _frame: object) -> None:
        # Two may be one key press: `timeout` and `make` pass on a signal that we get anyway.
        received.append(number)
        if received.count(signal.SIGINT) >= 3:
            raise KeyboardInterrupt
        requested.set()

    main = threading.current_thread() is threading.main_thread()  # no other may handle signals
    numbers = _STOP_SIGNALS if main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""For versions 2 and 1, the file with a cgroup's limit, and its statistic of the memory in use."""


def free_memory() -> int:
    """The bytes that this process can still take, in a container, a job or under `ulimit -v`."""
    process, free = psutil.Process(), [psutil.virtual_memory().available, *_free_in_cgroups()]
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms)
    return max(0, min(free))


def _free_in_cgroups() -> Iterator[int]:
    """What is left in this process's own cgroup, and in each above it that has a limit."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        for group in (own := Path(path.lstrip("/")), *own.parents):
            with contextlib.suppress(KeyError, OSError, ValueError):  # it sets no limit on memory
                (limit, used), folder = _CGROUP_FILES[controller], _CGROUPS / controller / group
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(statistics[used])
