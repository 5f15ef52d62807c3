"""Moving a `State` into and out of MuJoCo's data."""

import copy
from typing import Any

import mujoco
import numpy as np

from brigade_errors import InputError
from wrappers.scene import Scene, State
from wrappers.simulators.protocol import BlowUpError

_INTEGRATION = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_BAD = "QPOS", "QVEL", "QACC", "CTRL"
_UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}")) for name in _BAD]


def read_internals(
    model: mujoco.MjModel, data: mujoco.MjData, noise: np.random.Generator
) -> dict[str, Any]:
    """MuJoCo's integration state, which includes the solver's warm start, and the noise's state.

    Where bodies sleep it has all else in `MjData` too, since that is not computed again for them.
    """
    integration = np.empty(mujoco.mj_stateSize(model, _INTEGRATION))
    mujoco.mj_getState(model, data, integration, _INTEGRATION)
    internals = {"integration": integration, "noise": noise.bit_generator.state}
    if _sleeps(model):
        internals["derived"] = {name: copy.copy(getattr(data, name)) for name in _fields(model)}
    return internals


def write_state(
    model: mujoco.MjModel, data: mujoco.MjData, noise: np.random.Generator, state: State
) -> None:
    """Sets all of a state but its layout and its reading, and places the bodies."""
    mujoco.mj_resetData(model, data)
    data.qpos[:], data.qvel[:] = state.qpos, state.qvel
    mujoco.mj_forward(model, data)
    if not state.internals:
        return
    integration = state.internals["integration"]
    mujoco.mj_setState(model, data, integration, _INTEGRATION)
    data.qpos[:], data.qvel[:] = state.qpos, state.qvel
    noise.bit_generator.state = state.internals["noise"]
    if not (_sleeps(model) and "derived" in state.internals):
        return
    for name, value in state.internals["derived"].items():
        if isinstance(value, np.ndarray):
            getattr(data, name)[:] = value
        else:
            setattr(data, name, value)
    mujoco.mj_collision(model, data)  # the contacts are not kept, but follow from those poses


def state_row(scene: Scene, state: State) -> np.ndarray:
    """A state as datasets store it, in float32: `qpos`, `qvel`, and any varied bodies' places."""
    parts = state.qpos, state.qvel, state.observation[scene.placed]
    return np.concatenate(parts, dtype=np.float32)


def stored_row(options: dict[str, Any] | None, size: int) -> np.ndarray | None:
    """The `state_row` that a reset's `options={"state": ...}` asks for, if it does."""
    if "state" not in (options := options or {}):
        return None
    row = np.asarray(options["state"])
    if row.shape != (size,) or row.dtype.kind not in "fi" or not np.isfinite(row).all():
        raise InputError(f"a state is {size} finite numbers, in an array of shape ({size},)")
    return row.astype(np.float64)


def stored_state(options: dict[str, Any] | None, scene: Scene, reset: State) -> State | None:
    """The same as a state, whose reading has the noise of a simulator's `reset` state."""
    if (row := stored_row(options, scene.observation_size)) is None:
        return None
    qpos, qvel, placement = np.split(row, np.cumsum([len(reset.qpos), len(reset.qvel)]))
    return scene.posed(scene.with_placement(reset, placement), qpos, qvel)


def check_stable(data: mujoco.MjData, observation: np.ndarray) -> None:
    """MuJoCo restarts a simulation that has blown up, and only counts a warning."""
    if data.warning.number[_UNSTABLE].any() or not np.isfinite(observation).all():
        raise BlowUpError("the simulation blew up")


def _fields(model: mujoco.MjModel) -> list[str]:
    """The arrays of `MjData` that have a fixed size, and its counts of what is awake."""
    data = mujoco.MjData(model)
    fields = {name: getattr(data, name) for name in dir(data) if not name.startswith("_")}
    return [
        name
        for name, value in fields.items()
        if (value.size if isinstance(value, np.ndarray) else name.endswith("_awake"))
    ]


def _sleeps(model: mujoco.MjModel) -> bool:
    return bool(model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP))
