"""Where a part is taken hold of, and which of its shapes the fingers could go round."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

import mujoco
import numpy as np

from wrappers.scene.geometry import Pose, matrix, outline, shape_pose, solid_shapes
from wrappers.scene.names import subtree

_FLIP = np.diag([-1.0, -1.0, 1.0])
"""Half a turn about the direction in which the gripper points, which swaps its two fingers."""
_FITS = 0.95
"""The fingers go round a shape that takes up less than this share of their opening."""
_ROOM = 0.2
"""More metres of room than this around a handle are no better."""
_SAME = 0.03
"""Two outlines are the same if no point is further from the other than this share of their size."""


@dataclass(frozen=True)
class Handle:
    """The gripper's pose as it holds a part, in the frame of that part's body."""

    position: tuple[float, ...]
    orientation: tuple[float, ...]
    """A quaternion."""
    bar: tuple[float, ...] = ()
    """The direction of a bar that can be held from any side. However the body is turned, the
    gripper then points at it from the `pivot`, and only rolls so as to close across it."""
    pivot: tuple[float, ...] = ()
    """A point in the world."""


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The ways to turn a free body that leave its shape as it was, in that body's frame."""

    centre: np.ndarray
    turns: np.ndarray
    """Of shape (turns, 3, 3). The first does not turn it."""
    flips: bool
    """Whether the gripper may also swap its fingers."""

    @functools.lru_cache(maxsize=64)  # noqa: B019 (a scene has few of these, and keeps them)
    def alike(self, handle: Handle) -> Pose:
        """The poses that are as good as this handle's, as arrays with a row for each."""
        positions = self.centre + self.turns @ (handle.position - self.centre)
        rotations = self.turns @ matrix(handle.orientation)
        if self.flips:
            return Pose(np.tile(positions, (2, 1)), np.concatenate((rotations, rotations @ _FLIP)))
        return Pose(positions, rotations)


NO_SYMMETRY = Symmetry(np.zeros(3), np.eye(3)[None], flips=False)


def find_symmetry(model: mujoco.MjModel, data: mujoco.MjData, body: int, flips: bool) -> Symmetry:
    """Among the 24 turns that a cube has."""
    from scipy.spatial import KDTree  # it takes a while to load, and the kitchen has no need of it
    from scipy.spatial.transform import Rotation

    shapes = solid_shapes(model, subtree(model, body))
    points = Pose.of_body(data, body).from_world(outline(model, data, shapes))
    centre, size = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
    tree, turns = KDTree(points - centre), Rotation.create_group("O").as_matrix().round()
    kept = [turn for turn in turns if tree.query(tree.data @ turn.T)[0].max() < _SAME * size]
    return Symmetry(centre, np.array(sorted(kept, key=lambda turn: -turn.trace())), flips)


def thin_shapes(model: mujoco.MjModel, body: int, opening: float) -> np.ndarray:
    """A part's collision shapes that fit between the fingers, or all of them if none does."""
    shapes = solid_shapes(model, subtree(model, body))
    thin = shapes[thin_axes(model.geom_aabb[shapes, 3:], opening).any(axis=1)]
    return thin if len(thin) else shapes


def thin_axes(half_sizes: np.ndarray, opening: float) -> np.ndarray:
    """Along which of a shape's axes the fingers can close on it."""
    return half_sizes < _FITS * opening


def likeliest_handle(
    model: mujoco.MjModel, data: mujoco.MjData, body: int, opening: float, robot: Collection[int]
) -> np.ndarray:
    """In the world, the centre of the part's thin shape that has most room around it.

    That room is its distance from the scene's other shapes, those on the `robot`'s bodies aside.
    """
    others = solid_shapes(model, set(range(model.nbody)).difference(robot, subtree(model, body)))

    def room(shape: int) -> float:
        gaps = (mujoco.mj_geomDistance(model, data, shape, one, _ROOM, None) for one in others)
        return round(min(gaps, default=_ROOM), 3)

    best = max(thin_shapes(model, body, opening), key=room)
    return shape_pose(data, best).to_world(model.geom_aabb[best, :3])
