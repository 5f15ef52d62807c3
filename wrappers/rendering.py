"""Pictures of the kitchen, with or without a display. Training never imports this."""

import contextlib
import importlib
import os
import subprocess
import sys
from typing import Any

import mujoco
import numpy as np

from brigade_errors import InputError
from wrappers.scene import MODEL_PATH, SCENE

_PROBE = (
    "import mujoco; context = mujoco.GLContext(8, 8); context.make_current(); "
    "mujoco.MjrContext(mujoco.MjModel.from_xml_string('<mujoco/>'), 100)"
)


class RenderingError(InputError):
    """There is no OpenGL to draw with."""


class Renderer:
    """Draws the kitchen as an observation describes it."""

    def __init__(self, width: int, height: int) -> None:
        self._gl = _open_gl(width, height)
        self._gl.make_current()
        self._model = model = mujoco.MjModel.from_xml_path(str(MODEL_PATH))
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        model.vis.quality.offsamples = 0
        self._data, self._viewport = mujoco.MjData(model), mujoco.MjrRect(0, 0, width, height)
        self._scene, self._options = mujoco.MjvScene(model, 1000), mujoco.MjvOption()
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[int(flag)] = False  # in software they take twenty times as long
        self._camera = camera = mujoco.MjvCamera()
        camera.lookat[:] = (-0.35, 0.5, 2.1)
        camera.distance, camera.azimuth, camera.elevation = 2.1, 78.0, -22.0
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, observation: np.ndarray) -> np.ndarray:
        """RGB bytes of shape (height, width, 3)."""
        model, data, everything = self._model, self._data, mujoco.mjtCatBit.mjCAT_ALL
        data.qpos[:] = SCENE.positions(observation)
        mujoco.mj_fwdPosition(model, data)
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._camera, everything, self._scene
        )
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels[::-1]

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _open_gl(width: int, height: int) -> Any:
    """A context from the first backend that works, or from the one that MUJOCO_GL names."""
    if sys.platform != "linux":
        return mujoco.GLContext(width, height)
    chosen = os.environ.get("MUJOCO_GL", "").lower()
    backends = ["glfw"] * has_display() + ["egl", "osmesa"]
    for backend in [chosen] if chosen in backends else backends:
        if _works(backend):
            os.environ["PYOPENGL_PLATFORM"] = backend if backend != "glfw" else "glx"
            return importlib.import_module(f"mujoco.{backend}").GLContext(width, height)
    raise RenderingError(
        "drawing the kitchen needs OpenGL, and neither EGL nor OSMesa works here; "
        "on Debian or Ubuntu, run: sudo apt install libosmesa6"
    )


def _works(backend: str) -> bool:
    """Tries it in another process: PyOpenGL can't change backend, and a bad driver may crash."""
    environment = {name: value for name, value in os.environ.items() if name != "PYOPENGL_PLATFORM"}
    with contextlib.suppress(subprocess.SubprocessError):
        command, environment["MUJOCO_GL"] = [sys.executable, "-P", "-c", _PROBE], backend
        subprocess.run(command, env=environment, capture_output=True, timeout=60, check=True)
        return True
    return False
