"""Grasps to try: drawn around a part's shapes, and kept if the gripper could follow the part."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from meta_agent.teacher.scripted import Teacher
from wrappers.goals import Goal, Grasp
from wrappers.goals.grasp import angles, pointing
from wrappers.goals.starts import pick
from wrappers.scene import Scene
from wrappers.scene.geometry import UP, rotation_matrix, rotation_vector, rounded, shape_pose, unit
from wrappers.scene.handles import thin_axes, thin_shapes
from wrappers.scene.kinematics import Mount

_SHARES = {"gain": (0.7, 8.0), "follow": (0.0, 1.0), "speed": (0.5, 1.0), "grip": (0.3, 1.0)}
_LENGTHS = {"stand_off": (0.06, 0.12), "lift": (0.0, 0.08), "slack": (-0.012, 0.004)}
"""The ranges of a grasp's numbers. The lengths are for a scene of size 1."""
_TURNS = ("yaw", "pitch", "roll")
_PLACE = ("side", "back", "height")
_ROUND = [int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")) for kind in ("CAPSULE", "CYLINDER")]
_NEAR_THE_HANDLE = 0.08
"""Shapes within about so many metres of the part's likeliest handle are drawn most often."""


class Candidates:
    """Random grasps of a goal's part, with the scene at its reset."""

    def __init__(self, scene: Scene, goal: Goal) -> None:
        self._scene, self._part, self._hand = scene, (part := goal.part), scene.robot.hand
        self._model = model = scene.lean
        self._data = data = mujoco.MjData(model)
        data.qpos[:] = scene.reset_pose
        mujoco.mj_kinematics(model, data)
        self._joint = model.dof_jntid[part.handled.qvel[0]]
        self._shapes = thin_shapes(model, model.jnt_bodyid[self._joint], self._hand.opening)
        self._handle = part.frame.to_world(part.handle.position)
        away = np.linalg.norm(data.geom_xpos[self._shapes] - self._handle, axis=1)
        nearness = np.exp((away.min() - away) / (_NEAR_THE_HANDLE * scene.size))
        self._chances = 0.8 * nearness / nearness.sum() + 0.2 / len(away)
        self._shoulder = data.xanchor[model.dof_jntid[scene.robot.arm.qvel[0]]]
        self._turns_freely = not scene.actions or scene.actions.wrist == "free"
        at_any_heading = part.is_free_body and goal.clear and goal.square == np.inf
        self._tries_bars = at_any_heading and self._turns_freely and not self._hand.drift
        self._at_home = Mount.of_gripper(scene, model).pose(data).rotation[:, 2]
        lengths = {name: np.multiply(ends, scene.size) for name, ends in _LENGTHS.items()}
        self._bounds = _SHARES | lengths | {"width": (0.0, self._hand.opening)}

    def draw(self, rng: np.random.Generator) -> Grasp:
        """A shape, a place on it, a direction to come from, and mostly fingers across it."""
        model, hand, size = self._model, self._hand, self._scene.size
        shape = rng.choice(self._shapes, p=self._chances)
        frame, halves = shape_pose(self._data, shape), model.geom_aabb[shape, 3:]
        centre, thin = frame.to_world(model.geom_aabb[shape, :3]), thin_axes(halves, hand.opening)
        ahead = self._direction(centre, frame.rotation, rng)
        if is_bar := model.geom_type[shape] in _ROUND and thin[0] and rng.random() < 0.9:
            across = unit(np.cross(frame.rotation[:, 2], ahead + 1e-3 * frame.rotation[:, 0]))
            thickness = halves[0]
        else:
            squareness = (1.01 - np.abs(ahead @ frame.rotation)) ** 2 * (thin + 1e-6)
            axis = rng.choice(3, p=squareness / squareness.sum())
            across, thickness = frame.rotation[:, axis], halves[axis]
        across = across * rng.choice([-1.0, 1.0])
        ahead = unit(ahead - (ahead @ across) * across + 1e-6)
        rotation = np.column_stack((np.cross(across, ahead), across, ahead))

        # The fingers stay away from the shape's ends, and their tips go some way into its depth.
        room = np.maximum(0.0, halves - 0.035 * size) * (0.3 if self._part.is_free_body else 1.0)
        aside = frame.rotation @ rng.uniform(-room, room)
        depth = np.abs(ahead @ frame.rotation) @ halves
        if model.geom_type[shape] in _ROUND and abs(ahead @ frame.rotation[:, 2]) < 0.8:
            depth = halves[0]
        else:
            aside -= (aside @ ahead) * ahead
        grips = thickness < hand.opening and (self._part.is_free_body or rng.random() < 0.9)
        tips = rng.uniform(0.3, 1.0) * min(0.05 * size, 2 * depth + 0.03 * size) - depth
        # A fixed jaw has to pass close by the shape, or the other would push the shape to it.
        gap = rng.uniform(0.15, 0.6) * max(0.0, hand.opening - thickness)
        offset = hand.drift / hand.opening * (thickness + gap) * grips
        place = centre + aside - offset * across + (tips - hand.tips) * ahead - self._handle

        numbers = {name: rng.uniform(*bounds) for name, bounds in self._bounds.items()}
        numbers["follow"] = 1.0 if self._part.is_free_body else rng.uniform(-0.4, 1.6)
        numbers["width"] = thickness + hand.opening * rng.uniform(-0.2, 0.1) if grips else np.inf
        lead = rng.uniform(0.04, 0.12) * size / self._travel(centre + aside)
        numbers |= {"lead": min(lead, rng.uniform(0.5, 1.4)), "short": 0.0}
        numbers |= zip(_PLACE + _TURNS, (*place, *angles(rotation)), strict=True)
        if not (is_bar and self._tries_bars and rng.random() < 0.5):
            return self._bounded(numbers)
        # Only a place on the bar's own axis is the same from every side.
        numbers |= zip(_PLACE, centre - self._handle, strict=True)
        numbers |= {"short": hand.tips - tips, "pivot": rng.uniform(0.6, 1.5) * size}
        return self._bounded(numbers, rounded(frame.rotation[:, 2]))

    def breed(self, parents: Sequence[Grasp], rng: np.random.Generator) -> Grasp:
        """One of these, a little changed, and with some of the numbers for moving from another."""
        numbers, other = (dataclasses.asdict(pick(parents, rng)) for _ in range(2))
        bar = numbers.pop("bar")
        rotation = pointing(*(numbers[name] for name in _TURNS))
        turned = angles(rotation_matrix(rng.normal(0.0, 0.1, 3)) @ rotation)
        numbers |= zip(_TURNS, turned, strict=True)
        for name in _PLACE:
            numbers[name] += rng.normal(0.0, 0.005 * self._scene.size)
        for name in ("gain", "speed", "stand_off", "lift", "grip", "lead"):
            numbers[name] = other[name] if rng.random() < 0.3 else numbers[name]
        for name, (low, high) in self._bounds.items():
            numbers[name] += rng.normal(0.0, 0.1 * (high - low))
        numbers["lead"] *= np.exp(rng.normal(0.0, 0.2))
        return self._bounded(numbers, bar)

    def _direction(self, at: np.ndarray, axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Which way the gripper points: down, along a shape's axis, or away from its base."""
        if not self._turns_freely:
            return self._at_home
        kind, (x, y, _) = rng.random(), at - self._shoulder
        if kind < (0.6 if self._part.is_free_body else 0.25):
            return unit(rng.normal(-UP, 0.1))
        if kind < 0.7:
            return unit(rng.normal(axes[:, rng.integers(3)] * rng.choice([-1, 1]), 0.15))
        yaw, pitch = np.arctan2(-x, y) + rng.uniform(-1.2, 1.2), rng.uniform(-1.3, 0.7)
        return pointing(yaw, pitch)[:, 2]

    def _travel(self, point: np.ndarray) -> float:
        """The metres that this point of the part moves for each unit of the part's position."""
        if self._part.unit == "m":
            return 1.0
        axis, anchor = self._data.xaxis[self._joint], self._data.xanchor[self._joint]
        return float(np.linalg.norm(np.cross(axis, point - anchor))) + 1e-9

    def _bounded(self, numbers: dict[str, float], bar: Any = None) -> Grasp:
        within = {n: np.clip(x, *self._bounds.get(n, (None, np.inf))) for n, x in numbers.items()}
        return Grasp(**{name: round(float(value), 4) for name, value in within.items()}, bar=bar)


def misfit(teacher: Teacher, goal: Goal, grasp: Grasp, start: np.ndarray) -> tuple[float, float]:
    """How well a grasp fits, by kinematics alone, as its part goes from `start` to its target.

    The first number is the most by which the arm misses the handle or enters the scene, in metres
    for a scene of size 1. The second is the furthest that a joint is from the posture.
    """
    scene, arm, part = teacher.scene, teacher.arm, goal.part
    teacher.begin(goal, grasp)
    arm.lay_out(start)
    qpos, joints, worst, effort = scene.positions(start), None, 0.0, 0.0
    qpos[scene.robot.fingers.qpos] = scene.robot.hand.wide
    # A carried body is lifted over what lies in between, so only the ends of its way count.
    way = np.linspace(start[part.observed], goal.place, 2 if part.is_free_body else 4)
    stops = [(way[0], grasp.stand_off), *((place, 0.0) for place in way), (way[-1], goal.clear)]
    for position, behind in stops:
        part.put(qpos, tuple(position))
        hold = teacher.holding_pose(qpos).backed(behind)
        joints = arm.solve(hold) if joints is None else arm.solve(hold, joints, 8)
        reached, qpos[scene.robot.arm.qpos] = arm.gripper(joints), joints
        twist = np.linalg.norm(rotation_vector(hold.rotation @ reached.rotation.T))
        miss = np.linalg.norm(reached.position - hold.position) / scene.size + 0.05 * twist
        miss *= 0.3 if behind else 1.0  # only the handle itself has to be met exactly
        worst = max(worst, float(miss), -arm.clearance(joints) / scene.size)
        effort = max(effort, float(np.abs(joints - arm.posture).max()))
        if worst > 0.06:
            break
    return worst, effort
