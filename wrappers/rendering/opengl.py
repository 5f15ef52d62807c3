"""OpenGL: finding a backend that works, and drawing with it offscreen.

OpenGL keeps a current context for each thread. All of ours belong to one thread of their own, so
they never displace another library's context, and any thread may draw, close or drop them.
"""

import atexit
import contextlib
import functools
import importlib
import os
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import mujoco
import numpy as np

from brigade_errors import InputError

_PROBE = (
    "import mujoco; context = mujoco.GLContext(8, 8); context.make_current(); "
    "mujoco.MjrContext(mujoco.MjModel.from_xml_string('<mujoco/>'), 100)"
)
_jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
_contexts: dict[mujoco.MjrContext, Any] = {}
"""MuJoCo's open contexts, each with the OpenGL context that it lives in."""
_starting = threading.Lock()


class Canvas:
    """A buffer of so many pixels, with a model's meshes and textures."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._context = _on_thread(functools.partial(_open, backend(), model, width, height))
        # The garbage collector may close it on any thread, the drawing one too, so it never waits.
        freeing = Future[None](), functools.partial(_free, self._context)
        self.close = weakref.finalize(self, _jobs.put, freeing)
        self.close.atexit = False

    def draw(self, shapes: mujoco.MjvScene) -> np.ndarray:
        """RGB bytes of shape (height, width, 3)."""
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)

        def render() -> None:
            _contexts[self._context].make_current()
            mujoco.mjr_render(self._viewport, shapes, self._context)
            mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)

        _on_thread(render)
        return pixels[::-1].copy()


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def backend() -> str:
    """The first of MuJoCo's OpenGL backends that works, unless the environment names one."""
    if sys.platform != "linux":
        return "default"
    backends = ["glfw"] * has_display() + ["egl", "osmesa"]
    cause = "neither EGL nor OSMesa works"
    for variable in ("MUJOCO_GL", "PYOPENGL_PLATFORM"):
        if (chosen := os.environ.get(variable, "").lower()) in backends:
            backends, cause = [chosen], f"{chosen}, which {variable} names, does not work"
    if found := next(filter(_works, backends), None):
        return found
    raise InputError(
        f"drawing needs OpenGL, and {cause} here; "
        "on Debian or Ubuntu, run: sudo apt install libosmesa6"
    )


@functools.cache
def _works(backend: str) -> bool:
    """Tries it in another process: PyOpenGL can't change backend, and a bad driver may crash."""
    environment = {name: value for name, value in os.environ.items() if name != "PYOPENGL_PLATFORM"}
    with contextlib.suppress(subprocess.SubprocessError):
        command, environment["MUJOCO_GL"] = [sys.executable, "-P", "-c", _PROBE], backend
        subprocess.run(command, env=environment, capture_output=True, timeout=60, check=True)
        return True
    return False


def _open(name: str, model: mujoco.MjModel, width: int, height: int) -> mujoco.MjrContext:
    if name != "default":
        os.environ["PYOPENGL_PLATFORM"] = name if name != "glfw" else "glx"
    module: Any = mujoco if name == "default" else importlib.import_module(f"mujoco.{name}")
    (gl := module.GLContext(width, height)).make_current()
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    _contexts[context] = gl
    atexit.unregister(_free_all)
    atexit.register(_free_all)  # the latest handler runs first, and so before the backend's own
    return context


def _free(*contexts: mujoco.MjrContext) -> None:
    for context in contexts:
        if gl := _contexts.pop(context, None):
            gl.make_current()
            context.free()
            gl.free()


def _free_all() -> None:
    with contextlib.suppress(InputError):  # a fork has nothing of its own to free
        _on_thread(lambda: _free(*_contexts))


def _on_thread(job: Callable[[], Any]) -> Any:
    """Has the drawing thread do this, and gives its result."""
    with _starting:
        if _start_thread() != os.getpid():
            raise InputError(
                "OpenGL would hang here, because this process was forked from one that had drawn "
                'already; start it by spawning, as with AsyncVectorEnv(..., context="spawn")'
            )
    _jobs.put((result := Future[Any](), job))
    return result.result()


@functools.cache
def _start_thread() -> int:
    """Gives the id of the process that has the thread. A fork inherits the answer."""

    def do(result: Future[Any], job: Callable[[], Any]) -> None:
        try:
            result.set_result(job())
        except Exception as error:
            result.set_exception(error)

    def serve() -> None:
        while True:
            do(*_jobs.get())

    threading.Thread(target=serve, name="OpenGL", daemon=True).start()
    return os.getpid()
