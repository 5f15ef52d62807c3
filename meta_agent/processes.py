"""Starting processes that keep to one thread each, and end when their parent does."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import IO

import psutil
from joblib.externals.loky import ProcessPoolExecutor

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ONE_THREAD = dict.fromkeys(_THREADS, "1") | {"LP_NUM_THREADS": "0"}  # the last is for OSMesa


def spawn(module: str, log: IO[bytes] | None = None) -> "subprocess.Popen[bytes]":
    """Runs `python -m module` on one thread, with pipes for input and, without a `log`, output."""
    # -P and PYTHONPATH make it import the same code as this process, wherever that came from.
    path = os.pathsep.join(entry or "." for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=log or subprocess.PIPE,
        stderr=log,
        env={**os.environ, **_ONE_THREAD, "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the parent, which may need its workers to save
    )


@contextlib.contextmanager
def process_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """A pool whose caller needs no `__main__` guard. Leaving it ends any job under way."""
    pool = ProcessPoolExecutor(count, initializer=_join, initargs=[os.getpid()], env=_ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _join(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    leave_with_parent(parent)


def leave_with_parent(pid: int | None = None) -> None:
    """Makes this process end as soon as its parent is gone, even in mid-job. By default the
    parent's `pid` is the one that `spawn` passed.

    It polls, rather than wait for its input to close: on Windows, a thread that blocks on standard
    input makes importing numpy hang (https://github.com/numpy/numpy/issues/24290).
    """

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid or int(sys.argv[1]))
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
