"""From a model, its gripper and a home pose to a whole `Scene`: all the rest is measured."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import PurePosixPath

import mujoco
import numpy as np

from wrappers.scene.actuators import Actuator, Drive, Gains, refuse_if_unstable
from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import Pose, outline, quaternion, rounded, solid_shapes
from wrappers.scene.handles import Handle, likeliest_handle
from wrappers.scene.hands import measure_hand
from wrappers.scene.kinematics import Mount
from wrappers.scene.layout import Variation
from wrappers.scene.model import Model
from wrappers.scene.names import FREE, HINGE, SLIDE, joint_names, subtree
from wrappers.scene.overlaps import overlap
from wrappers.scene.parts import coupled_joints
from wrappers.scene.robot import STRIDE, hand_body, robot_joints
from wrappers.scene.scene import Scene
from wrappers.scene.views import frame_scene

FEWEST_JOINTS = 5
_STEP_SECONDS = 0.08
_FULL_SIZE = 1.05
"""An arm whose links add up to so many metres, or more, has a size of 1."""
_LAG = 0.1
"""The seconds that our servo on a torque motor takes to cover two thirds of its way."""
_SETTLING_SECONDS = 2.0
_IN_THE_WAY = 0.15
"""A part is an obstacle if it is longer than so many metres, times the scene's size."""


@functools.lru_cache(maxsize=4)
def measure_scene(
    model: Model,
    gripper: str,
    home: tuple[float, ...] | None,
    vary: tuple[tuple[str, Variation], ...] = (),
) -> Scene:
    """The names must be the model's own. Without a `home`, the arm starts at the model's keyframe
    of that name, or else as the model has it."""
    lean = model.lean()
    arm, _ = robot_joints(lean, gripper)
    _check_arm(lean, gripper, arm)
    seconds = round(_STEP_SECONDS / lean.opt.timestep) * lean.opt.timestep or lean.opt.timestep
    name = PurePosixPath(model.file.partition(":")[2] or model.file).stem
    reset = dict(zip(arm, _home(lean, arm, home), strict=True))
    scene = Scene(name, model, gripper, step_seconds=round(seconds, 9), reset=reset)
    for measure in (_servos_on_motors, _hand, _strides, _at_rest, _parts):
        scene = dataclasses.replace(scene, **measure(scene))
    return dataclasses.replace(scene, vary=dict(vary), cameras=frame_scene(scene))


def _check_arm(model: mujoco.MjModel, gripper: str, arm: list[str]) -> None:
    hand = hand_body(model, gripper)
    tree = model.body_rootid == model.body_rootid[hand]
    ties = np.isin(model.eq_type, [int(mujoco.mjtEq.mjEQ_WELD), int(mujoco.mjtEq.mjEQ_CONNECT)])
    for row in np.flatnonzero(ties & (model.eq_active0 > 0)):
        ends = np.array([model.eq_obj1id[row], model.eq_obj2id[row]])
        if model.eq_objtype[row] == int(mujoco.mjtObj.mjOBJ_SITE):
            ends = model.site_bodyid[ends]
        if tree[ends].any() and (model.body_mocapid[model.body_rootid[ends]] >= 0).any():
            raise SceneError(
                "the arm is welded to a mocap body, which would drag it; remove that <weld>, and "
                "give each of the arm's joints a <position> or a <motor>"
            )
    names = joint_names(model)
    if loose := [name for name in arm if model.jnt_type[names.index(name)] not in (HINGE, SLIDE)]:
        raise SceneError(
            f"{gripper} hangs on the free or ball joint {loose[0]}; `gripper` must be on an arm of "
            "hinges and slides, whose base is fixed"
        )
    if len(arm) < FEWEST_JOINTS:
        raise SceneError(
            f"there are {len(arm)} joints between the world and {gripper}, and an arm needs at "
            f"least {FEWEST_JOINTS}; `gripper` must be a site between the fingers, or the hand"
        )


def _home(model: mujoco.MjModel, arm: list[str], home: Sequence[float] | None) -> list[float]:
    joints = [joint_names(model).index(name) for name in arm]
    if home is None:
        keys = {model.key(key).name: model.key_qpos[key] for key in range(model.nkey)}
        home = keys.get("home", model.qpos0)[model.jnt_qposadr[joints]].tolist()
        limits = np.where(
            model.jnt_limited[joints], model.jnt_range[joints].T, [[-np.inf], [np.inf]]
        )
        return np.clip(home, *limits).tolist()
    if len(home) != len(arm):
        raise SceneError(
            f"`home` has {len(home)} numbers, and needs one for each of the arm's {len(arm)} "
            f"joints: {', '.join(arm)}"
        )
    for name, joint, angle in zip(arm, joints, home, strict=True):
        low, high = model.jnt_range[joint]
        if model.jnt_limited[joint] and not low - 0.02 <= angle <= high + 0.02:
            raise SceneError(
                f"`home` puts {name} at {angle:g}, outside its range of {low:g} to {high:g}; "
                "angles are in radians"
            )
    return list(home)


def _posed(scene: Scene) -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = scene.model.lean()
    data = mujoco.MjData(model)
    data.qpos[:] = scene.reset_pose
    mujoco.mj_forward(model, data)
    return model, data


def _dofs(scene: Scene, actuator: Actuator) -> tuple[list[int], np.ndarray]:
    """The places in `qvel` of an actuator's joints, and their factors in its reading."""
    places = [scene.joints[name].qvel[0] for name in actuator.joints]
    return places, np.array(list(actuator.joints.values()))


def _servos_on_motors(scene: Scene) -> dict[str, dict[str, Gains]]:
    """Gains that use a motor's whole strength on a small error, as far as the timestep allows."""
    (model, data), robot, gains = _posed(scene), scene.robot, {}
    mujoco.mj_solveM(model, data, mobility := np.empty((model.nv, model.nv)), np.eye(model.nv))
    for motor in (one for one in (*robot.servos, *robot.others) if one.is_motor):
        dofs, factors = _dofs(scene, motor)
        inertia = 1 / (factors @ mobility[np.ix_(dofs, dofs)] @ factors)
        own_damping = model.dof_damping[dofs].sum() / factors.sum() ** 2
        most_damping = 0.3 * inertia / model.opt.timestep  # more would make the servo oscillate
        small_error = min(0.1, np.ptp(motor.range) / 4)
        stiffness = min(motor.strength / small_error, (most_damping + own_damping) / (0.3 * _LAG))
        damping = np.clip(_LAG * stiffness - own_damping, 0.0, most_damping)
        gains[motor.drives] = round(float(stiffness), 5), round(float(damping), 5)
    return {"gains": gains}


def _hand(scene: Scene) -> dict[str, object]:
    """The gripper, the range of its fingers, and the robot's size."""
    robot, (model, data) = scene.robot, _posed(scene)
    hand, shut, wide = measure_hand(model, robot, scene.reset_pose)
    fingers = robot.action_names[len(robot.arm.names) :]
    ranges = {name: rounded(sorted(ends)) for name, *ends in zip(fingers, shut, wide, strict=True)}
    anchors = data.xanchor[[joint_names(model).index(name) for name in robot.arm.names]]
    tip = Mount.of_gripper(dataclasses.replace(scene, hand=hand), model).pose(data).position
    length = np.linalg.norm(np.diff([*anchors, tip], axis=0), axis=1).sum()
    # An action of a quarter sends a finger through its whole range, so that it grips firmly.
    reach = [0.0] * len(robot.arm.names) + list(rounded(4 * (wide - shut)))
    size = round(min(1.0, float(length) / _FULL_SIZE), 2)
    return {"hand": hand, "servo_ranges": ranges, "reach": reach, "size": size}


def _strides(scene: Scene) -> dict[str, list[float]]:
    """How far ahead each of the arm's servos must aim, to bear the arm and move it by `STRIDE`."""
    robot, (model, data) = scene.robot, _posed(scene)
    weight = np.abs(data.qfrc_bias - data.qfrc_gravcomp)
    reach = robot.reach.tolist()
    for number, servo in enumerate(robot.servos[: len(robot.arm.names)]):
        (dof,), (factor,) = _dofs(scene, servo)
        lag = (servo.damping + model.dof_damping[dof] / factor**2) / servo.stiffness
        covered = 1 - math.exp(-scene.step_seconds / max(lag, 1e-6))
        slides = model.jnt_type[model.dof_jntid[dof]] == SLIDE
        stride = STRIDE * (scene.size / 2 if slides else 1.0)
        resistance = weight[dof] + model.dof_frictionloss[dof]
        reach[number] = round(float(stride / covered + resistance / servo.stiffness), 4)
    return {"reach": reach}


def _at_rest(scene: Scene) -> dict[str, object]:
    """Where the other joints come to rest by themselves, and a handle for each of those that do."""
    robot, (model, data) = scene.robot, _posed(scene)
    if found := overlap(scene, model, data, of_others=False):
        raise SceneError(f"at its home pose {found}; give a `home` that is clear of the scene")
    drive = Drive(model, (*robot.servos, *robot.others))
    drive.hold(data.qpos)
    drive.aim(data, np.empty(0))
    drive.run(model, data, round(_SETTLING_SECONDS / model.opt.timestep))
    refuse_if_unstable(data)
    settled, speeds = data.qpos.copy(), np.abs(data.qvel)
    settled[robot.joints.qpos] = scene.reset_pose[robot.joints.qpos]
    data.qpos[:] = settled
    mujoco.mj_kinematics(model, data)

    driven = {name for actuator in robot.others for name in actuator.joints}
    followers = {follower for _, follower, _ in coupled_joints(model)}
    gripper, reset, handles = Mount.of_gripper(scene, model).pose(data), dict(scene.reset), {}
    for number, name in enumerate(joint_names(model)):
        joint, body = scene.joints[name], int(model.jnt_bodyid[number])
        if body in robot.bodies or name in driven or speeds[joint.qvel].max() > 0.05:
            continue
        if np.abs(settled - scene.reset_pose)[joint.qpos].max() > 0.001:
            reset[name] = list(rounded(settled[joint.qpos]))
        movable = model.jnt_type[number] in (FREE, HINGE, SLIDE) and number not in followers
        if movable and len(solid_shapes(model, subtree(model, body))):
            frame = Pose.of_body(data, body)
            place = likeliest_handle(model, data, body, robot.hand.opening, robot.bodies)
            orientation = quaternion(frame.rotation.T @ gripper.rotation)
            handles[name] = Handle(rounded(frame.from_world(place)), rounded(orientation))
    for latch, button in scene.model.latches.items():
        if button not in handles:
            raise SceneError(f"the button of {latch}, {button}, is not one that the robot can move")
        handles[latch] = handles.pop(button)
    if not handles:
        raise SceneError("the model has nothing to move: no door, drawer, knob or free body")
    return {"reset": reset, "handles": handles}


def _parts(scene: Scene) -> dict[str, object]:
    """How the features are centred and scaled, and which parts can be in the way."""
    (model, data), names = _posed(scene), joint_names(scene.lean)
    obstacles, scales = dict[str, object](), dict[str, object]()
    for name, part in scene.parts.items():
        bodies = subtree(model, model.jnt_bodyid[names.index(part.handled.name)])
        length = np.ptp(outline(model, data, solid_shapes(model, bodies)), axis=0).max()
        # A body's heading reaches a controller through its handle, and only if it is its own.
        factor: object = [round(5 / scene.size, 3)] * 3 + [0.0] * 4
        if not part.is_free_body:
            factor = round(0.18 / part.tolerance, 3)  # which makes a joint's range about 2
        (obstacles if length > _IN_THE_WAY * scene.size else scales)[name] = factor
    handles = [part.frame.to_world(part.handle.position) for part in scene.parts.values()]
    centre = rounded(np.median(handles, axis=0))
    return {"obstacles": obstacles, "scales": scales, "workspace_centre": centre}
