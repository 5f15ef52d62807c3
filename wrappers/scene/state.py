"""A whole state of a scene, which any of its simulators can take up."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wrappers.scene.layout import Layout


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
