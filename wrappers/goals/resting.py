"""Where a free body comes to rest when it is set down at a goal's target."""

import mujoco
import numpy as np

from wrappers.goals.goal import Goal, GoalError
from wrappers.scene import Position, Scene
from wrappers.scene.actuators import Drive
from wrappers.scene.geometry import UP, Pose, contacts, rounded
from wrappers.scene.names import joint_names, lineage, subtree
from wrappers.scene.parts import STANDING

_SECONDS = 0.6
_SEARCHED = 0.3
"""For a target with no z, a surface is sought within so many metres of the body's own height."""
_SUNK = 0.002


def resting_spot(scene: Scene, goal: Goal) -> Position:
    """Drops the goal's body at its target, with the robot and the other free bodies out of the way.

    It returns where the body comes to rest, in the goal's frame, and refuses a target at which it
    would not stay.
    """
    model, part, has_z = _without_clutter(scene, goal), goal.part, len(goal.target) == 3
    data, body = mujoco.MjData(model), model.jnt_bodyid[joint_names(model).index(part.name)]
    frame = goal.frame.usual if goal.frame else Pose(np.zeros(3), np.eye(3))
    start = frame.to_world(goal.target if has_z else (*goal.target, part.height))
    leeway = goal.settled if has_z else _SEARCHED if len(part.rest) == 3 else STANDING
    data.qpos[:] = scene.reset_pose
    for rise in np.arange(0.0, leeway, _SUNK):
        part.put(data.qpos, tuple(start + rise * UP))
        mujoco.mj_fwdPosition(model, data)
        shapes, distances = contacts(data)
        own = (model.body_rootid[model.geom_bodyid[shapes]] == body).any(axis=1)
        if not (distances[own] < -_SUNK).any():
            break
    else:
        raise _refusal(goal, "it would be inside something")
    drive = Drive(model, (*scene.robot.servos, *scene.robot.others))
    drive.hold(data.qpos)
    drive.aim(data, np.empty(0))
    drive.run(model, data, round(_SECONDS / model.opt.timestep))
    end = data.qpos[part.joint.qpos[:3]]
    spot, slid = frame.from_world(end), np.linalg.norm((end - start)[:2])
    if abs(end[2] - start[2]) >= leeway:
        lands = (
            f"; it comes to rest at z = {spot[2]:.3f}" if has_z and slid < goal.tolerance else ""
        )
        raise _refusal(goal, f"there is nothing for it to stand on{lands}")
    toppled = goal.upright and not part.stands(scene.observe(data.qpos), np.inf)
    if toppled or slid > goal.tolerance / 2:
        raise _refusal(goal, "it would topple, or slide away")
    return rounded([*goal.target[:2], spot[2]])


def _without_clutter(scene: Scene, goal: Goal) -> mujoco.MjModel:
    """A model in which only the goal's own free bodies, and no part of the robot, collide."""
    model, names = scene.model.lean(), joint_names(scene.lean)
    beneath = lineage(model, model.body(goal.frame.body).id) if goal.frame else []
    others = (p.name for p in scene.parts.values() if p.is_free_body and p != goal.part)
    roots = {int(model.jnt_bodyid[names.index(name)]) for name in others}.difference(beneath)
    gone = [*scene.robot.bodies, *(body for root in roots for body in subtree(model, root))]
    shapes = np.isin(model.geom_bodyid, gone)
    model.geom_contype[shapes] = model.geom_conaffinity[shapes] = 0
    return model


def _refusal(goal: Goal, why: str) -> GoalError:
    return GoalError(
        f"the goal {goal.name!r}: {goal.part.name} can't be set down at {list(goal.target)}: {why}"
    )
