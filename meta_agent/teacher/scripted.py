"""The scripted teacher. It makes demonstrations, and never acts in a test."""

import numpy as np

from meta_agent.teacher.arm import Arm, Pose, pointing, rotation_matrix, rotation_vector
from meta_agent.teacher.routes import RoutePlanner
from wrappers.goals import Goal, Grasp
from wrappers.scene import Scene

_OPEN = 0.5
_SETTING_DOWN = 0.05
"""A carried body comes down over the last so many metres of its way."""
_TURNING = 0.2
"""The radians by which it aims ahead when it turns a carried body square."""
_WITHDRAWAL = 0.07
"""The metres by which it aims behind the gripper as it draws back."""


class Teacher:
    """Travels to a goal's handle around the obstacles, lines up, takes hold, and moves it."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.arm, self._robot = scene, Arm(scene), scene.robot
        self._planner = RoutePlanner(self.arm)
        self._at_rest = {name: self.arm.site(part.handle) for name, part in scene.parts.items()}

    def begin(self, goal: Goal, grasp: Grasp) -> None:
        """Starts on a goal, from wherever the arm is. If the goal lets go, it ends by doing so."""
        self._goal, self._grasp = goal, grasp
        self._route: list[np.ndarray] | None = None
        self._holding = self._leaving = False

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action."""
        qpos, grasp = self.scene.positions(observation), self._grasp
        joints, opening = qpos[self._robot.arm.qpos], qpos[self._robot.fingers.qpos].mean()
        hold = self.holding_pose(qpos)
        gripper = self.arm.gripper(joints)
        offset = hold.rotation.T @ (gripper.position - hold.position)
        behind, sideways = -offset[2], np.hypot(*offset[:2]) - grasp.slack
        twist = np.linalg.norm(rotation_vector(hold.rotation @ gripper.rotation.T))

        if self._goal.clear:
            in_place = self._leaving and self._goal.distance(observation) < self._goal.settled
            self._leaving = bool(in_place) or self._goal.may_let_go(observation)
        self._holding &= behind < 0.04 + grasp.slack and sideways < 0.04 and not self._leaving
        if self._leaving:
            self._route = None
            line = hold.backed(behind) if sideways < 0.02 and twist < 0.3 else gripper
            gripping = opening < 0.035 and behind < 0.03
            target = line.backed(0.0 if gripping else _WITHDRAWAL)
            return self._move(joints, self.arm.solve(target, joints, 3, lean=0.0), _OPEN)
        if self._holding:
            target = self.holding_pose(self._advanced(qpos))
            return self._move(joints, self.arm.solve(target, joints, 3), -grasp.grip)
        if sideways > 0.05 or twist > 0.5 or not -0.04 < behind < grasp.stand_off + 0.04:
            target_joints = self._waypoint(qpos, hold)
            letting_go = opening < 0.033 and self.arm.clearance(joints) < 0.01
            return self._move(joints, joints if letting_go else target_joints, _OPEN)
        self._route = None
        if behind < 0.018 + grasp.slack and sideways < 0.022:
            self._holding = opening < grasp.width + 0.011
            if self._holding and grasp.slack:
                return self.act(observation)
            return self._move(joints, self.arm.solve(hold, joints, 3), -grasp.grip)
        misfit = sideways + 0.04 * twist + 1.5 * max(0.0, 0.036 - opening)
        behind = np.clip(3.0 * (misfit - 0.016), -0.005 - grasp.slack, grasp.stand_off)
        return self._move(joints, self.arm.solve(hold.backed(float(behind)), joints, 3), _OPEN)

    def holding_pose(self, qpos: np.ndarray) -> Pose:
        """Where the gripper is when it holds the handle, with the objects at `qpos`."""
        grasp = self._grasp
        self.arm.arrange(qpos)
        handle = self.arm.site(self._goal.part.handle)
        handle_turn = handle.rotation @ self._at_rest[self._goal.part.name].rotation.T
        rotation = rotation_matrix(grasp.follow * rotation_vector(handle_turn))
        rotation = rotation @ pointing(grasp.yaw, grasp.pitch, grasp.roll)
        position = handle.position + handle_turn @ [grasp.side, grasp.back, grasp.height]
        return Pose(position, rotation).backed(grasp.short)

    def _advanced(self, qpos: np.ndarray) -> np.ndarray:
        """`qpos` with the goal's object a little further along its way."""
        goal, grasp, advanced = self._goal, self._grasp, qpos.copy()
        way = np.array(goal.target) - qpos[goal.qpos]
        left = float(np.linalg.norm(way))
        advanced[goal.qpos] += min(grasp.lead, grasp.gain * left) * way / (left or 1.0)
        if goal.upright:
            part, raised = goal.part, np.clip((left - goal.settled / 2) / _SETTING_DOWN, 0.0, 1.0)
            advanced[part.joint.qpos[2]] = part.height - 0.005 + grasp.lift * raised
            turned = part.heading(self.scene.observe(qpos))
            part.turn(advanced, turned - np.clip(turned, -_TURNING, _TURNING))
        return advanced

    def _waypoint(self, qpos: np.ndarray, hold: Pose) -> np.ndarray:
        """The joint positions to head for, on the way to standing off from the handle."""
        joints, spread = qpos[self._robot.arm.qpos], qpos.copy()
        spread[self._robot.fingers.qpos] = self._robot.open  # the fingers open as it leaves
        self.arm.arrange(spread)
        if self._route is None or (len(self._route) == 1 and self._near(joints, self._route[0])):
            standing_off = self.arm.solve(hold.backed(self._grasp.stand_off))
            self._route = self._planner.route(joints, standing_off)
        while len(self._route) > 1 and (
            self._near(joints, self._route[0]) or self._planner.is_clear(joints, self._route[1])
        ):
            del self._route[0]
        return self._route[0]

    def _move(self, joints: np.ndarray, target: np.ndarray, fingers: float) -> np.ndarray:
        """The action that heads straight for `target` in joint space."""
        motion = (target - joints) / 0.1  # a step covers about half of what the servo is asked
        motion /= max(1.0, np.abs(motion).max() / self._grasp.speed)
        arm = np.clip(motion + self.arm.holding_action(joints), -1.0, 1.0)
        return np.append(arm, np.full(len(self._robot.fingers.names), fingers))

    @staticmethod
    def _near(joints: np.ndarray, waypoint: np.ndarray) -> bool:
        return bool(np.abs(waypoint - joints).max() < 0.05)
