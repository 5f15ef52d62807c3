"""The numbers that say how the teacher holds a handle and moves it. A goal may give its own."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from wrappers.scene import Handle, Part
from wrappers.scene.geometry import Pose, quaternion, rotation_matrix, rounded

Angle = Annotated[float, Interval(ge=-7, le=7)]
Length = Annotated[float, Interval(ge=-1, le=1)]
Positive = Annotated[float, Interval(gt=0, le=100)]


@dataclass(frozen=True)
class Grasp:
    """Angles are in radians and lengths in metres. Directions are those of the part at rest.

    The fields' names are the keys of a goal file, so they never change.
    """

    yaw: Angle = 0.0
    pitch: Angle = 0.0
    roll: Angle = 0.0
    """These three turn the gripper from facing along the world's y: left, up, and about itself."""
    side: Length = 0.0
    back: Length = 0.0
    height: Length = 0.0
    """These three place the grasp, from the part's handle: along the world's x, y and z."""
    short: Length = 0.01
    """How far short of that place the gripper stops. Its fingertips reach a little further."""
    width: Length = 0.02
    """The half-opening at which the fingers count as closed. If that is wide open, it pushes."""
    lead: Positive = 0.2
    """How far ahead of the part to aim while moving it, in the part's own units."""
    gain: Positive = 3.0
    """Near the target, the lead is at most this many times the way that is left."""
    follow: Annotated[float, Interval(ge=0, le=1)] = 1.0
    """The share of the handle's rotation that the wrist takes up."""
    speed: Positive = 0.75
    """The largest action that it asks of a joint, apart from holding the arm up."""
    stand_off: Positive = 0.09
    """How far from the handle the gripper lines up before it moves in."""
    lift: Length = 0.0
    """How high it carries a free body."""
    grip: Positive = 0.7
    """The size of the action that closes the fingers."""
    slack: Length = 0.0
    """How much further out of line than usual the gripper may be as it moves in and takes hold."""
    bar: tuple[Length, Length, Length] | None = None
    """The direction of a handle that is a bar, which can be held from any side. The gripper then
    does not turn with the part. It points at the bar from the `pivot`, and rolls to close across
    it, by up to a right angle from `roll`."""
    pivot: Positive = 0.7
    """How far behind the grasp that place is. With it near the shoulder, the gripper comes steeply
    at a bar that is near, and stretches for one that is far."""

    def __post_init__(self) -> None:
        if self.bar is not None:
            object.__setattr__(self, "bar", tuple(self.bar))  # JSON makes it a list
            if not any(self.bar):
                raise ValueError("`bar` must be a direction, and not all zeros")

    def handle(self, part: Part) -> Handle:
        """The gripper's pose as it holds this part."""
        place = np.add(
            part.frame.to_world(part.handle.position), (self.side, self.back, self.height)
        )
        held = Pose(place, pointing(self.yaw, self.pitch, self.roll)).backed(self.short)
        orientation = rounded(quaternion(part.frame.rotation.T @ held.rotation))
        if self.bar is None:
            return Handle(rounded(part.frame.from_world(held.position)), orientation)
        along = part.frame.rotation.T @ self.bar
        pivot = rounded(place - self.pivot * held.rotation[:, 2])
        return Handle(rounded(part.frame.from_world(place)), orientation, rounded(along), pivot)


def pointing(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """The gripper facing along y, with its fingers side by side; then turned left, up and round."""
    level = np.array([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    x, _, z = np.eye(3)
    return rotation_matrix(yaw * z) @ rotation_matrix(pitch * x) @ level @ rotation_matrix(roll * z)


def angles(rotation: np.ndarray) -> tuple[float, float, float]:
    """The inverse of `pointing`."""
    x, y, z = rotation[:, 2].tolist()
    yaw, pitch = math.atan2(-x, y), math.atan2(z, math.hypot(x, y))
    left = pointing(yaw, pitch).T @ rotation
    return yaw, pitch, math.atan2(left[1, 0], left[0, 0])
