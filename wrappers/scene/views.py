"""Cameras that frame any scene: two from outside, and one on the wrist."""

import mujoco
import numpy as np

from wrappers.scene.geometry import UP, Pose, matrix, outline, rounded, solid_shapes, unit
from wrappers.scene.kinematics import Mount
from wrappers.scene.names import joint_names, subtree
from wrappers.scene.scene import Scene, View

_DEGREES, _ELEVATION = 45.0, np.radians(32)
_BEARINGS = np.radians([30, -30, 60, -60, 0, 90, -90, 120, -120, 150, -150])
"""The directions to look from, the likeliest first. At 0 the camera faces the robot."""
_APART = np.cos(np.radians(55))


def frame_scene(scene: Scene) -> dict[str, View]:
    """`front` and `side` look from wherever they see the most handles. A camera of the model's own
    keeps its name."""
    model, robot = scene.model.lean(), scene.robot
    data = mujoco.MjData(model)
    data.qpos[:] = scene.reset_pose
    mujoco.mj_forward(model, data)
    handled = (part.handled.name for part in scene.parts.values())
    joints = [joint_names(model).index(name) for name in (*robot.arm.names, *handled)]
    bodies = [body for joint in joints for body in subtree(model, model.jnt_bodyid[joint])]
    points = _swept(scene, model, solid_shapes(model, bodies))
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    distance = np.linalg.norm(points - centre, axis=1).max() / np.sin(np.radians(_DEGREES) / 2)
    x, y, _ = np.subtract(scene.workspace_centre, data.xanchor[joints[0]])
    level = [np.array([np.cos(b), np.sin(b), 0.0]) for b in np.arctan2(y, x) + _BEARINGS]
    handles = [part.frame.to_world(part.handle.position) for part in scene.parts.values()]

    def eye(direction: np.ndarray) -> np.ndarray:
        return centre + distance * (np.cos(_ELEVATION) * direction + np.sin(_ELEVATION) * UP)

    def hidden(direction: np.ndarray) -> int:
        return sum(_is_hidden(model, data, eye(direction), h, 0.06 * scene.size) for h in handles)

    front = min(level, key=hidden)
    side = min((direction for direction in level if direction @ front < _APART), key=hidden)
    views = {
        name: View("world", rounded(eye(direction)), rounded(centre), (0.0, 0.0, 1.0), _DEGREES)
        for name, direction in (("front", front), ("side", side))
    }
    mount = Mount.of_gripper(scene, model)
    if link := model.body(mount.body).name:
        hand, size = Pose(mount.position, matrix(mount.orientation)), scene.size
        places = hand.to_world(size * np.array([[0.11, 0.0, -0.11], [0.03, 0.0, 0.07]]))
        views["wrist"] = View(link, *map(rounded, (*places, hand.rotation[:, 0])), 75.0)  # type: ignore[arg-type, call-arg]
    return {name: view for name, view in views.items() if name not in scene.camera_names}


def _swept(scene: Scene, model: mujoco.MjModel, shapes: np.ndarray) -> np.ndarray:
    """Points around these shapes, with the parts at either end of their travel."""
    data, points = mujoco.MjData(model), []
    for end in (0, 1):
        data.qpos[:] = scene.reset_pose
        for part in scene.parts.values():
            if part.limits and np.isfinite(part.limits[end]):
                part.put(data.qpos, (part.limits[end],))
        mujoco.mj_kinematics(model, data)
        points.append(outline(model, data, shapes))
    return np.concatenate(points)


def _is_hidden(
    model: mujoco.MjModel, data: mujoco.MjData, eye: np.ndarray, point: np.ndarray, radius: float
) -> bool:
    hit = mujoco.mj_ray(model, data, eye, unit(point - eye), None, 1, -1, np.zeros(1, np.int32))
    return bool(0 <= hit < np.linalg.norm(point - eye) - radius)
