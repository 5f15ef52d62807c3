"""Plain MuJoCo as a simulator, with the scene's own physics or with cheaper ones for practice."""

import math
from typing import Any

import mujoco
import numpy as np

from wrappers.scene import Scene, State
from wrappers.scene.actuators import Drive
from wrappers.scene.kinematics import Mount
from wrappers.scene.layout import lay_out
from wrappers.scene.names import joint_names
from wrappers.simulators.states import check_stable, read_internals, stored_state, write_state

_NEAR = 0.27
"""Within so many metres of a free body's centre, times the scene's size, the gripper may touch
it in the next step."""
_MOVING = 0.02
_OF_A_JOINT, _OF_A_BODY = ("dof_damping", "dof_frictionloss"), ("body_mass", "body_inertia")


class MujocoSimulator:
    """A `Simulator`. With `fast` it takes fewer substeps, and lets bodies at rest sleep.

    A free body slides and turns differently under long substeps, so all of them are taken while one
    is moving or within the gripper's reach. They are also all taken while a link of the arm touches
    anything: long substeps soften contacts, and a controller would learn to squeeze past a door.
    """

    def __init__(self, scene: Scene, *, fast: bool = False) -> None:
        self._fast = fast and scene.fewer_substeps > 1
        self._noise, self._rng = np.asarray(scene.noise), np.random.default_rng()
        self._spare: mujoco.MjData | None = None
        self._load(scene)
        self.reset()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> np.ndarray:
        """`options={"state": ...}` starts from a state that a dataset has stored."""
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.set_state(self.scene.reset_state)
        observation = self._observe()
        if stored := stored_state(options, self.scene, self.get_state()):
            self.set_state(stored)
        return stored.observation if stored else observation

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        robot, model, data = self.scene.robot, self.model, self.data
        self._drive.aim(data, robot.targets(self._observation, action))
        substeps = self._substeps
        if self._fast and not (self._body_in_play() or self._arm_in_contact()):
            substeps = math.ceil(substeps / self.scene.fewer_substeps)
        model.opt.timestep = self.scene.step_seconds / substeps
        self._drive.run(model, data, substeps)
        check_stable(data, observation := self._observe())
        return observation, False

    def get_state(self, *, exact: bool = False) -> State:
        data = self.data
        internals = read_internals(self.model, data, self._rng) if exact else None
        reading = self._observation.copy()
        return State(data.qpos.copy(), data.qvel.copy(), reading, self._layout, internals)

    def set_state(self, state: State) -> None:
        if self.scene.varied_bodies:
            lay_out(self.model, state.layout)
        elif not np.array_equal(state.layout, self.scene.layout):
            self._load(self.scene.with_gravity(self.model.opt.gravity[2]).laid_out(state.layout))
        write_state(self.model, self.data, self._rng, state)
        self._observation, self._layout = state.observation.copy(), state.layout

    def scale_physics(self, factors: np.ndarray) -> None:
        """Sets each part's damping and friction, or its mass, to a factor times the model's own."""
        model, names = self.model, joint_names(self.model)
        for (name, part), factor in zip(self.scene.parts.items(), factors, strict=True):
            joint = model.joint(names.index(name))
            fields, rows = _OF_A_JOINT, joint.dofadr
            if part.is_free_body:
                fields, rows = _OF_A_BODY, model.body_weldid == joint.bodyid[0]
            for field in fields:
                getattr(model, field)[rows] = factor * self._own[field][rows]
        self._spare = self._spare or mujoco.MjData(model)  # `mj_setConst` overwrites its data
        mujoco.mj_setConst(model, self._spare)

    def _load(self, scene: Scene) -> None:
        fuses = self._fast and not scene.varied_bodies  # merged bodies could not be moved
        model = scene.model.fused(scene.out_of_reach) if fuses else scene.model.lean()
        if self._fast:
            model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        self.scene, self.model, self.data = scene, model, mujoco.MjData(model)
        self._own = {field: getattr(model, field).copy() for field in _OF_A_JOINT + _OF_A_BODY}
        self._spare = None
        self._substeps = max(1, round(self.scene.step_seconds / model.opt.timestep))
        self._gripper = Mount.of_gripper(scene, model)
        self._drive = Drive(model, (*scene.robot.servos, *scene.robot.others))
        self._drive.hold(scene.reset_pose)
        names = joint_names(model)
        free = [model.joint(names.index(n)) for n, part in scene.parts.items() if part.is_free_body]
        self._free_bodies = [(int(joint.bodyid[0]), int(joint.dofadr[0])) for joint in free]
        links = model.jnt_bodyid[[names.index(name) for name in scene.robot.arm.names]]
        self._on_arm = np.isin(model.body_weldid[model.geom_bodyid], links)

    def _arm_in_contact(self) -> bool:
        shapes = self.data.contact.geom
        return bool(self._on_arm[shapes[shapes >= 0]].any())  # a cloth or a rope has no shapes

    def _body_in_play(self) -> bool:
        data = self.data
        gripper = self._gripper.pose(data).position.tolist()
        return any(
            math.dist(gripper, data.xipos[body].tolist()) < _NEAR * self.scene.size
            or math.hypot(*data.qvel[first : first + 3].tolist()) > _MOVING
            for body, first in self._free_bodies
        )

    def _observe(self) -> np.ndarray:
        observation = self.scene.observe(self.data.qpos, self.data.qvel)
        placed = self.scene.placed
        observation[placed] = self._observation[placed]
        observation[: placed.start] += self._noise * self._rng.uniform(-1.0, 1.0, placed.start)
        self._observation = observation.copy()
        return observation
