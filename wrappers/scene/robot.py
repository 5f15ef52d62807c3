"""The robot: its joints and servos, which are found from the site between its fingers."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from brigade_errors import InputError
from wrappers.scene.joints import Joint, JointGroup, named


@dataclass(frozen=True, eq=False)
class Robot:
    """An action has a number for each servo, the arm's first."""

    arm: JointGroup
    """The joints from the robot's base to its gripper."""
    fingers: JointGroup
    joints: JointGroup
    """The arm's and the fingers' together, in the order of an action."""
    actuators: tuple[str, ...]
    """The servo of each of those joints."""
    controls: np.ndarray
    """Those servos' places in `ctrl`."""
    arm_range: np.ndarray
    """The lowest and the highest angles of the arm's joints, of shape (2, joints)."""
    servo_range: np.ndarray
    """The lowest and the highest targets that the servos take, of shape (2, servos)."""
    reach: float
    """An action of 1 sets a servo's target this far (rad, or m) from its observed position."""
    bodies: frozenset[int]
    """The bodies that its joints move."""

    @classmethod
    def find(
        cls,
        model: mujoco.MjModel,
        gripper: str,
        joints: Mapping[str, Joint],
        servo_ranges: Mapping[str, tuple[float, float]],
        reach: float,
    ) -> "Robot":
        """`servo_ranges` has the joints whose servos' ranges are not the model's."""
        arm, fingers = robot_joints(model, gripper)
        servos = _servos(model)
        controls = np.array([servos[name] for name in arm + fingers])
        ranges = [servo_ranges.get(n, model.actuator_ctrlrange[servos[n]]) for n in arm + fingers]
        shoulder = model.joint(arm[0]).bodyid[0]
        return cls(
            arm=JointGroup.of([joints[name] for name in arm]),
            fingers=JointGroup.of([joints[name] for name in fingers]),
            joints=JointGroup.of([joints[name] for name in arm + fingers]),
            actuators=tuple(model.actuator(control).name for control in controls),
            controls=controls,
            arm_range=np.array([model.joint(name).range for name in arm]).T,
            servo_range=np.array(ranges).T,
            reach=reach,
            bodies=frozenset(b for b in range(model.nbody) if shoulder in _lineage(model, b)),
        )

    @property
    def action_size(self) -> int:
        return len(self.actuators)

    @property
    def open(self) -> np.ndarray:
        """The fingers' positions when they are wide open."""
        return self.servo_range[1, len(self.arm.names) :]

    @property
    def observed(self) -> np.ndarray:
        """Where an observation has the robot's own positions and velocities."""
        return np.concatenate((self.joints.observed, self.joints.observed_velocity))

    def checked_action(self, given: object, whose: str = "an action") -> np.ndarray:
        """A copy of someone else's action. A simulator would spread one number over all joints."""
        size, fault = self.action_size, f"a {type(given).__name__} that is not an array of numbers"
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            action = np.asarray(given).astype(np.float64, casting="same_kind")
            if action.shape == (size,) and np.isfinite(action).all():
                return action
            fault = str(action) if action.shape == (size,) else f"of shape {action.shape}"
        raise InputError(f"{whose} must be {size} finite numbers, of shape ({size},), not {fault}")

    def targets(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The servos' targets for an action. They are relative to the last, noisy reading."""
        change = self.reach * np.minimum(np.maximum(action, -1.0), 1.0)
        low, high = self.servo_range
        return np.minimum(np.maximum(observation[self.joints.observed] + change, low), high)

    def owns(self, model: mujoco.MjModel) -> np.ndarray:
        """For each shape of the scene's lean model, whether it is on one of the robot's bodies."""
        return np.isin(model.geom_bodyid, list(self.bodies))


def robot_joints(model: mujoco.MjModel, gripper: str) -> tuple[list[str], list[str]]:
    """The names of the arm's joints and of the fingers', which are the other driven ones on it."""
    lineage = _lineage(model, named(model, "site", gripper).bodyid[0])
    joints = [model.joint(number) for number in range(model.njnt)]
    arm = [joint.name for joint in joints if joint.bodyid[0] in lineage]
    shoulder = model.joint(arm[0]).bodyid[0]
    on_robot = (joint.name for joint in joints if shoulder in _lineage(model, joint.bodyid[0]))
    return arm, [name for name in on_robot if name in _servos(model) and name not in arm]


def _servos(model: mujoco.MjModel) -> dict[str, int]:
    """The number of the actuator that drives each joint."""
    return {model.joint(joint).name: n for n, joint in enumerate(model.actuator_trnid[:, 0])}


def _lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """This body, and those above it."""
    return [body, *_lineage(model, model.body_parentid[body])] if body else []
