"""Starting this package's modules as processes."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from typing import IO

import psutil

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def spawn(module: str, log: IO[bytes] | None = None) -> "subprocess.Popen[bytes]":
    """Runs `python -m module` on one thread, with pipes for input and, without a `log`, output."""
    # -P and PYTHONPATH make it import the same code as this process, wherever that came from.
    path = os.pathsep.join(entry or "." for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=log or subprocess.PIPE,
        stderr=log,
        env={**os.environ, **dict.fromkeys(_THREADS, "1"), "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the parent, which may need its workers to save
    )


def leave_with_parent() -> None:
    """Makes a process that `spawn` started end as soon as its parent is gone, even in mid-job.

    It polls, rather than wait for its input to close: on Windows, a thread that blocks on standard
    input makes importing numpy hang (https://github.com/numpy/numpy/issues/24290).
    """

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(int(sys.argv[1]))
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
