"""The arm's geometry and statics: inverse kinematics, clearance, and the action for a motion."""

from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene import Scene

SIGHT = 0.02
"""Clearance is measured up to this many metres; beyond it the arm counts as free."""


@dataclass(frozen=True)
class Pose:
    """A position in metres, and a rotation whose columns are the frame's axes."""

    position: np.ndarray
    rotation: np.ndarray

    def backed(self, distance: float) -> "Pose":
        """The gripper's pose after withdrawing along the direction in which it points."""
        return Pose(self.position - distance * self.rotation[:, 2], self.rotation)


def rotation_matrix(vector: np.ndarray) -> np.ndarray:
    """The rotation about `vector` by its length."""
    quaternion, matrix = np.array([1.0, 0.0, 0.0, 0.0]), np.empty(9)
    mujoco.mju_quatIntegrate(quaternion, np.asarray(vector, float), 1.0)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def rotation_vector(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `rotation_matrix`."""
    quaternion, vector = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, matrix.ravel())
    mujoco.mju_quat2Vel(vector, quaternion, 1.0)
    return vector


def pointing(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """The gripper facing the back wall, fingers side by side; then turned left, up and round."""
    level = np.array([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    x, _, z = np.eye(3)
    return rotation_matrix(yaw * z) @ rotation_matrix(pitch * x) @ level @ rotation_matrix(roll * z)


class Arm:
    """A private copy of the scene in which to try poses. `joints` are the arm's angles."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._joints, robot = scene, scene.robot.arm, scene.robot
        self._model = model = scene.model.lean()
        self._posture = np.array(scene.posture or scene.reset_pose[robot.arm.qpos])
        # Let the arm meet the scene, from SIGHT away, and let nothing else collide.
        solid, on_arm = (model.geom_contype | model.geom_conaffinity) > 0, robot.owns(model)
        shoulder = model.joint(robot.arm.names[0]).bodyid[0]
        on_base = np.isin(model.geom_bodyid, [0, model.body_parentid[shoulder], shoulder])
        model.geom_contype[:] = solid & on_arm & ~on_base
        model.geom_conaffinity[:] = solid & ~on_arm & ~on_base
        model.geom_margin[:] = SIGHT * on_arm
        model.body_contype[:] = model.body_conaffinity[:] = 0
        model.body_margin[:] = SIGHT
        np.bitwise_or.at(model.body_contype, model.geom_bodyid, model.geom_contype)
        np.bitwise_or.at(model.body_conaffinity, model.geom_bodyid, model.geom_conaffinity)
        self._data = mujoco.MjData(model)
        self._gripper = model.site(scene.gripper).id
        servos = slice(len(robot.arm.names))
        self._low = np.maximum(robot.arm_range[0], robot.servo_range[0, servos]) + 0.02
        self._high = np.minimum(robot.arm_range[1], robot.servo_range[1, servos]) - 0.02
        self._stiffness = model.actuator_gainprm[robot.controls[servos], 0] * robot.reach
        self.arrange(scene.reset_pose)

    def arrange(self, qpos: np.ndarray) -> None:
        """Places the fingers and every object."""
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)

    def site(self, name: str) -> Pose:
        """Where a site of the model is."""
        site = self._data.site(name)
        return Pose(site.xpos.copy(), site.xmat.reshape(3, 3).copy())

    def gripper(self, joints: np.ndarray) -> Pose:
        """Forward kinematics."""
        self._place(joints)
        return self.site(self.scene.gripper)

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
        joints = self._posture if joints is None else joints
        jacobian = np.empty((6, self._model.nv))
        weights = np.array([1.0, 1.0, 1.0, 0.25, 0.25, 0.25])  # a radian counts as 25 cm
        for _ in range(iterations):
            pose = self.gripper(joints)
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._gripper)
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
        """Metres between the arm and the scene, at most `SIGHT`; negative where they overlap."""
        self._place(joints)
        mujoco.mj_collision(self._model, self._data)
        return float(self._data.contact.dist.min()) if self._data.ncon else SIGHT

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
            usable, rest = jacobian * free, lean * (self._posture - joints) * free
            gram = usable @ usable.T + 2e-4 * np.eye(6)
            step = rest + usable.T @ np.linalg.solve(gram, error - usable @ rest)
            free = ~((joints <= self._low) & (step < 0) | (joints >= self._high) & (step > 0))
            if free.all():
                break
        return step
