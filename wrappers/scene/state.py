"""A whole state of a scene, which any of its simulators can take up."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

Layout = np.ndarray
"""Where the bodies stand: for each, a position and a quaternion in its parent's frame."""


@dataclass(frozen=True)
class State:
    """A moment in a scene."""

    qpos: np.ndarray
    qvel: np.ndarray
    observation: np.ndarray
    """The last noisy reading, which is part of the state: the next action is relative to it."""
    layout: Layout
    internals: dict[str, Any] | None = None
    """What else a simulator needs in order to replay bit for bit, its noise generator included.
    Practice leaves these out, so that each retry from a state meets other noise."""


def layout_of(model: mujoco.MjModel) -> Layout:
    """It is read-only, since many states share it."""
    layout = np.hstack((model.body_pos, model.body_quat))
    layout.flags.writeable = False
    return layout


def lay_out(model: mujoco.MjModel, layout: Layout) -> None:
    """Moves the model's bodies to these places."""
    model.body_pos[:], model.body_quat[:] = layout[:, :3], layout[:, 3:]
