"""Where each joint's numbers are, in MuJoCo's arrays and in an observation.

An observation is the robot's positions, the robot's velocities, the other joints' positions and the
other joints' velocities. If the scene varies its layout, that follows them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene.names import joint_names, number_of

_AXES = {
    int(mujoco.mjtJoint.mjJNT_FREE): (
        (".x", ".y", ".z", ".qw", ".qx", ".qy", ".qz"),
        (".x", ".y", ".z", ".rx", ".ry", ".rz"),
    ),
    int(mujoco.mjtJoint.mjJNT_BALL): ((".qw", ".qx", ".qy", ".qz"), (".rx", ".ry", ".rz")),
}
"""The suffixes that name a joint's positions and velocities. A hinge or a slide has one of each."""


@dataclass(frozen=True)
class Joint:
    """Each field but the name is a run of indices."""

    name: str
    qpos: range
    qvel: range
    observed: range
    """Its position's place in an observation."""
    observed_velocity: range


@dataclass(frozen=True, eq=False)
class JointGroup:
    """Several joints' indices, one after another, as arrays to index with."""

    names: tuple[str, ...]
    qpos: np.ndarray
    qvel: np.ndarray
    observed: np.ndarray
    observed_velocity: np.ndarray

    @classmethod
    def of(cls, joints: Sequence[Joint]) -> "JointGroup":
        indices = (
            np.array([index for joint in joints for index in getattr(joint, kind)], int)
            for kind in ("qpos", "qvel", "observed", "observed_velocity")
        )
        return cls(tuple(joint.name for joint in joints), *indices)


def find_joints(
    model: mujoco.MjModel, robot: Sequence[str], others: Sequence[str]
) -> tuple[dict[str, Joint], tuple[str, ...]]:
    """These joints of the model by name, and the name of each number in an observation of them."""
    names: list[str] = []

    def observed(kind: str, joint: str, axes: Sequence[str]) -> range:
        names.extend(f"{kind}/{joint}{axis}" for axis in axes)
        return range(len(names) - len(axes), len(names))

    joints, every = {}, joint_names(model)
    for group in (robot, others):
        found = {name: model.joint(number_of(name, every, "joint")) for name in group}
        axes = {name: _AXES.get(int(one.type[0]), ([""], [""])) for name, one in found.items()}
        positions = {name: observed("position", name, axes[name][0]) for name in group}
        velocities = {name: observed("velocity", name, axes[name][1]) for name in group}
        for name, one in found.items():
            qpos = range(one.qposadr[0], one.qposadr[0] + len(positions[name]))
            qvel = range(one.dofadr[0], one.dofadr[0] + len(velocities[name]))
            joints[name] = Joint(name, qpos, qvel, positions[name], velocities[name])
    return joints, tuple(names)
