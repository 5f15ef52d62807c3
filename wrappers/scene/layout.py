"""Where the fixed bodies stand, and how that varies from one episode to the next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene.geometry import Point, turn_between, turned
from wrappers.scene.names import body_names, number_of

Layout = np.ndarray
"""Where the bodies stand: for each, a position and a quaternion in its parent's frame."""
AXES = ("x", "y", "z", "turn")
"""An observation ends with these for each varied fixed body: how far it is from its usual place."""


@dataclass(frozen=True)
class Variation:
    """How far a body may be moved to either side, in its parent's frame."""

    shift: Point = (0.0, 0.0, 0.0)
    """In metres."""
    turn: float = 0.0
    """In radians, about the parent's z."""

    @property
    def most(self) -> np.ndarray:
        """For each of `AXES`."""
        return np.array([*self.shift, self.turn])


class VariedBodies:
    """The fixed bodies that a scene varies, as some model of it numbers them.

    A placement is a flat array, with `AXES` for each of those bodies.
    """

    def __init__(self, model: mujoco.MjModel, usual: Mapping[str, np.ndarray]) -> None:
        """`usual` has each body's row of the scene's own layout."""
        names = body_names(model) if usual else []
        self.rows = {number_of(name, names, "body"): row for name, row in usual.items()}

    def read(self, positions: np.ndarray, orientations: np.ndarray) -> np.ndarray:
        """The placement in a model's `body_pos` and `body_quat`, or in the halves of a layout."""
        placement = np.empty((len(self.rows), len(AXES)))
        for found, (body, usual) in zip(placement, self.rows.items(), strict=True):
            w, _, _, z = turn_between(usual[3:], orientations[body]).tolist()
            found[:3] = positions[body] - usual[:3]
            found[3] = math.remainder(2 * math.atan2(z, w), math.tau)
        return placement.ravel()

    def write(self, positions: np.ndarray, orientations: np.ndarray, placement: np.ndarray) -> None:
        """The inverse of `read`."""
        moves = placement.reshape(-1, len(AXES))
        for move, (body, usual) in zip(moves, self.rows.items(), strict=True):
            positions[body], orientations[body] = usual[:3] + move[:3], turned(usual[3:], move[3])


def layout_of(model: mujoco.MjModel) -> Layout:
    """It is read-only, since many states share it."""
    layout = np.hstack((model.body_pos, model.body_quat))
    layout.flags.writeable = False
    return layout


def lay_out(model: mujoco.MjModel, layout: Layout) -> None:
    """Moves the model's bodies to these places."""
    model.body_pos[:], model.body_quat[:] = layout[:, :3], layout[:, 3:]
