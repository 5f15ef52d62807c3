"""A goal as a value, and the one definition of success."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from brigade_errors import InputError
from wrappers.goals.grasp import Grasp
from wrappers.scene import Handle, Joint, JointGroup, Kinematics, Part, Position, Scene
from wrappers.scene.frames import Frame

STILL_SECONDS = 0.25
"""A part is usually still if it would take this long to cross its goal's tolerance."""
SLACK = 2.0
"""In a test of commands, a part is still in place within this many times its tolerance."""
CLEAR = 0.16
"""The usual `Goal.clear` of a controller that lets go, in a scene of size 1."""
AT_HOME = 0.5
"""The arm is at home once each of its joints is within so many radians of it."""
_IN_HAND = 0.07
"""A gripper may be holding a handle from so many metres away, in a scene of size 1."""
_MARGIN = 0.9
"""A policy sees only noisy numbers, so it keeps to this share of the limits on speed and slack."""
_SETTLED_SHARE = 0.7


class GoalError(InputError):
    """A goal that doesn't exist, isn't available, or makes no sense."""


class Blocker(NamedTuple):
    """A goal can't be done from this origin while that other part is at that place."""

    origin: Position
    part: str
    place: Position


@dataclass(frozen=True)
class Goal:
    """A part to move, and where to. Distances are in the joints' own units.

    A limit that is infinite, or a distance or a chance that is 0, asks for nothing. The fields from
    `starts` on say how the goal is practised, and goals that differ only in those are equal.
    """

    name: str
    part: Part
    joints: tuple[Joint, ...]
    """The joints that are measured: the part's own, and perhaps others that follow it."""
    target: tuple[float, ...]
    """The values that those joints should have. For a free body it may stop after x and y."""
    tolerance: float
    """The goal is reached within this distance of its target."""
    speed: float = math.inf
    """It is done once it is reached and its part is slower than this."""
    upright: bool = False
    """Whether its free body must stand upright too. The teacher then carries it."""
    frame: Frame | None = None
    """The body in whose frame a free body's target is given. By default that is the world."""
    spot: Position | None = field(default=None, compare=False)
    """In that frame, where its free body comes to rest at the target. Without one, the body keeps
    the height that it has at the reset."""

    starts: tuple[Position, ...] = field(default=(), compare=False)
    """The only places from which it can be done. With none, it starts at rest or wherever another
    such goal puts its part."""
    settled: float = field(default=math.inf, compare=False)
    """The distance within which to hand over. A part that is left at the edge of the tolerance
    would come out of it at a touch."""
    resting: float = field(default=math.inf, compare=False)
    """The speed below which to hand over."""
    clear: float = field(default=0.0, compare=False)
    """Its controller lets go: it goes on until the gripper is so many metres from the handle."""
    home: tuple[float, ...] = field(default=(), compare=False)
    """Having let go, it takes the arm back near these angles. The next controller then needs to
    know one way to its part, rather than one from every other part."""
    square: float = field(default=math.inf, compare=False)
    """A free body is let go of within so many radians of its heading at the reset. Otherwise it
    would turn a little at every move, until its handle could not be grasped."""
    slack: float = field(default=1.0, compare=False)
    """Once done, it needs no repair within so many times its tolerance."""
    leeway: float = field(default=math.inf, compare=False)
    """A practice attempt fails if it moves another part by so many times that part's tolerance."""
    overrun: float = field(default=math.inf, compare=False)
    """It fails if the part gets this much further from the target than it has been."""
    course: float = field(default=math.inf, compare=False)
    """It fails if the part gets this far from the line between its rest and the target."""
    overshoot: float = field(default=0.0, compare=False)
    """The chance that practice hands over to it with its joint turned past the target."""
    say: tuple[str, ...] = field(default=(), compare=False)
    """Ways to ask for it in words."""
    grasp: Grasp | None = field(default=None, compare=False)
    """The teacher's grasp, if it is not to be searched for."""
    handle: Handle | None = field(default=None, compare=False)
    """How the teacher has found it best to hold its part. The features follow."""
    blockers: tuple[Blocker, ...] = field(default=(), compare=False)
    """What has been found to keep it from being done. See conditions.py."""

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise GoalError(f"the goal {self.name!r} {fault}")

    @classmethod
    def usual(cls, name: str, part: Part, to: Position, within: float | None = None) -> "Goal":
        """The goal that a line of a goal file stands for."""
        tolerance = within or part.tolerance
        return cls(
            name,
            part,
            (part.joint,),
            tuple(map(float, to)),
            tolerance,
            speed=tolerance / STILL_SECONDS,
            upright=part.is_free_body,
            spot=tuple(map(float, to)) if len(to) == 3 else None,
            settled=_SETTLED_SHARE * tolerance,
            resting=_MARGIN * tolerance / STILL_SECONDS,
            clear=CLEAR * part.size,
            square=part.square,
            slack=_MARGIN * SLACK,
            leeway=1.0,
        )

    def letting_go(self, lets_go: bool) -> "Goal":
        """This goal for a controller that lets go, or for one that does not."""
        clear, square = (CLEAR * self.part.size, self.part.square) if lets_go else (0.0, math.inf)
        return dataclasses.replace(self, clear=clear, square=square)

    def untaught(self) -> "Goal":
        """This goal without what only the teacher shows: letting go, and keeping to a course."""
        return dataclasses.replace(self.letting_go(False), course=math.inf)

    def held_by(self, grasp: Grasp) -> "Goal":
        """This goal with that grasp's handle. Where a site marks it, that gives its position."""
        handle = grasp.handle(self.part)
        if self.part.site:
            handle = dataclasses.replace(handle, position=self.part.handle.position)
        return dataclasses.replace(self, handle=handle)

    @property
    def carries(self) -> bool:
        """Whether its part is a body that is lifted and set down, rather than pushed."""
        return bool(self.upright or self.spot)

    @property
    def goes_home(self) -> bool:
        """Whether its controller lets go, and has a `home` to take the arm back to."""
        return bool(self.clear and self.home)

    @cached_property
    def qpos(self) -> np.ndarray:
        """Its target's place in `qpos`."""
        return JointGroup.of(self.joints).qpos[: len(self.target)]

    @cached_property
    def observed(self) -> np.ndarray:
        """Its target's place in an observation."""
        return JointGroup.of(self.joints).observed[: len(self.target)]

    @cached_property
    def place(self) -> Position:
        """Where it puts its part, with the rest of the scene as it is at the reset."""
        if self.spot:
            return tuple(self.frame.usual.to_world(self.spot).tolist()) if self.frame else self.spot
        first = self.qpos.tolist().index(self.part.joint.qpos.start)
        return self.target[first:][: len(self.part.rest)]

    def place_in(self, observation: np.ndarray) -> Position:
        """Where it puts its part, with the rest of the scene as it is in this observation."""
        if not (self.frame and self.spot):
            return self.place
        return tuple(self.frame.pose(observation).to_world(self.spot).tolist())

    def target_in(self, observation: np.ndarray) -> tuple[float, ...] | np.ndarray:
        """Its target in the world, for one observation or many."""
        if (frame := self.frame) is None:
            return self.target
        return np.apply_along_axis(
            lambda one: frame.pose(one).to_world(self.target), -1, observation
        )

    def distance(self, observation: np.ndarray) -> np.ndarray:
        """The distance from the target, for one observation or many."""
        error = observation.take(self.observed, axis=-1) - self.target_in(observation)
        return np.sqrt(np.vecdot(error, error))

    def reached(self, observation: np.ndarray, slack: float = 1.0) -> bool:
        """Whether this observation is within `slack` times the tolerance."""
        way = math.dist(observation[self.observed].tolist(), self.target_in(observation))
        if way >= slack * self.tolerance or not self.upright:
            return way < slack * self.tolerance
        height = self.place_in(observation)[2] if self.spot else self.part.height
        return self.part.stands(observation, height)

    def is_done(self, observation: np.ndarray) -> bool:
        """Success: the goal is reached, and its part is slow enough."""
        return self.reached(observation) and self.part.speed(observation) < self.speed

    def is_settled(self, observation: np.ndarray) -> bool:
        """Whether it is well inside the tolerance, and not about to slide out of it."""
        inside = self.reached(observation, min(1.0, self.settled / self.tolerance))
        return inside and self.part.speed(observation) < min(self.speed, self.resting)

    def may_let_go(self, observation: np.ndarray) -> bool:
        """Whether it is settled, and its part is square."""
        return self.is_settled(observation) and abs(self.part.heading(observation)) < self.square

    def is_in_hand(self, observation: np.ndarray, kinematics: Kinematics) -> bool:
        """Whether it `carries` its part, and the gripper is at that part's handle."""
        near = _IN_HAND * self.part.size
        return self.carries and self._from_handle(observation, kinematics) < near

    def has_left(self, observation: np.ndarray, kinematics: Kinematics) -> bool:
        """Whether, besides that, the gripper is clear of the handle and the arm is at home. Any
        other goal can follow.

        A handle may be so near the home that the gripper is not clear of it there. The nearer the
        gripper is to the handle, the nearer the arm must then be to its home.
        """
        if not self.may_let_go(observation):
            return False
        away = self._from_handle(observation, kinematics)
        if not self.goes_home:
            return away >= self.clear
        offset = observation[kinematics.scene.robot.arm.observed] - self.home
        return bool(np.abs(offset).max() < AT_HOME * min(1.0, away / self.clear))

    def is_apart_from(self, other: "Goal") -> bool:
        """For two goals on one part, whether no position of it could satisfy both."""
        return math.dist(self.place, other.place) > self.tolerance + other.tolerance

    def implies(self, other: "Goal") -> bool:
        """For two goals on one part, whether that one holds where this one puts it."""
        return math.dist(self.place, other.place) < other.tolerance

    def can_follow(self, other: "Goal") -> bool:
        """Whether it has something to do, and can do it, where that goal has left their part."""
        at_start = (math.dist(start, other.place) < other.tolerance for start in self.starts)
        return self.is_apart_from(other) and (not self.starts or any(at_start))

    def to_row(self) -> dict[str, Any]:
        """The form in which a run stores it. JSON has no infinity, so such limits are left out."""
        row = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[1:]}
        row |= {
            "part": self.part.name,
            "joints": [joint.name for joint in self.joints],
            "target": list(self.target),
            "starts": [list(start) for start in self.starts],
            "home": list(self.home),
            "say": list(self.say),
            "grasp": self.grasp and dataclasses.asdict(self.grasp),
            "frame": self.frame and self.frame.body,
            "spot": self.spot and list(self.spot),
            "handle": self.handle and [list(one) for one in dataclasses.astuple(self.handle)],
            "blockers": [[list(origin), part, list(at)] for origin, part, at in self.blockers],
        }
        return {key: value for key, value in row.items() if value != math.inf}

    @classmethod
    def from_row(cls, name: str, row: Mapping[str, Any], scene: Scene) -> "Goal":
        """The inverse of `to_row`."""
        if unknown := ({row["part"]} - scene.parts.keys()) | (row["joints"] - scene.joints.keys()):
            raise GoalError(f"the goal {name!r} moves {min(unknown)}, which the {scene.name} lacks")
        resolved = {
            "part": scene.parts[row["part"]],
            "joints": tuple(scene.joints[joint] for joint in row["joints"]),
            "target": tuple(map(float, row["target"])),
            "starts": tuple(map(tuple, row.get("starts", ()))),
            "home": tuple(row.get("home", ())),
            "say": tuple(row.get("say", ())),
            "grasp": Grasp(**row["grasp"]) if row.get("grasp") else None,
            "frame": Frame.of(scene, row["frame"]) if row.get("frame") else None,
            "spot": tuple(row["spot"]) if row.get("spot") else None,
            "handle": Handle(*map(tuple, row["handle"])) if row.get("handle") else None,
            "blockers": tuple(
                Blocker(tuple(a), b, tuple(c)) for a, b, c in row.get("blockers", ())
            ),
        }
        return cls(name, **{**row, **resolved})

    def _from_handle(self, observation: np.ndarray, kinematics: Kinematics) -> float:
        return math.hypot(*kinematics.poses(observation[None], self.part, self.handle).to_handle[0])

    def _fault(self) -> str | None:
        sizes = (
            sum(len(joint.qpos) for joint in self.joints),
            *((2, 3) if self.part.is_free_body else (1,)),
        )
        if self.part.joint not in self.joints:
            return f"must measure its own part, {self.part.name}"
        if len(self.target) not in sizes or not np.isfinite(self.target).all():
            return f"needs a target of {min(sizes)} finite numbers"
        if not self.tolerance > 0:
            return "needs a tolerance above 0"
        if not self.settled > 0:
            return "needs a settled distance above 0"
        if any(math.dist(start, self.place) < self.tolerance for start in self.starts):
            return "is already reached when an episode starts"
        return None
