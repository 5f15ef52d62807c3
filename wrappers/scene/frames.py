"""The frame of a body, found from an observation, for goals that put something in or on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import UP, Pose, matrix, rotation_matrix
from wrappers.scene.layout import AXES
from wrappers.scene.names import HINGE, SLIDE, joint_names, lineage
from wrappers.scene.scene import Scene


class Motion(NamedTuple):
    """A step on the way from the world to a body: a turn about an axis, or a shift along it."""

    observed: int
    """The place in an observation of how far it goes."""
    zero: float
    """The value there at which it does not move."""
    axis: np.ndarray
    anchor: np.ndarray | None
    """The point that it turns about. A shift has none."""


Link = Pose | Motion | range
"""A fixed pose, a motion, or the place in an observation of a free body's pose."""


@dataclass(frozen=True)
class Frame:
    """It needs no model, so a goal that has one stays a small value."""

    body: str
    links: tuple[Link, ...] = field(compare=False)
    usual: Pose = field(compare=False)
    """Its pose at the reset."""

    @classmethod
    def of(cls, scene: Scene, body: str) -> "Frame":
        links = links_to(scene, scene.lean.body(body).id)
        return cls(body, links, _pose(links, scene.observe(scene.reset_pose)))

    def pose(self, observation: np.ndarray) -> Pose:
        return _pose(self.links, observation)


def links_to(scene: Scene, last: int) -> tuple[Link, ...]:
    """The way from the world to this body of the scene's lean model."""
    model, links = scene.lean, list[Link]()
    names = joint_names(model)
    for body in reversed(lineage(model, last)):
        links.append(Pose(model.body_pos[body].copy(), np.eye(3)))
        if body in scene.varied.rows:
            first = scene.placed.start + len(AXES) * list(scene.varied.rows).index(body)
            links += [Motion(first + n, 0.0, axis, None) for n, axis in enumerate(np.eye(3))]
            links.append(Motion(first + 3, 0.0, UP, np.zeros(3)))
        links.append(Pose(np.zeros(3), matrix(model.body_quat[body])))
        for joint in np.flatnonzero(model.jnt_bodyid == body):
            observed, kind = scene.joints[names[joint]].observed, model.jnt_type[joint]
            if kind in (HINGE, SLIDE):
                anchor = model.jnt_pos[joint].copy() if kind == HINGE else None
                zero = float(model.qpos0[model.jnt_qposadr[joint]])
                links.append(Motion(observed[0], zero, model.jnt_axis[joint].copy(), anchor))
            elif len(observed) == 7:  # a free joint's values replace the body's own place
                links = [observed]
            else:
                raise SceneError(f"{names[joint]} is a ball joint, which Brigade can't follow")
    return tuple(links)


def _pose(links: tuple[Link, ...], observation: np.ndarray) -> Pose:
    position, rotation = np.zeros(3), np.eye(3)
    for link in links:
        if isinstance(link, range):
            position, rotation = observation[link[:3]], matrix(observation[link[3:]])
        elif isinstance(link, Pose):
            position, rotation = position + rotation @ link.position, rotation @ link.rotation
        else:
            way = link.axis * (observation[link.observed] - link.zero)
            if link.anchor is None:
                position = position + rotation @ way
            else:
                after = rotation @ rotation_matrix(way)
                position, rotation = position + (rotation - after) @ link.anchor, after
    return Pose(position, rotation)
