"""Pictures of a scene, with or without a display, and with no more detail than shows."""

import threading

import fast_simplification
import mujoco
import numpy as np

from wrappers.rendering.opengl import Canvas
from wrappers.scene import Scene, View
from wrappers.scene.model import Changes, apply_changes

_simplifying = threading.Lock()
"""The library that simplifies a mesh keeps it in a global variable."""
_COLOURS = "light_diffuse", "mat_rgba", "geom_rgba"


class Renderer:
    """Draws a scene as an observation describes it.

    Args:
        smooth: Spend time on smooth edges and on every triangle, as a video should.
        shadows: Draw shadows, which takes several times as long.
    """

    def __init__(
        self, scene: Scene, width: int, height: int, *, smooth: bool = False, shadows: bool = False
    ) -> None:
        self._model = model = drawable_model(scene)
        self._undo: Changes = {}
        self.show(scene)
        if not smooth:
            simplify(model, max(width, height))
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        model.vis.quality.offsamples = 4 * smooth
        model.vis.quality.shadowsize *= shadows
        model.light_castshadow[1:] = False  # each light that casts one draws the scene twice more
        self._mounts = model.cam_pos.copy(), model.cam_quat.copy()
        self._colours = {name: getattr(model, name)[:, :3].copy() for name in _COLOURS}
        self._rays = model.light_dir.copy()
        self._data = mujoco.MjData(model)
        self._shapes, self._options = mujoco.MjvScene(model, model.ngeom + 1000), mujoco.MjvOption()
        self._options.sitegroup[:] = False
        self._shapes.flags[int(mujoco.mjtRndFlag.mjRND_SHADOW)] = shadows
        self._shapes.flags[int(mujoco.mjtRndFlag.mjRND_REFLECTION)] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._canvas = Canvas(model, width, height)

    def show(self, scene: Scene) -> None:
        """Goes on with this variant of its scene, such as one with a moved part."""
        apply_changes(self._model, self._undo)
        self._varied = scene.varied_in(self._model)
        # The model's own cameras are numbered differently here.
        changes = {n: rows for n, rows in scene.model.changes.items() if not n.startswith("cam_")}
        self._scene, self._undo = scene, apply_changes(self._model, changes)

    def render(self, observation: np.ndarray, camera: str | None = None) -> np.ndarray:
        """RGB bytes of shape (height, width, 3), by default from the scene's first camera."""
        model, data, everything = self._model, self._data, mujoco.mjtCatBit.mjCAT_ALL
        data.qpos[:] = self._scene.positions(observation)
        self._varied.write(model.body_pos, model.body_quat, observation[self._scene.placed])
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            place(model, data)
        camera = camera or self._scene.camera_names[0]
        self._camera.fixedcamid = model.camera(self._scene.own_cameras.get(camera, camera)).id
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._camera, everything, self._shapes
        )
        return self._canvas.draw(self._shapes)

    def jitter(self, amount: float, rng: np.random.Generator) -> None:
        """Remounts each camera, up to so many metres and radians off on each axis."""
        model, (positions, turns) = self._model, self._mounts
        model.cam_pos[:] = positions + rng.uniform(-amount, amount, positions.shape)
        model.cam_quat[:] = turns
        for turn in model.cam_quat:
            mujoco.mju_quatIntegrate(turn, rng.uniform(-amount, amount, 3), 1.0)

    def vary_looks(self, amount: float, rng: np.random.Generator) -> None:
        """Makes each light and each surface up to this share brighter or darker in red, in green
        and in blue, and turns each light by up to about half as many radians."""
        model = self._model
        for name, usual in self._colours.items():
            factors = 1 + rng.uniform(-amount, amount, usual.shape)
            if name == "geom_rgba":  # a colour of its own would hide a shape's material
                factors[model.geom_matid >= 0] = 1
            getattr(model, name)[:, :3] = (usual * factors).clip(0, 1)
        turned = self._rays + rng.uniform(-amount, amount, self._rays.shape) / 2
        model.light_dir[:] = turned / np.linalg.norm(turned, axis=1, keepdims=True)

    def close(self) -> None:
        self._canvas.close()


_NEAREST = 0.015
"""Whatever is fewer metres than this from a camera is not drawn."""


def drawable_model(scene: Scene) -> mujoco.MjModel:
    """The whole model of the scene's file, with the scene's cameras."""

    def add_cameras(spec: mujoco.MjSpec) -> None:
        for name, view in scene.cameras.items():
            body = spec.body(view.body)
            body.add_camera(name=name, pos=view.position, xyaxes=_axes(view), fovy=view.degrees)

    model = scene.model.compile(add_cameras)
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


def _simplify_mesh(model: mujoco.MjModel, mesh: int, count: int) -> None:
    """Writes a mesh of so many triangles over the start of this one's arrays."""
    points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    with _simplifying:
        fewer_points, fewer_faces = fast_simplification.simplify(points, faces, target_count=count)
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
