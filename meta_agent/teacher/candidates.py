"""Grasps to try: drawn around a handle's shape, and kept if the gripper could follow the handle."""

import dataclasses
from collections.abc import Sequence

import mujoco
import numpy as np

from meta_agent.teacher.arm import pointing, rotation_vector
from meta_agent.teacher.scripted import Teacher
from wrappers.goals import Goal, Grasp
from wrappers.goals.starts import pick
from wrappers.scene import Scene

_BOUNDS = {
    "short": (-0.005, 0.05),
    "width": (0.004, 0.04),
    "gain": (0.7, 8.0),
    "follow": (0.0, 1.0),
    "speed": (0.5, 1.0),
    "stand_off": (0.06, 0.12),
    "lift": (0.0, 0.08),
    "grip": (0.3, 1.0),
}
_MUTATION = {"yaw": 0.1, "pitch": 0.1, "roll": 0.1, "side": 0.004, "back": 0.004, "height": 0.008}


@dataclasses.dataclass(frozen=True)
class Bar:
    """A handle: the part's collision shape nearest to its site. Its long axis is the bar."""

    centre: np.ndarray
    """From the site, with the part at rest."""
    axis: np.ndarray
    half_length: float
    half_thickness: float
    travel: float
    """The metres that the site moves for each unit of the part's position."""

    @classmethod
    def of(cls, scene: Scene, goal: Goal) -> "Bar":
        model, handle = scene.model.lean(), goal.part.handle
        data = mujoco.MjData(model)
        data.qpos[:] = scene.reset_pose
        mujoco.mj_kinematics(model, data)
        site, body = data.site(handle).xpos.copy(), model.site(handle).bodyid[0]
        own = model.body_weldid[model.geom_bodyid] == model.body_weldid[body]
        shapes = np.flatnonzero(own & ((model.geom_contype | model.geom_conaffinity) > 0))
        nearest = shapes[np.linalg.norm(data.geom_xpos[shapes] - site, axis=1).argmin()]
        sizes, centre = model.geom_aabb[nearest, 3:], data.geom_xpos[nearest] - site
        axis = data.geom_xmat[nearest].reshape(3, 3)[:, sizes.argmax()].copy()
        data.qpos[goal.part.joint.qpos[0]] += 0.01
        mujoco.mj_kinematics(model, data)
        travel = np.linalg.norm(data.site(handle).xpos - site) / 0.01
        return cls(centre, axis, float(sizes.max()), float(sizes.min()), float(travel))


def draw(bar: Bar, rng: np.random.Generator) -> Grasp:
    """A random grasp, mostly with the fingers across the bar."""
    yaw, pitch = rng.uniform(-0.9, 0.9), rng.uniform(-1.2, 0.7)
    along, across, _ = bar.axis @ pointing(yaw, pitch)
    roll = np.arctan(across / (along or 1e-9)) if rng.random() < 0.8 else 0.0
    if abs(roll) > 1.0 and rng.random() < 0.5:  # the fingers fit the other way round too
        roll -= np.pi * np.sign(roll)
    room = max(0.0, bar.half_length - 0.035)
    place = bar.centre + bar.axis * rng.uniform(-room, room) + rng.normal(0.0, 0.004, 3)
    numbers = {name: rng.uniform(*bounds) for name, bounds in _BOUNDS.items()}
    numbers["follow"] = np.clip(rng.uniform(-0.4, 1.4), 0.0, 1.0)
    grips = rng.random() < 0.85
    numbers["width"] = bar.half_thickness + rng.uniform(-0.005, 0.006) if grips else 0.04
    numbers["lead"] = min(rng.uniform(0.04, 0.12) / (bar.travel + 1e-9), rng.uniform(0.5, 1.4))
    numbers |= dict(zip(("side", "back", "height"), place, strict=True))
    return _bounded(numbers | {"yaw": yaw, "pitch": pitch, "roll": roll + rng.normal(0.0, 0.2)})


def breed(parents: Sequence[Grasp], rng: np.random.Generator) -> Grasp:
    """One of these, a little changed, and with some of the numbers for moving from another."""
    numbers, other = (dataclasses.asdict(pick(parents, rng)) for _ in range(2))
    for name, spread in _MUTATION.items():
        numbers[name] += rng.normal(0.0, spread)
    for name in ("gain", "speed", "stand_off", "lift", "grip", "lead"):
        numbers[name] = other[name] if rng.random() < 0.3 else numbers[name]
    for name, (low, high) in _BOUNDS.items():
        numbers[name] += rng.normal(0.0, 0.1 * (high - low))
    numbers["lead"] *= np.exp(rng.normal(0.0, 0.2))
    return _bounded(numbers)


def misfit(teacher: Teacher, goal: Goal, grasp: Grasp, start: np.ndarray) -> float:
    """By kinematics alone, the most by which the arm misses the handle or enters the scene, in
    metres, as the part goes from the pose `start` to its target."""
    teacher.begin(goal, grasp)
    arm, qpos, joints, worst = teacher.arm, start.copy(), None, 0.0
    qpos[teacher.scene.robot.fingers.qpos] = teacher.scene.robot.open
    for position in np.linspace(start[goal.qpos], goal.target, 4):
        qpos[goal.qpos] = position
        hold = teacher.holding_pose(qpos)
        joints = arm.solve(hold) if joints is None else arm.solve(hold, joints, 8)
        reached = arm.gripper(joints)
        twist = np.linalg.norm(rotation_vector(hold.rotation @ reached.rotation.T))
        miss = np.linalg.norm(reached.position - hold.position) + 0.05 * twist
        worst = max(worst, float(miss), -0.5 * arm.clearance(joints))
        if worst > 0.06:
            break
    return worst


def _bounded(numbers: dict[str, float]) -> Grasp:
    within = {n: np.clip(value, *_BOUNDS.get(n, (None, np.inf))) for n, value in numbers.items()}
    return Grasp(**{name: round(float(value), 4) for name, value in within.items()})
