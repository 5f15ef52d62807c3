"""A scene's model as it is drawn: with its cameras, and with no more detail than shows."""

import fast_simplification
import mujoco
import numpy as np

from wrappers.scene import Scene, View

_NEAREST = 0.015
"""Whatever is fewer metres than this from a camera is not drawn."""


def drawable_model(scene: Scene) -> mujoco.MjModel:
    """The whole model of the scene's file, with the scene's cameras."""
    spec = scene.model.spec()
    for name, view in scene.cameras.items():
        spec.body(view.body).add_camera(
            name=name, pos=view.position, xyaxes=_axes(view), fovy=view.degrees
        )
    model = spec.compile()
    model.vis.map.znear = _NEAREST / model.stat.extent
    return model


def simplify(model: mujoco.MjModel, side: int) -> None:
    """Leaves out the triangles that a picture of so many pixels across can't show.

    Software spends most of a small frame's time on them: the arm alone has 130,000.
    """
    quality = model.vis.quality
    quality.numslices = min(quality.numslices, max(8, side // 12))
    quality.numstacks, quality.numquads = max(4, quality.numslices // 2), 1
    for mesh in np.flatnonzero(model.mesh_facenum > max(1000, 4 * side)):
        _simplify_mesh(model, int(mesh), 4 * side)


def _simplify_mesh(model: mujoco.MjModel, mesh: int, triangles: int) -> None:
    """Writes a coarser mesh over the start of this one's arrays."""
    points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    fewer_points, fewer_faces = fast_simplification.simplify(points, faces, target_count=triangles)
    a, b, c = fewer_points[fewer_faces.T]
    normals = np.zeros_like(fewer_points)
    np.add.at(normals, fewer_faces.T, np.cross(b - a, c - a))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    points[: len(fewer_points)], faces[: len(fewer_faces)] = fewer_points, fewer_faces
    model.mesh_normal[model.mesh_normaladr[mesh] :][: len(normals)] = normals
    model.mesh_facenormal[model.mesh_faceadr[mesh] :][: len(fewer_faces)] = fewer_faces
    model.mesh_facenum[mesh] = len(fewer_faces)


def _axes(view: View) -> np.ndarray:
    """The directions that are right and up in the picture, which is how MuJoCo takes a camera."""
    ahead = np.subtract(view.target, view.position)
    right = np.cross(ahead, view.up)
    return np.concatenate((right, np.cross(right, ahead)))
