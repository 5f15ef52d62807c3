"""An environment's own actions: how many numbers they have, and the poses that they can reach."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wrappers.scene.geometry import UP, Point, rotation_matrix

Wrist = Literal["free", "yaw", "fixed"]


@dataclass(frozen=True)
class OwnActions:
    """In a scene that has these, the user's environment turns an action into controls."""

    size: int
    wrist: Wrist = "free"
    """Whether the gripper turns in any way, only about the vertical, or not at all."""
    low: Point | None = None
    high: Point | None = None
    """The corners of the box that the gripper is kept in, if there is one."""

    def rotation_near(self, wanted: np.ndarray, home: np.ndarray) -> np.ndarray:
        """The nearest rotation that the gripper can take, given the one that it has at home."""
        if self.wrist != "yaw":
            return wanted if self.wrist == "free" else home
        turn = wanted @ home.T
        angle = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
        return np.asarray(rotation_matrix(angle * UP) @ home)

    def overshoot(self, position: np.ndarray) -> np.ndarray:
        """How far this position is outside the box, along each axis."""
        if self.low is None or self.high is None:
            return np.zeros(3)
        return np.asarray(position - np.clip(position, self.low, self.high))
