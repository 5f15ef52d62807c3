"""The arm's geometry and statics: inverse kinematics, clearance, and the action for a motion."""

import mujoco
import numpy as np

from wrappers.scene import Handle, Kinematics, Part, Scene
from wrappers.scene.geometry import Pose, rotation_vector
from wrappers.scene.kinematics import Mount
from wrappers.scene.names import SLIDE
from wrappers.simulators.own import ArmPose

_SIGHT = 0.02


class Arm:
    """A private copy of the scene in which to try poses. `joints` are the arm's angles."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._joints, robot = scene, scene.robot.arm, scene.robot
        self._kinematics = Kinematics(scene)
        self._model, self._data = model, _ = self._kinematics.model, self._kinematics.data
        self.posture = np.array(scene.home)
        """The angles that it leans towards."""
        self.sight = _SIGHT * scene.size
        """Clearance is measured up to this many metres; beyond it the arm counts as free."""
        # Let the arm meet the scene, from that far away, and let nothing else collide.
        solid, on_arm = (model.geom_contype | model.geom_conaffinity) > 0, robot.owns(model)
        shoulder = model.dof_bodyid[robot.arm.qvel[0]]
        on_base = np.isin(model.geom_bodyid, [robot.base or shoulder, shoulder])
        kinds = model.geom_contype.copy(), model.geom_conaffinity.copy()
        arm_type, arm_affinity = (np.bitwise_or.reduce(kind[on_arm]) for kind in kinds)
        felt = (kinds[0] & arm_affinity | kinds[1] & arm_type) > 0  # it may pass through some
        model.geom_contype[:] = solid & on_arm & ~on_base
        model.geom_conaffinity[:] = felt & ~on_arm & ~on_base
        model.geom_margin[:] = self.sight * on_arm
        model.body_contype[:] = model.body_conaffinity[:] = model.flex_contype[:] = 0
        model.body_margin[:] = self.sight
        np.bitwise_or.at(model.body_contype, model.geom_bodyid, model.geom_contype)
        np.bitwise_or.at(model.body_conaffinity, model.geom_bodyid, model.geom_conaffinity)
        model.body_mass[:] *= 1 - model.body_gravcomp  # the servos need not bear that share
        servos = slice(len(robot.arm.names))
        self._low = np.maximum(robot.arm_range[0], robot.servo_range[0, servos]) + 0.02
        self._high = np.minimum(robot.arm_range[1], robot.servo_range[1, servos]) - 0.02
        self._stiffness = ([one.stiffness for one in robot.servos] * robot.reach)[servos]
        self.takes_any_pose = len(robot.arm.names) >= 6
        # A radian counts as 25 cm. An arm that can't take every pose gives way in its rotation.
        radian = 0.25 if self.takes_any_pose else 0.05
        self._weights = np.repeat([1.0, radian * scene.size], 3)
        self._damping = 8e-4 * radian * scene.size**2 * np.eye(6)
        self.arrange(scene.reset_pose)
        self.home = self.gripper(self.posture)
        """The gripper's pose in that posture."""
        self._named = Mount.of_name(model, scene.gripper)
        self._to_named = self.home.from_world(self._named.pose(self._data).position)

    def lay_out(self, observation: np.ndarray) -> None:
        """Puts the fixed bodies where this observation has them."""
        self._kinematics.lay_out(observation[self.scene.placed])

    def arrange(self, qpos: np.ndarray) -> None:
        """Places the fingers and every object."""
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)

    def handle(self, part: Part, handle: Handle) -> Pose:
        """Where a handle is. Of several that are alike, it is the one that suits the gripper."""
        return self._kinematics.handle(
            part, handle, self._kinematics.gripper.pose(self._data).rotation
        )

    def axis(self, part: Part) -> np.ndarray:
        """The axis of a part's joint, in the world."""
        return np.array(self._data.xaxis[self._model.dof_jntid[part.handled.qvel[0]]])

    def gripper(self, joints: np.ndarray) -> Pose:
        """Forward kinematics."""
        self._place(joints)
        return self._kinematics.gripper.pose(self._data)

    def described(self, joints: np.ndarray, opening: float) -> ArmPose:
        """A pose in the terms of a user's environment."""
        self._place(joints)
        return ArmPose(*self._named.pose(self._data), joints.copy(), opening)

    def allowed(self, pose: Pose) -> Pose:
        """The nearest pose that the actions of a user's environment can take the gripper to."""
        if (own := self.scene.actions) is None:
            return pose
        turned = Pose(pose.position, own.rotation_near(pose.rotation, self.home.rotation))
        return Pose(pose.position - own.overshoot(turned.to_world(self._to_named)), turned.rotation)

    def beyond_reach(self, point: np.ndarray) -> float:
        """The metres by which the arm would fall short of this point, even at full stretch."""
        joints = self._model.dof_jntid[self._joints.qvel]
        anchors = [*self._data.xanchor[joints], self._kinematics.gripper.pose(self._data).position]
        slides = (self._high - self._low) @ (self._model.jnt_type[joints] == SLIDE)
        length = np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum() + slides
        return float(np.linalg.norm(point - anchors[0]) - length)

    def solve(
        self,
        target: Pose,
        joints: np.ndarray | None = None,
        iterations: int = 40,
        lean: float = 0.3,
    ) -> np.ndarray:
        """Inverse kinematics by damped least squares, within the joint limits.

        It starts from `joints`, and by default from the scene's posture.
        """
        joints, target = self.posture if joints is None else joints, self.allowed(target)
        jacobian = np.empty((6, self._model.nv))
        weights, link = self._weights, self._kinematics.gripper.body
        for _ in range(iterations):
            pose = self.gripper(joints)
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jac(self._model, self._data, jacobian[:3], jacobian[3:], pose.position, link)
            turn = rotation_vector(target.rotation @ pose.rotation.T)
            error = weights * np.concatenate((target.position - pose.position, turn))
            weighted = weights[:, None] * jacobian[:, self._joints.qvel]
            step = self._step(weighted, error, joints, lean)
            step /= max(1.0, np.abs(step).max() / 0.4)
            joints = np.clip(joints + step, self._low, self._high)
            if np.abs(step).max() < 0.01:
                break
        return joints

    def clearance(self, joints: np.ndarray) -> float:
        """Metres between the arm and the scene, at most `sight`; negative where they overlap."""
        self._place(joints)
        mujoco.mj_collision(self._model, self._data)
        return float(self._data.contact.dist.min()) if self._data.ncon else self.sight

    def holding_action(self, joints: np.ndarray) -> np.ndarray:
        """The arm's action values that cancel gravity, which the robot's servos do not."""
        self._place(joints)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_comVel(self._model, self._data)
        torques = np.empty(self._model.nv)
        mujoco.mj_rne(self._model, self._data, 0, torques)
        return torques[self._joints.qvel] / self._stiffness

    def _place(self, joints: np.ndarray) -> None:
        self._data.qpos[self._joints.qpos] = joints
        mujoco.mj_kinematics(self._model, self._data)

    def _step(
        self, jacobian: np.ndarray, error: np.ndarray, joints: np.ndarray, lean: float
    ) -> np.ndarray:
        """One least-squares step. Joints that it would push through a limit are left out."""
        free = np.ones(len(joints), bool)
        for _ in range(2):
            usable, rest = jacobian * free, lean * (self.posture - joints) * free
            gram = usable @ usable.T + self._damping
            step = rest + usable.T @ np.linalg.solve(gram, error - usable @ rest)
            free = ~((joints <= self._low) & (step < 0) | (joints >= self._high) & (step > 0))
            if free.all():
                break
        return step
