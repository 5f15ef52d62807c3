"""The robot: its joints and servos, which are found from its gripper's site or its hand's body."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from brigade_errors import InputError
from wrappers.scene.actions import OwnActions
from wrappers.scene.actuators import Actuator, Gains, find_actuators
from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import Point
from wrappers.scene.joints import Joint, JointGroup
from wrappers.scene.names import body_names, joint_names, lineage, number_of, site_names, subtree

STRIDE = 0.08
"""About the radians by which an action of 1 turns one of the arm's joints in a step."""


@dataclass(frozen=True)
class Hand:
    """The gripper, as `wrappers.scene.hands` measures it. Lengths are in metres."""

    position: Point | None
    """The gripper's frame in the arm's last link, between the shut fingers. With None, the scene's
    site is that frame."""
    orientation: tuple[float, ...] | None
    """A quaternion. The gripper points along z, and its fingers close along y."""
    tips: float
    """How much further than that frame the fingertips reach."""
    opening: float
    """Half the gap between the fingers when they are wide open."""
    drift: float
    """How far along y the middle of that gap is then. It is 0 unless one jaw is fixed."""
    shut: tuple[float, ...]
    """The positions of the fingers' joints when they are shut."""
    wide: tuple[float, ...]
    """The same when they are wide open."""


@dataclass(frozen=True, eq=False)
class Robot:
    """An action has a number for each servo, the arm's first. A positive one opens the fingers.

    That is unless it has `own_actions`.
    """

    arm: JointGroup
    """The joints from the robot's base to its gripper."""
    fingers: JointGroup
    """The joints beyond those. A linkage has more of them than it has servos."""
    joints: JointGroup
    """The arm's and the fingers' together."""
    servos: tuple[Actuator, ...]
    others: tuple[Actuator, ...]
    """The model's other actuators, which hold their joints still."""
    arm_range: np.ndarray
    """The lowest and the highest angles of the arm's joints, of shape (2, joints)."""
    servo_range: np.ndarray
    """The lowest and the highest targets that the servos take, of shape (2, servos)."""
    reach: np.ndarray
    """For each servo, how far (rad, or m) an action of 1 sets its target from its reading."""
    hand: Hand
    bodies: frozenset[int]
    """The bodies that its joints move."""
    base: int
    """The body that it stands on, which may be the world."""
    own_actions: OwnActions | None

    @classmethod
    def find(
        cls,
        model: mujoco.MjModel,
        gripper: str,
        joints: Mapping[str, Joint],
        servo_ranges: Mapping[str, tuple[float, float]],
        reach: float | Sequence[float],
        gains: Mapping[str, Gains],
        hand: Hand | None,
        actions: OwnActions | None,
    ) -> "Robot":
        """The last five are the `Scene`'s fields of those names."""
        arm, fingers = robot_joints(model, gripper)
        servos, others = _servos(find_actuators(model, gains), arm, fingers)
        servo_range = np.array([servo_ranges.get(one.drives, one.range) for one in servos]).T
        shut, wide = servo_range[:, len(arm) :].tolist()
        numbers = [joint_names(model).index(name) for name in arm]
        limits = np.where(model.jnt_limited[numbers], model.jnt_range[numbers].T, [[-7.0], [7.0]])
        shoulder = model.jnt_bodyid[numbers[0]]
        return cls(
            arm=JointGroup.of([joints[name] for name in arm]),
            fingers=JointGroup.of([joints[name] for name in fingers]),
            joints=JointGroup.of([joints[name] for name in arm + fingers]),
            servos=servos,
            others=others,
            arm_range=limits,
            servo_range=servo_range,
            reach=np.broadcast_to(reach, len(servos)),
            hand=hand or Hand(None, None, 0.045, max(wide), 0.0, tuple(shut), tuple(wide)),
            bodies=frozenset(subtree(model, shoulder)),
            base=int(model.body_parentid[shoulder]),
            own_actions=actions,
        )

    @property
    def action_size(self) -> int:
        return self.own_actions.size if self.own_actions else len(self.servos)

    @property
    def action_names(self) -> tuple[str, ...]:
        """The joint or the tendon that each number of an action drives, if that is known."""
        if self.own_actions:
            return tuple(f"action {number}" for number in range(self.action_size))
        return tuple(servo.drives for servo in self.servos)

    @property
    def observed(self) -> np.ndarray:
        """Where an observation has the robot's own positions and velocities."""
        return np.concatenate((self.joints.observed, self.joints.observed_velocity))

    @cached_property
    def coupling(self) -> np.ndarray:
        """Of shape (servos, joints). It turns the joints' positions into the servos' readings."""
        return np.array(
            [[one.joints.get(n, 0.0) for n in self.joints.names] for one in self.servos]
        )

    def readings(self, observation: np.ndarray) -> np.ndarray:
        """Where each servo's joint or tendon is."""
        return self.coupling @ observation[self.joints.observed]

    def opening(self, qpos: np.ndarray) -> float:
        """About half the gap between the fingertips, in metres."""
        shut, travel = self.hand.shut, np.subtract(self.hand.wide, self.hand.shut)
        coupling = self.coupling[len(self.arm.names) :, len(self.arm.names) :]
        shares = coupling @ (qpos[self.fingers.qpos] - shut) / (coupling @ travel)
        return float(shares.mean()) * self.hand.opening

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
        return np.minimum(np.maximum(self.readings(observation) + change, low), high)

    def owns(self, model: mujoco.MjModel) -> np.ndarray:
        """For each shape of the scene's lean model, whether it is on one of the robot's bodies."""
        return np.isin(model.geom_bodyid, list(self.bodies))


def hand_body(model: mujoco.MjModel, gripper: str) -> int:
    """The body that has the site of this name, or else the body of this name."""
    if gripper in site_names(model):
        return int(model.site(gripper).bodyid[0])
    return number_of(gripper, body_names(model), "site or body")


def robot_joints(model: mujoco.MjModel, gripper: str) -> tuple[list[str], list[str]]:
    """The names of the arm's joints, and of the fingers', which are all beyond its last link."""
    names, hand = np.array(joint_names(model)), hand_body(model, gripper)
    arm = np.isin(model.jnt_bodyid, lineage(model, hand))
    beyond = np.isin(model.jnt_bodyid, subtree(model, model.body_weldid[hand])) & ~arm
    return names[arm].tolist(), names[beyond].tolist()


def _servos(
    actuators: list[Actuator], arm: list[str], fingers: list[str]
) -> tuple[tuple[Actuator, ...], tuple[Actuator, ...]]:
    """The robot's actuators in the order of an action, and the others."""
    servos = []
    for name in arm:
        own = [one for one in actuators if name in one.joints]
        if len(own) != 1 or len(own[0].joints) != 1:
            fault = "more than one actuator, or one that it shares" if own else "no actuator"
            raise SceneError(
                f"the arm's joint {name} has {fault}; give each of the arm's joints one "
                "<position> or <motor>"
            )
        servos += own
    servos += dict.fromkeys(one for name in fingers for one in actuators if name in one.joints)
    if len(servos) == len(arm):
        raise SceneError(
            f"no actuator moves a finger beyond the arm's last joint, {arm[-1]}; `gripper` must be "
            "a site on the hand and not on a finger, and the fingers need an actuator"
        )
    for servo in servos:
        if servo.fault:
            raise SceneError(f"the robot's actuator {servo.name} {servo.fault}")
    return tuple(servos), tuple(a for a in actuators if a not in servos and not a.fault)
