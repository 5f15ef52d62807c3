"""Rotations, and the shapes of a model as points.

MuJoCo's own functions are used here since SciPy's take fifty times as long for one rotation.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

Point = tuple[float, ...]
Vector = Sequence[float] | np.ndarray
UP = np.array([0.0, 0.0, 1.0])
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Pose(NamedTuple):
    """A position in metres, and a rotation whose columns are the frame's axes."""

    position: np.ndarray
    rotation: np.ndarray

    @classmethod
    def of_body(cls, data: mujoco.MjData, body: int) -> "Pose":
        return cls(data.xpos[body].copy(), data.xmat[body].reshape(3, 3).copy())

    def backed(self, distance: float) -> "Pose":
        """The gripper's pose after withdrawing along the direction in which it points."""
        return Pose(self.position - distance * self.rotation[:, 2], self.rotation)

    def to_world(self, points: Vector) -> np.ndarray:
        """One point or many, from this frame into the world's."""
        return self.position + np.asarray(points) @ self.rotation.T

    def from_world(self, points: Vector) -> np.ndarray:
        return (np.asarray(points) - self.position) @ self.rotation


def matrix(quaternion: Vector) -> np.ndarray:
    rotation, unit = np.empty(9), np.array(quaternion, float)
    mujoco.mju_normalize4(unit)
    mujoco.mju_quat2Mat(rotation, unit)
    return rotation.reshape(3, 3)


def quaternion(rotation: np.ndarray) -> np.ndarray:
    mujoco.mju_mat2Quat(found := np.empty(4), rotation.ravel())
    return found


def product(first: Vector, second: Vector) -> np.ndarray:
    """Of two quaternions."""
    mujoco.mju_mulQuat(found := np.empty(4), np.asarray(first, float), np.asarray(second, float))
    return found


def turned(orientation: Vector, angle: float) -> np.ndarray:
    """A quaternion, turned about the vertical."""
    return product((np.cos(angle / 2), 0.0, 0.0, np.sin(angle / 2)), orientation)


def turn_between(before: Vector, after: Vector) -> np.ndarray:
    """The quaternion that turns one orientation into another."""
    return product(after, np.multiply(before, (1, -1, -1, -1)))


def rotation_matrix(vector: Vector) -> np.ndarray:
    """The rotation about `vector` by its length."""
    turn, rotation = np.array([1.0, 0.0, 0.0, 0.0]), np.empty(9)
    mujoco.mju_quatIntegrate(turn, np.asarray(vector, float), 1.0)
    mujoco.mju_quat2Mat(rotation, turn)
    return rotation.reshape(3, 3)


def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """The inverse of `rotation_matrix`."""
    mujoco.mju_quat2Vel(vector := np.empty(3), quaternion(rotation), 1.0)
    return vector


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    mujoco.mju_cross(found := np.empty(3), first.copy(), second.copy())
    return found


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1.0)


def rounded(values: Vector) -> tuple[float, ...]:
    """Measured numbers, in the form in which a run stores them."""
    return tuple(round(float(value), 5) + 0.0 for value in values)


def solid_shapes(model: mujoco.MjModel, bodies: Iterable[int]) -> np.ndarray:
    """The numbers of these bodies' collision shapes."""
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    return np.flatnonzero(solid & np.isin(model.geom_bodyid, list(bodies)))


class Contacts(NamedTuple):
    shapes: np.ndarray
    """(N, 2): the numbers of the two shapes."""
    distances: np.ndarray
    """(N,): negative where they overlap."""


def contacts(data: mujoco.MjData) -> Contacts:
    """Those between rigid shapes. A cloth or a rope, which MuJoCo calls a flex, has no shapes."""
    rigid = (data.contact.geom >= 0).all(axis=1)
    return Contacts(data.contact.geom[rigid], data.contact.dist[rigid])


def shape_pose(data: mujoco.MjData, shape: int) -> Pose:
    return Pose(data.geom_xpos[shape].copy(), data.geom_xmat[shape].reshape(3, 3).copy())


def outline(model: mujoco.MjModel, data: mujoco.MjData, shapes: Iterable[int]) -> np.ndarray:
    """Points in the world around these shapes: a mesh's vertices, or a bounding box's corners."""
    points = [np.empty((0, 3))]
    for shape in shapes:
        own = model.geom_aabb[shape, :3] + _CORNERS * model.geom_aabb[shape, 3:]
        if model.geom_type[shape] == int(mujoco.mjtGeom.mjGEOM_MESH):
            mesh = model.geom_dataid[shape]
            own = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        points.append(shape_pose(data, shape).to_world(own))
    return np.concatenate(points)
