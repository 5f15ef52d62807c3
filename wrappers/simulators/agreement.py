"""How few substeps a scene can take and still move as it does with its own."""

import mujoco
import numpy as np

from wrappers.scene import Scene
from wrappers.scene.actuators import Drive
from wrappers.scene.robot import STRIDE

_TRIED = (4, 2)
_ACTIONS = 40
_ARM_ERROR = 0.1 * STRIDE
_OTHER_ERROR = 0.25
"""Of the fingers' opening, and of each part's tolerance."""
_BLOWING_UP = 1e7
"""The probe ends at this acceleration, before MuJoCo would write a warning into a log file."""


def fewest_substeps(scene: Scene) -> int:
    """A value for `Scene.fewer_substeps`. The arm waves, the fingers open and shut, and each joint
    of the scene is flicked; all of them must then go where the scene's own physics takes them."""
    own = _probe(scene, 1)
    for fewer in _TRIED:
        try:
            if (np.abs(_probe(scene, fewer) - own) < 1).all():
                return fewer
        except mujoco.FatalError:  # some models can't let bodies sleep
            break
    return 1


def _probe(scene: Scene, fewer: int) -> np.ndarray:
    """The course of the arm, the fingers and the parts, each in units of its allowed error."""
    model, robot = scene.model.lean(), scene.robot
    substeps = -(-round(scene.step_seconds / model.opt.timestep) // fewer)
    model.opt.timestep = scene.step_seconds / substeps
    model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_SLEEP) * (fewer > 1)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    away = robot.owns(model)  # a collision with the arm would make any two courses differ
    model.geom_contype[away] = model.geom_conaffinity[away] = 0
    data, drive = mujoco.MjData(model), Drive(model, (*robot.servos, *robot.others))
    data.qpos[:], course = scene.reset_pose, []
    for part in scene.parts.values():
        if part.limits:
            below, above = np.abs(np.subtract(part.limits, part.rest[0]))
            data.qvel[part.joint.qvel] = 5 * part.tolerance * (1 if above >= below else -1)
    drive.hold(data.qpos)
    home = robot.readings(scene.observe(data.qpos))
    for step in range(_ACTIONS):
        wave = 0.5 * robot.reach * np.sin(0.5 * step + np.arange(robot.action_size))
        drive.aim(data, np.clip(home + wave, *robot.servo_range))
        for _ in range(substeps):
            drive.run(model, data, 1)
            if not np.abs(data.qacc).max() < _BLOWING_UP:
                return np.full(1, np.inf)
        seen = scene.observe(data.qpos)
        others = [seen[part.observed] / part.tolerance for part in scene.parts.values()]
        others.append(np.array([robot.opening(data.qpos) / robot.hand.opening]))
        course.append(
            np.hstack((seen[robot.arm.observed] / _ARM_ERROR, np.hstack(others) / _OTHER_ERROR))
        )
    return np.array(course)
