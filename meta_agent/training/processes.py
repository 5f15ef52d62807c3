"""Starting this package's modules as processes, and counting the cores to run them on."""

import os
import subprocess
import sys
from typing import IO

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spawn(module: str, log: IO[bytes] | None = None) -> "subprocess.Popen[bytes]":
    """`python -m module` on one thread. Its input is a pipe; so is its output, without a `log`."""
    # -P and PYTHONPATH make it import the same code as this process, wherever that came from.
    path = os.pathsep.join(entry or "." for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=log or subprocess.PIPE,
        stderr=log,
        env={**os.environ, **dict.fromkeys(_THREADS, "1"), "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the parent, which may need its workers to save
    )
