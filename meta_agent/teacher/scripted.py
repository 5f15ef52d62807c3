"""The scripted teacher. It makes demonstrations, and never acts in a test."""

import dataclasses

import numpy as np

from meta_agent.teacher.arm import Arm
from meta_agent.teacher.carrying import Carrier
from meta_agent.teacher.routes import RoutePlanner
from wrappers.goals import Goal, Grasp
from wrappers.scene import Scene
from wrappers.scene.geometry import Pose, matrix, rotation_matrix, rotation_vector, unit
from wrappers.scene.robot import STRIDE
from wrappers.simulators.own import action_towards

_OPEN = 0.5
_WITHDRAWAL = 0.07
"""The metres by which it aims behind the gripper as it draws back."""
_WITHDRAWN = 0.09
"""It heads for home once it is so many metres from the handle."""
_TRAVEL = 1.0
"""The least `Grasp.speed` along a route."""
_LOOK_AHEAD = 0.4
"""A user's environment is given a pose at most so many radians along the route."""


class Teacher:
    """Travels to a goal's handle around the obstacles, lines up, takes hold, and moves it.

    The lengths in this file are metres for a scene of size 1, and scale with it.
    """

    def __init__(self, scene: Scene) -> None:
        self.scene, self.arm, self._robot = scene, Arm(scene), scene.robot
        self._planner, self._carrier = RoutePlanner(self.arm), Carrier(scene)

    def begin(self, goal: Goal, grasp: Grasp) -> None:
        """Starts on a goal, from wherever the arm is. If the goal lets go, it ends by doing so."""
        self._goal, self._grasp = goal, grasp
        self._handle = dataclasses.replace(grasp, short=0.0).handle(goal.part)
        self._route: list[np.ndarray] | None = None
        self._holding = self._leaving = self._homing = False
        self._solution = self.arm.posture
        self._carrier.begin(goal, grasp)

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action."""
        qpos, grasp, size = self.scene.positions(observation), self._grasp, self.scene.size
        joints, wide = qpos[self._robot.arm.qpos], self._robot.hand.opening
        opening, slack = self._robot.opening(qpos) / wide, grasp.slack / size
        self._opening = opening
        self.arm.lay_out(observation)
        hold = self.holding_pose(qpos)
        gripper = self.arm.gripper(joints)
        offset = hold.rotation.T @ (gripper.position - hold.position) / size
        behind, sideways = -offset[2], np.hypot(*offset[:2]) - slack
        twist = np.linalg.norm(rotation_vector(hold.rotation @ gripper.rotation.T))

        if self._goal.clear:
            in_place = self._leaving and self._goal.distance(observation) < self._goal.settled
            self._leaving = bool(in_place) or self._goal.may_let_go(observation)
        self._holding &= behind < 0.04 + slack and sideways < 0.04 and not self._leaving
        if self._leaving:
            self._homing = self._homing or bool(self._goal.home and behind > _WITHDRAWN)
            if self._homing:
                return self._move(joints, self._waypoint(qpos, None), _OPEN)
            self._route = None
            line = hold.backed(behind * size) if sideways < 0.02 and twist < 0.3 else gripper
            gripping = opening < 0.875 and behind < 0.03
            target = line.backed(0.0 if gripping else _WITHDRAWAL * size)
            return self._move(joints, self.arm.solve(self._inside(target), joints, 3, 0.0), _OPEN)
        if self._homing:
            self._homing, self._route = False, None
        if self._holding:
            target = self.holding_pose(self._advanced(observation))
            return self._move(joints, self.arm.solve(target, joints, 3), -grasp.grip)
        if sideways > 0.05 or twist > 0.5 or not -0.04 < behind < grasp.stand_off / size + 0.04:
            target_joints = self._waypoint(qpos, hold)
            letting_go = opening < 0.825 and self.arm.clearance(joints) < 0.01 * size
            return self._move(joints, joints if letting_go else target_joints, _OPEN)
        self._route = None
        if behind < 0.018 + slack and sideways < 0.022:
            self._holding = opening < grasp.width / wide + 0.275
            if self._holding and slack > 0:
                return self.act(observation)
            return self._move(joints, self.arm.solve(hold, joints, 3), -grasp.grip)
        misfit = sideways + 0.04 * twist + 0.06 * max(0.0, 0.9 - opening)
        behind = min(size * max(3.0 * (misfit - 0.016), -0.005 - max(slack, 0.0)), grasp.stand_off)
        return self._move(joints, self.arm.solve(hold.backed(float(behind)), joints, 3), _OPEN)

    def holding_pose(self, qpos: np.ndarray) -> Pose:
        """Where the gripper is when it holds the handle, with the objects at `qpos`."""
        part, grasp = self._goal.part, self._grasp
        self.arm.arrange(qpos)
        position, rotation = self.arm.handle(part, self._handle)
        if grasp.bar is not None:
            turn = np.zeros(3)
        elif part.is_free_body:
            usual = part.frame.rotation @ matrix(self._handle.orientation)
            turn = rotation_vector(rotation @ usual.T)
        else:
            way = qpos[part.handled.qpos[0]] - (part.button.rest if part.button else part.rest[0])
            turn = self.arm.axis(part) * way * (part.unit == "rad")
        rotation = rotation_matrix((grasp.follow - 1) * turn) @ rotation
        rotation = self.arm.allowed(Pose(position, rotation)).rotation
        if not self.arm.takes_any_pose:  # it settles for the nearest rotation that it can take
            self._solution = self.arm.solve(Pose(position, rotation), self._solution, 8)
            rotation = self.arm.gripper(self._solution).rotation
        return Pose(position, rotation).backed(grasp.short)

    def _advanced(self, observation: np.ndarray) -> np.ndarray:
        """The `qpos` with the goal's part a little further along its way."""
        goal, grasp, qpos = self._goal, self._grasp, self.scene.positions(observation)
        if goal.carries:
            return self._carrier.advanced(observation)
        button = goal.part.button  # a latch is set by pressing that
        moved, target = (button.joint.qpos, button.pressed) if button else (goal.qpos, goal.target)
        way = np.subtract(target, qpos[moved])
        left = float(np.linalg.norm(way))
        qpos[moved] += min(grasp.lead, grasp.gain * left) * way / (left or 1.0)
        return qpos

    def _inside(self, target: Pose) -> Pose:
        """A pose to withdraw to. What the edge of the workspace cuts off, it goes towards home."""
        edge = self.arm.allowed(target).position
        if not (cut_off := np.linalg.norm(target.position - edge)):
            return target
        return Pose(edge + cut_off * unit(self.arm.home.position - edge), target.rotation)

    def _waypoint(self, qpos: np.ndarray, hold: Pose | None) -> np.ndarray:
        """The joint positions to head for, on the way to standing off from this pose, or home."""
        joints, spread = qpos[self._robot.arm.qpos], qpos.copy()
        spread[self._robot.fingers.qpos] = self._robot.hand.wide  # the fingers open as it leaves
        self.arm.arrange(spread)
        if self._route is None or (len(self._route) == 1 and self._near(joints, self._route[0])):
            end = self.arm.solve(hold.backed(self._grasp.stand_off)) if hold else self._goal.home
            self._route = self._planner.route(joints, np.array(end))
        while len(self._route) > 1 and (
            self._near(joints, self._route[0]) or self._planner.is_clear(joints, self._route[1])
        ):
            del self._route[0]
        return self._route[0]

    def _move(self, joints: np.ndarray, target: np.ndarray, fingers: float) -> np.ndarray:
        """The action that heads straight for `target` in joint space."""
        speed = self._grasp.speed if self._route is None else max(self._grasp.speed, _TRAVEL)
        if self.scene.actions:
            way = target - joints
            ahead = joints + way / max(1.0, np.abs(way).max() / (_LOOK_AHEAD * speed))
            now = self.arm.described(joints, self._opening)
            return action_towards(self.scene, now, self.arm.described(ahead, float(fingers > 0)))
        motion = (target - joints) / (1.25 * STRIDE)
        motion /= max(1.0, np.abs(motion).max() / speed)
        arm = np.clip(motion + self.arm.holding_action(joints), -1.0, 1.0)
        return np.append(arm, np.full(self._robot.action_size - len(arm), fingers))

    @staticmethod
    def _near(joints: np.ndarray, waypoint: np.ndarray) -> bool:
        return bool(np.abs(waypoint - joints).max() < 0.05)
