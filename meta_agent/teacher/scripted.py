"""The scripted teacher. It makes demonstrations, and never acts in a test."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meta_agent.teacher.arm import Arm, Pose, pointing, rotation_matrix, rotation_vector
from meta_agent.teacher.routes import RoutePlanner
from wrappers.goals import Goal, GoalError
from wrappers.scene import SCENE
from wrappers.stock import GRAVITY


@dataclass(frozen=True)
class Grasp:
    """How to hold a goal's handle. Angles are in radians, lengths in metres."""

    yaw: float = 0.0
    pitch: float = 0.0
    """`yaw` and `pitch` turn the gripper left and up from facing the back wall."""
    back: float = 0.0
    height: float = 0.0
    """`back` and `height` place the grasp on the object, from the handle's site."""
    short: float = 0.01
    """How far short of the site the gripper stops; its fingertips reach 4.5 cm further."""
    width: float = 0.02
    """Half the handle's thickness. At 0.04, the fingers' full opening, it pushes at once."""
    lead: float = 0.2
    """How far ahead of the object to aim while moving it, in the goal's own units."""
    follow: float = 1.0
    """The share of the handle's rotation that the wrist takes up."""


_GRASPS_FILE = Path(__file__).with_name("grasps.toml")
_GRASPS = {
    site: Grasp(**row) for site, row in tomllib.loads(_GRASPS_FILE.read_text("utf-8")).items()
}
STAND_OFF = 0.09
"""How far from the handle the gripper lines up before it moves in."""
SPEED = 0.75
"""The largest action that it asks of a joint, apart from holding the arm up."""
_OPEN, _CLOSE = 0.5, -0.7


def grasp_for(goal: Goal) -> Grasp:
    """How to hold this goal's handle."""
    if goal.handle not in _GRASPS:
        raise GoalError(
            f"the teacher has no grasp for {goal.handle}, the handle of {goal.name}; "
            f"add one to {_GRASPS_FILE}"
        )
    return _GRASPS[goal.handle]


class Teacher:
    """Travels to a goal's handle around the obstacles, lines up, takes hold, and moves it."""

    def __init__(self, gravity: float = GRAVITY) -> None:
        self._arm = Arm(gravity)
        self._planner = RoutePlanner(self._arm)
        self._at_rest = {site: self._arm.site(site) for site in _GRASPS}

    def begin(self, goal: Goal) -> None:
        """Starts on a goal, from wherever the arm is."""
        self._goal, self._grasp = goal, grasp_for(goal)
        self._route: list[np.ndarray] | None = None
        self._holding = False

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action, from the 59 observed numbers."""
        qpos = SCENE.positions(observation)
        joints, opening = qpos[SCENE.arm], qpos[SCENE.fingers].mean()
        hold = self._holding_pose(qpos)
        gripper = self._arm.gripper(joints)
        offset = hold.rotation.T @ (gripper.position - hold.position)
        behind, sideways = -offset[2], np.hypot(*offset[:2])
        twist = np.linalg.norm(rotation_vector(hold.rotation @ gripper.rotation.T))

        self._holding &= behind < 0.04 and sideways < 0.04
        if self._holding:
            target = self._holding_pose(self._advanced(qpos))
            return self._move(joints, self._arm.solve(target, joints, 3), _CLOSE)
        if sideways > 0.05 or twist > 0.5 or not -0.04 < behind < STAND_OFF + 0.04:
            target_joints = self._waypoint(qpos, hold)
            letting_go = opening < 0.033 and self._arm.clearance(joints) < 0.01
            return self._move(joints, joints if letting_go else target_joints, _OPEN)
        self._route = None
        if behind < 0.018 and sideways < 0.022:
            self._holding = opening < self._grasp.width + 0.011
            return self._move(joints, self._arm.solve(hold, joints, 3), _CLOSE)
        misfit = sideways + 0.04 * twist + 1.5 * max(0.0, 0.036 - opening)
        target = hold.backed(float(np.clip(3.0 * (misfit - 0.016), -0.005, STAND_OFF)))
        return self._move(joints, self._arm.solve(target, joints, 3), _OPEN)

    def _holding_pose(self, qpos: np.ndarray) -> Pose:
        """Where the gripper is when it holds the handle, with the objects at `qpos`."""
        grasp = self._grasp
        self._arm.arrange(qpos)
        handle = self._arm.site(self._goal.handle)
        handle_turn = handle.rotation @ self._at_rest[self._goal.handle].rotation.T
        rotation = rotation_matrix(grasp.follow * rotation_vector(handle_turn))
        rotation = rotation @ pointing(grasp.yaw, grasp.pitch)
        position = handle.position + handle_turn @ [0.0, grasp.back, grasp.height]
        return Pose(position, rotation).backed(grasp.short)

    def _advanced(self, qpos: np.ndarray) -> np.ndarray:
        """`qpos` with the goal's object a little further along its way."""
        joints, advanced = self._goal.joints, qpos.copy()
        way = np.array(self._goal.target) - SCENE.reset_pose[joints]
        advanced[joints] += self._grasp.lead * way / np.linalg.norm(way)
        return advanced

    def _waypoint(self, qpos: np.ndarray, hold: Pose) -> np.ndarray:
        """The joint positions to head for, on the way to standing off from the handle."""
        joints, spread = qpos[SCENE.arm], qpos.copy()
        spread[SCENE.fingers] = 0.04  # the fingers open as it leaves
        self._arm.arrange(spread)
        if self._route is None or (len(self._route) == 1 and self._near(joints, self._route[0])):
            self._route = self._planner.route(joints, self._arm.solve(hold.backed(STAND_OFF)))
        while len(self._route) > 1 and (
            self._near(joints, self._route[0]) or self._planner.is_clear(joints, self._route[1])
        ):
            del self._route[0]
        return self._route[0]

    def _move(self, joints: np.ndarray, target: np.ndarray, fingers: float) -> np.ndarray:
        """The action that heads straight for `target` in joint space."""
        motion = (target - joints) / 0.1  # a step covers about half of what the servo is asked
        motion /= max(1.0, np.abs(motion).max() / SPEED)
        arm = np.clip(motion + self._arm.holding_action(joints), -1.0, 1.0)
        return np.append(arm, [fingers, fingers])

    @staticmethod
    def _near(joints: np.ndarray, waypoint: np.ndarray) -> bool:
        return bool(np.abs(waypoint - joints).max() < 0.05)
