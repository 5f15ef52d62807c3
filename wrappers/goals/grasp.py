"""The numbers that say how the teacher holds a handle and moves it. A goal may give its own."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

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
    """These three turn the gripper from facing the back wall: left, up, and about its own axis."""
    side: Length = 0.0
    back: Length = 0.0
    height: Length = 0.0
    """These three place the grasp, from the handle's site: to the right, back and up."""
    short: Length = 0.01
    """How far short of that place the gripper stops. Its fingertips reach 4.5 cm further."""
    width: Length = 0.02
    """The half-opening at which the fingers count as closed. At 0.04 it pushes at once."""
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
