"""What is found from a model alone: the robot, its hand, the parts, the layout and the cameras."""

import mujoco
import numpy as np
import pytest

from meta_agent.control.servos import Hold
from wrappers.goals.features import Features
from wrappers.goals.starts import at_rest, moved, overlap_in
from wrappers.rendering.renderer import Renderer
from wrappers.scene import Kinematics
from wrappers.scene.robot import STRIDE
from wrappers.scene_files import read_scene_file
from wrappers.simulators import MujocoSimulator

ARM = ("pan", "shoulder", "elbow", "bend", "tilt", "roll")
VARIANTS = ["sliding", "tendon", "jaw", "motors", "five joints"]


def played(simulator, action, steps):
    return [simulator.step(np.array(action, float))[0] for _ in range(steps)][-1]


@pytest.mark.parametrize(
    ("variant", "fingers"),
    [("sliding", ("left", "right")), ("tendon", ("split",)), ("jaw", ("jaw",))],
)
def test_the_robot_and_the_parts_are_found(bench, variant, fingers):
    scene = read_scene_file(bench(variant=variant)).scene
    assert scene.robot.arm.names == ARM and scene.robot.action_names == ARM + fingers
    assert list(scene.parts) == ["drawer", "block"] and scene.label() == "bench"
    assert 0.6 < scene.size < 0.75  # its links add up to 0.73 m
    drawer = scene.parts["drawer"]
    knob = drawer.frame.to_world(drawer.handle.position)
    np.testing.assert_allclose(knob, [0.3, 0.19, 0.055], atol=1e-3)


def test_the_hand_is_measured_wherever_its_site_is(bench):
    edits = (
        [],
        [('pos="0 0 0.065"', 'pos="0.02 0.01 0" euler="1 2 3"')],
        [('"pinch"\n', '"hand"\n')],
    )
    first, *others = (read_scene_file(bench(*edit)).scene.robot.hand for edit in edits)
    assert others == [first] * 2
    assert first.opening == pytest.approx(0.03) and first.wide == (0.03, -0.03)
    assert first.position[2] + first.tips == pytest.approx(0.078)  # the fingers' ends


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_action_moves_its_own_joint_by_about_one_stride(bench, variant):
    scene = read_scene_file(bench(variant=variant)).scene
    simulator, robot = MujocoSimulator(scene), scene.robot
    count, idle = len(robot.arm.names), np.zeros(robot.action_size)
    simulator.reset()
    sagged = played(simulator, idle, 3)[robot.arm.observed]
    for joint in range(count):
        simulator.reset()
        after = played(simulator, -np.eye(robot.action_size)[joint], 3)[robot.arm.observed]
        np.testing.assert_allclose(after - sagged, -3 * STRIDE * np.eye(count)[joint], atol=0.05)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_positive_action_opens_the_fingers_and_the_arm_can_hold_still(bench, variant):
    scene = read_scene_file(bench(variant=variant)).scene
    simulator, robot = MujocoSimulator(scene), scene.robot
    first = observation = simulator.reset()
    hold, count = Hold(robot, first), len(robot.arm.names)
    for fingers, share in ((0.5, 1.0), (-0.5, 0.0)):
        for _ in range(15):
            action = hold.act(observation)
            action[count:] = fingers
            observation = simulator.step(action)[0]
        opening = robot.opening(scene.positions(observation))
        assert opening / robot.hand.opening == pytest.approx(share, abs=0.05)
    np.testing.assert_allclose(observation[:count], first[:count], atol=0.005)


def test_an_actuator_that_is_not_the_robots_holds_its_joint_still(bench):
    lamp = '<body pos="-0.4 0 0.2"><joint name="lamp" axis="0 1 0" ref="0.5"/>'
    lamp += '<geom size="0.02" pos="0.1 0 0"/></body><body name="block"'
    servo = '<position joint="lamp" kp="50" kv="1"/><position name="roll_servo"'
    edits = ('<body name="block"', lamp), ('<position name="roll_servo"', servo)
    scene = read_scene_file(bench(*edits)).scene
    played(simulator := MujocoSimulator(scene), np.ones(8), 5)
    assert simulator.data.joint("lamp").qpos[0] == pytest.approx(0.5, abs=0.01)
    assert "lamp" not in scene.parts


def test_layouts_fill_their_ranges_and_features_follow_them(bench):
    goals = read_scene_file(bench())
    scene, rng, goal = goals.scene, np.random.default_rng(0), goals["block_on_tray"]
    states = [moved(scene, scene.reset_state, at_rest(scene), rng) for _ in range(60)]
    assert scene.observation_names[-4:] == tuple(f"layout/chest.{n}" for n in (*"xyz", "turn"))
    spread = np.abs([state.observation[scene.placed] for state in states]).max(axis=0)
    np.testing.assert_allclose(spread, [0.02, 0.01, 0.0, 0.1], rtol=0.1)
    assert not any(overlap_in(scene, state) for state in states)

    simulator = MujocoSimulator(scene)
    qpos = states[0].qpos.copy()
    goals["pull_out"].part.put(qpos, (0.07,))
    simulator.set_state(scene.posed(states[0], qpos))
    observation = played(simulator, np.zeros(8), 1)
    mujoco.mj_forward(simulator.model, simulator.data)
    tray = simulator.data.body("tray")
    target = tray.xpos + tray.xmat.reshape(3, 3) @ goal.target
    np.testing.assert_allclose(goal.target_in(observation), target, atol=1e-9)
    found = dict(zip(Features(scene).names(goal), Features(scene)(observation, goal), strict=True))
    way = np.linalg.norm(target - simulator.data.body("block").xpos)
    assert found["goal_distance"] == pytest.approx(2 * way, abs=1e-5)
    poses = Kinematics(scene).poses(observation[None], scene.parts["drawer"])
    knob = tray.xpos + tray.xmat.reshape(3, 3) @ [0, -0.05, 0.029]
    np.testing.assert_allclose((poses.gripper + poses.to_handle)[0], knob, atol=1e-4)


def test_a_cube_looks_the_same_to_a_controller_after_a_quarter_turn(bench):
    goals = read_scene_file(bench())
    scene, goal, seen = goals.scene, goals["block_aside"], []
    for heading in (0.3, 0.3 + np.pi / 2, 0.5):
        goal.part.turn(qpos := scene.reset_pose.copy(), heading)
        seen.append(Features(scene)(scene.observe(qpos), goal))
    np.testing.assert_allclose(seen[0], seen[1], atol=1e-5)
    assert np.abs(seen[0] - seen[2]).max() > 0.1


def test_cheaper_physics_is_used_only_where_it_agrees(bench):
    assert read_scene_file(bench()).scene.fewer_substeps == 4
    stiff = (
        ('integrator="implicitfast"', ""),
        ('joint="pan" kp="80"', 'joint="pan" kp="80" kv="30"'),
    )
    assert read_scene_file(bench(*stiff)).scene.fewer_substeps < 4


@pytest.mark.parametrize("camera", ["front", "side", "top", "wrist"])
def test_each_camera_sees_the_block_and_follows_the_layout(bench, opengl, camera):
    red = '<geom type="box" size="0.015 0.015 0.015"'
    scene = read_scene_file(bench((red, f'{red} rgba="1 0 0 1"'))).scene
    renderer, observation = Renderer(scene, 160, 120), scene.observe(scene.reset_pose)
    picture = renderer.render(observation, camera).astype(int)
    observation[scene.placed.start + 1] = -0.2
    assert (renderer.render(observation, camera) != picture).any()
    renderer.close()
    assert (
        camera == "top" or (picture[..., 0] > picture[..., 1] + 60).sum() > 3
    )  # the hand hides it


@pytest.mark.parametrize("camera", ["front", "side"])
def test_a_camera_frames_a_parts_whole_travel(bench, camera):
    scene = read_scene_file(bench(('range="0 0.1"', 'range="-0.9 0.1"'))).scene
    view, far_end = scene.cameras[camera], np.array([0.3, 0.24 + 0.9, 0.026])
    ahead, way = np.subtract([view.target, far_end], view.position)
    cosine = ahead @ way / np.linalg.norm(ahead) / np.linalg.norm(way)
    assert np.degrees(np.arccos(cosine)) < view.degrees / 2
