"""The numbers that say how the teacher holds a handle and moves it. A goal may give its own."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Grasp:
    """Angles are in radians and lengths in metres. Directions are those of the part at rest."""

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    """These three turn the gripper from facing the back wall: left, up, and about its own axis."""
    side: float = 0.0
    back: float = 0.0
    height: float = 0.0
    """These three place the grasp, from the handle's site: to the right, back and up."""
    short: float = 0.01
    """How far short of that place the gripper stops. Its fingertips reach 4.5 cm further."""
    width: float = 0.02
    """The half-opening at which the fingers count as closed. At 0.04 it pushes at once."""
    lead: float = 0.2
    """How far ahead of the part to aim while moving it, in the part's own units."""
    gain: float = 3.0
    """Near a precise goal's target, the lead is at most this many times the way that is left."""
    follow: float = 1.0
    """The share of the handle's rotation that the wrist takes up."""
    speed: float = 0.75
    """The largest action that it asks of a joint, apart from holding the arm up."""
    stand_off: float = 0.09
    """How far from the handle the gripper lines up before it moves in."""
    lift: float = 0.0
    """How high it carries a free body."""
    grip: float = 0.7
    """The size of the action that closes the fingers."""

    def to_table(self) -> dict[str, float]:
        """Its stored form. The fields' names are the keys of a goal file, so they never change."""
        return asdict(self)
