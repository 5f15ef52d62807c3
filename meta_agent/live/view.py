"""The scene in 3D on the page: a mesh for each body, and the pointer's hold on the parts."""

import functools
from collections.abc import Callable, Coroutine

import mujoco
import numpy as np
import viser
from mjviser.conversions import group_geoms_by_visual_compat, merge_geoms

from meta_agent.live.dragging import Ray
from meta_agent.live.world import World
from wrappers.scene import Part, Scene
from wrappers.scene.model import apply_changes
from wrappers.scene.names import joint_names

_SHOWN_GROUPS = 3
"""MuJoCo draws the shapes of the groups below this."""
_PALE = 0.6
"""A shape is pale if its red, green and blue are all above this."""
_ROBOT, _FREE_BODY = (1.0, 0.55, 0.1), (0.15, 0.5, 0.9)
"""The colours that their pale shapes get, since many scenes are pale throughout."""
_GAMMA = 2.2


class View:
    """`defer` takes a function that is to be called on the world's own thread."""

    def __init__(
        self, server: viser.ViserServer, world: World, defer: Callable[[Callable[[], None]], None]
    ) -> None:
        self._world, self._defer = world, defer
        parts = _parts_by_body(world.scene, world.model)
        model = _shown_model(world.scene, parts)
        shown = (model.geom_group < _SHOWN_GROUPS) & (model.geom_rgba[:, 3] > 0)
        self._frames: dict[int, viser.FrameHandle] = {}
        for body in np.unique(model.geom_bodyid[shown]).tolist():
            self._frames[body] = server.scene.add_frame(f"/{body}", show_axes=False)
            shapes = np.flatnonzero(shown & (model.geom_bodyid == body)).tolist()
            for group in group_geoms_by_visual_compat(model, shapes):
                mesh = server.scene.add_mesh_trimesh(
                    f"/{body}/{group[0]}", merge_geoms(model, group)
                )
                if part := parts.get(int(model.body_weldid[body])):
                    for modifier in (None, "shift"):
                        mesh.on_drag(modifier=modifier)(self._dragging(part))
        self._drawn = np.full((model.nbody, 7), np.inf)
        _aim_camera(server.initial_camera, world.scene)

    def draw(self) -> None:
        """Sends the poses of the bodies that have moved."""
        poses = np.hstack((self._world.data.xpos, self._world.data.xquat))
        moved = np.flatnonzero(np.abs(poses - self._drawn).max(axis=1) > 1e-4).tolist()
        for body in filter(self._frames.__contains__, moved):
            self._frames[body].position, self._frames[body].wxyz = np.split(poses[body], [3])
        self._drawn[moved] = poses[moved]

    def _dragging(self, part: Part) -> Callable[[viser.SceneNodeDragEvent], Coroutine]:
        world = self._world

        async def dragged(event: viser.SceneNodeDragEvent) -> None:  # async keeps them in order
            if event.phase == "end":
                self._defer(functools.partial(world.release, part))
                return
            if event.phase == "start":
                self._defer(functools.partial(world.grab, part, np.array(event.start_position)))
            ray = Ray(np.array(event.client.camera.position), np.array(event.end_position))
            self._defer(functools.partial(world.drag, part, ray, event.modifier == "shift"))

        return dragged


def _parts_by_body(scene: Scene, model: mujoco.MjModel) -> dict[int, Part]:
    names = joint_names(model)
    return {int(model.jnt_bodyid[names.index(name)]): part for name, part in scene.parts.items()}


def _shown_model(scene: Scene, parts: dict[int, Part]) -> mujoco.MjModel:
    """The whole model, with the robot and the free bodies made to stand out."""
    model = scene.model.compile()
    apply_changes(model, scene.model.changes)
    # A shape's own colour goes before its material's, unless it is MuJoCo's default grey.
    takes_material = (model.geom_matid >= 0) & (model.geom_rgba == (0.5, 0.5, 0.5, 1)).all(axis=1)
    model.geom_rgba[takes_material] = model.mat_rgba[model.geom_matid[takes_material]]
    textured = np.isin(model.geom_matid, np.flatnonzero((model.mat_texid >= 0).any(axis=1)))
    model.geom_matid[~textured] = -1
    free = [body for body, part in parts.items() if part.is_free_body]
    on_free_body = np.isin(model.body_weldid[model.geom_bodyid], free)
    pale = model.geom_rgba[:, :3].min(axis=1) > _PALE
    for shapes, colour in ((scene.robot.owns(model), _ROBOT), (on_free_body, _FREE_BODY)):
        model.geom_rgba[shapes & pale, :3], model.geom_matid[shapes & pale] = colour, -1
    # A floor is drawn as a slab about its plane, which would hide thin marks that lie on it.
    model.geom_pos[model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE), 2] -= 0.001
    model.geom_rgba[:, :3] **= _GAMMA  # the browser takes these colours to be linear
    return model


def _aim_camera(camera: viser.InitialCameraConfig, scene: Scene) -> None:
    """Starts from the scene's first camera that stands in the world."""
    for view in [view for view in scene.cameras.values() if view.body == "world"][:1]:
        camera.position, camera.look_at = np.array([view.position, view.target])
        camera.fov = np.radians(view.degrees)
