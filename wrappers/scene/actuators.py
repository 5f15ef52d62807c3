"""A model's actuators as position servos, and `Drive`, which sets their controls.

A torque motor becomes a servo under a proportional-derivative controller of our own.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene.archive import SceneError
from wrappers.scene.names import HINGE, SLIDE, actuator_names, joint_names, number_of

Gains = tuple[float, float]
"""The stiffness and the damping of our servo on a torque motor."""
_ON_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)


@dataclass(frozen=True, eq=False)
class Actuator:
    """Its reading is the position of its joint, or the length of its tendon."""

    name: str
    drives: str
    """The name of that joint or tendon."""
    joints: dict[str, float]
    """The factor on each joint's position in the reading."""
    range: tuple[float, float]
    """The lowest and the highest readings that it can be sent to."""
    is_motor: bool
    stiffness: float
    """Its force for each unit by which the reading is off its target."""
    damping: float
    strength: float
    """Its greatest force, which may be infinite."""
    slope: float
    offset: float
    """Its control is `slope` times a servo's target or a motor's force, plus `offset`."""
    fault: str | None
    """Why it can't be used as a position servo."""


def find_actuators(model: mujoco.MjModel, gains: Mapping[str, Gains]) -> list[Actuator]:
    """Those that drive a hinge, a slide or a fixed tendon. `gains` goes by what they drive."""
    names, found = joint_names(model), []
    for number, name in enumerate(actuator_names(model)):
        drives, factors = _transmission(model, number, names)
        if not factors:
            continue
        control, gear = _control(model, number), model.actuator_gear[number, 0]
        gain = model.actuator_gainprm[number, 0]
        has_bias = model.actuator_biastype[number] == int(mujoco.mjtBias.mjBIAS_AFFINE)
        constant, spring, damper = model.actuator_biasprm[number, :3] * has_bias
        is_motor, fault = not (spring or damper), None
        if model.actuator_dyntype[number] or model.actuator_gaintype[number] or not gain * gear:
            fault = (
                "has dynamics or a gain that Brigade can't follow; make it a <position> or <motor>"
            )
        elif not is_motor and spring >= 0:
            fault = "sets a velocity; make it a <position> or <motor>"
        gain, gear = gain or 1.0, gear or 1.0
        slope = 1 / (gain * gear) if is_motor else -spring * gear / gain or 1.0
        offset = -constant / gain
        limits = np.array([_limits(model, j) * factor for j, factor in factors.items()])
        span, forces = np.sort(limits).sum(axis=0), [math.inf]
        if model.actuator_ctrllimited[control]:
            ends = np.sort((model.actuator_ctrlrange[control] - offset) / slope)
            span, forces = (span, [np.abs(ends).max()]) if is_motor else (ends, forces)
        if model.actuator_forcelimited[number]:
            forces.append(np.abs(model.actuator_forcerange[number] * gear).max())
        own = gains.get(drives, (0.0, 0.0)) if is_motor else (-spring * gear**2, -damper * gear**2)
        joints = {names[joint]: factor for joint, factor in factors.items()}
        numbers = map(float, (*own, min(forces), slope, offset))
        found.append(Actuator(name, drives, joints, tuple(span), is_motor, *numbers, fault))  # type: ignore[arg-type, call-arg]
    return found


class Drive:
    """Sends some actuators to their targets, in any model that has them."""

    def __init__(self, model: mujoco.MjModel, actuators: Sequence[Actuator]) -> None:
        names, joints = actuator_names(model), joint_names(model)
        numbers = [number_of(one.name, names, "actuator") for one in actuators]
        self._controls = np.array([_control(model, number) for number in numbers])
        self._slope, self._offset = np.array([(one.slope, one.offset) for one in actuators]).T
        self._of_qpos = np.zeros((len(actuators), model.nq))
        self._of_qvel = np.zeros((len(actuators), model.nv))
        for row, actuator in enumerate(actuators):
            for name, factor in actuator.joints.items():
                joint = number_of(name, joints, "joint")
                self._of_qpos[row, model.jnt_qposadr[joint]] = factor
                self._of_qvel[row, model.jnt_dofadr[joint]] = factor
        # A motor's force is its stiffness times the target, less terms of the state.
        motors = np.array([one.is_motor for one in actuators])
        stiffness, damping = (
            np.array([(one.stiffness, one.damping) for one in actuators]).T * motors
        )
        self._per_position = (self._slope * stiffness)[:, None] * self._of_qpos
        self._per_velocity = (self._slope * damping)[:, None] * self._of_qvel
        self._slope = self._slope * np.where(motors, stiffness, 1.0)
        self._targets, self._aim = np.zeros((2, len(actuators)))
        self.has_motors = bool(motors.any())
        """If so, `steer` must be called before every step of the physics."""

    def to_table(self) -> dict[str, list]:
        """Its arrays, for a program that drives the same model without Brigade."""
        names = "controls", "slope", "offset", "per_position", "per_velocity"
        arrays = {name: getattr(self, f"_{name}") for name in names} | {"readings": self._of_qpos}
        return {name: array.tolist() for name, array in arrays.items()}

    def hold(self, qpos: np.ndarray) -> None:
        """Makes every target the reading that it has in this pose."""
        self._targets = self._of_qpos @ qpos

    def aim(self, data: mujoco.MjData, targets: np.ndarray) -> None:
        """Sets the first so many targets, and the controls for the next step of the physics."""
        self._targets[: len(targets)] = targets
        data.ctrl[self._controls] = self._aim = self._slope * self._targets + self._offset
        self.steer(data)

    def steer(self, data: mujoco.MjData) -> None:
        """Sets the torque motors' controls for the next step of the physics."""
        if self.has_motors:
            feedback = self._per_position @ data.qpos + self._per_velocity @ data.qvel
            data.ctrl[self._controls] = self._aim - feedback

    def run(self, model: mujoco.MjModel, data: mujoco.MjData, steps: int) -> None:
        """Steps the physics towards the targets."""
        for _ in range(steps if self.has_motors else 1):
            self.steer(data)
            mujoco.mj_step(model, data, 1 if self.has_motors else steps)


def refuse_if_unstable(data: mujoco.MjData) -> None:
    """Refuses a model whose simulation has blown up, after which MuJoCo resets it."""
    if data.warning[int(mujoco.mjtWarning.mjWARN_BADQACC)].number:
        raise SceneError(
            "the model's physics is unstable, even with the arm at its home; try a smaller "
            "timestep, softer servos, or some armature and damping on the joints"
        )


def _transmission(
    model: mujoco.MjModel, number: int, names: list[str]
) -> tuple[str, dict[int, float]]:
    """What an actuator drives, and the factor on each of its joints, if it is of a kind we know."""
    kind, target = model.actuator_trntype[number], int(model.actuator_trnid[number, 0])
    if kind in _ON_JOINT and model.jnt_type[target] in (HINGE, SLIDE):
        return names[target], {target: 1.0}
    if kind == int(mujoco.mjtTrn.mjTRN_TENDON):
        path = slice(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
        if (model.wrap_type[path] == int(mujoco.mjtWrap.mjWRAP_JOINT)).all():
            factors = zip(
                model.wrap_objid[path].tolist(), model.wrap_prm[path].tolist(), strict=True
            )
            return model.tendon(target).name, dict(factors)
    return "", {}


def _control(model: mujoco.MjModel, actuator: int) -> int:
    """An actuator's place in `ctrl`. Newer MuJoCo releases let one actuator have several."""
    return int(getattr(model, "actuator_ctrladr", range(model.nu))[actuator])


def _limits(model: mujoco.MjModel, joint: int) -> np.ndarray:
    return model.jnt_range[joint] if model.jnt_limited[joint] else np.array([-7.0, 7.0])
