"""Whether things are inside one another, which no episode may start with."""

import mujoco
import numpy as np

from wrappers.scene.geometry import contacts
from wrappers.scene.scene import Scene

_DEPTH = 0.004
"""Shapes that rest on one another sink in by less than so many metres."""


def overlap(
    scene: Scene,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    *,
    of_robot: bool = True,
    of_others: bool = True,
) -> str | None:
    """Says what the robot touches, or what is inside what, in a lean model whose contacts are
    known. The robot may touch itself, and its first link may touch what it stands on."""
    pairs, distances = contacts(data)
    robot, bodies = scene.robot, model.geom_bodyid[pairs]
    on_robot = np.isin(bodies, list(robot.bodies))
    first_link = on_robot & (model.body_parentid[bodies] == robot.base)
    standing = first_link.any(axis=1) & (model.body_weldid[bodies] == 0).any(axis=1)
    touched = (on_robot.sum(axis=1) == 1) & ~standing & of_robot
    inside = ~on_robot.any(axis=1) & (distances < -_DEPTH) & of_others
    for contact in np.flatnonzero(touched | inside)[:1]:
        shapes = pairs[contact][np.argsort(~on_robot[contact])]
        first, second = (_describe(model, shape) for shape in shapes)
        return (
            f"the robot's {first} touches {second}"
            if touched[contact]
            else f"{first} is inside {second}"
        )
    return None


def _describe(model: mujoco.MjModel, shape: int) -> str:
    """The name of a shape's body, or the nearest thing to that."""
    body = model.geom_bodyid[shape]
    while body and not model.body(body).name:
        body = model.body_parentid[body]
    return str(model.body(body).name if body else model.geom(shape).name or "a fixed shape")
