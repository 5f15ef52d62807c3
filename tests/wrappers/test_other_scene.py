"""A scene that shares nothing with the kitchen: not its robot, its sizes or its order of joints."""

import threading
import time
from pathlib import Path

import mujoco
import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent.config.values import resolve
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.training.launch import train_run
from wrappers import GOALS
from wrappers.goals import GoalSet
from wrappers.goals.features import DERIVED, Features
from wrappers.goals.files import declared
from wrappers.scene import Model, Scene
from wrappers.simulators import MujocoSimulator

ROBOT = ("shoulder", "elbow", "wrist", "left", "right")
HOME = {"shoulder": 0.6, "elbow": -1.2, "wrist": 0.5, "left": 0.015, "right": 0.01}


@pytest.fixture(scope="module")
def scene():
    return Scene("bench", Model(str(Path(__file__).with_name("bench.xml"))), "pinch", reset=HOME)


@pytest.fixture(scope="module")
def goals(scene):
    rows = {"pull_out": {"joint": "drawer", "to": 0.15}, "push_in": {"joint": "drawer", "to": 0}}
    return GoalSet(scene, (declared(*row, scene) for row in rows.items()))


def test_the_robot_and_the_parts_are_found_by_name(scene):
    robot, drawer = scene.robot, scene.parts["drawer"]
    assert (robot.arm.names, robot.fingers.names) == (ROBOT[:3], ROBOT[3:])
    assert robot.actuators == tuple(f"{joint}_servo" for joint in ROBOT)
    assert robot.controls.tolist() == [2, 4, 1, 3, 0]
    assert robot.joints.qpos.tolist() == [1, 2, 3, 4, 5]
    assert robot.joints.observed.tolist() == [0, 1, 2, 3, 4]
    assert robot.servo_range[1].tolist() == [2, 2.2, 2.4, 0.03, 0.03]
    assert list(scene.parts) == ["drawer"] and scene.label() == "stock bench"
    assert (drawer.handle, drawer.limits, drawer.unit) == ("pull", (0, 0.2), "m")
    assert (drawer.joint.qpos, drawer.joint.observed) == (range(1), range(10, 11))


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("joint", ROBOT)
def test_each_action_drives_its_own_joint_and_is_observed_under_its_name(scene, joint, fast):
    simulator, action = MujocoSimulator(scene, fast=fast), np.eye(5)[ROBOT.index(joint)]
    assert simulator.reset(0).tolist() == [*HOME.values(), *[0] * 7]
    observation, _ = simulator.step(0.05 * action)
    for name in ROBOT:
        target = simulator.data.actuator(f"{name}_servo").ctrl[0]
        assert target == pytest.approx(HOME[name] + 0.05 * scene.reach * (name == joint))
    assert simulator.data.joint(joint).qpos[0] > HOME[joint] + 0.002
    for name, value in zip(scene.observation_names, observation, strict=True):
        kind, _, of = name.partition("/")
        found = simulator.data.joint(of)
        assert value == (found.qpos if kind == "position" else found.qvel)[0]


def test_goals_and_features_follow_the_drawer(scene, goals):
    simulator, goal, features = MujocoSimulator(scene), goals["pull_out"], Features(scene)
    assert goals.reached(simulator.reset(0)) == {"push_in"}
    goal.part.put(qpos := scene.reset_pose.copy(), (0.14,))
    simulator.set_state(scene.posed(simulator.get_state(), qpos))
    observation, data = simulator.step(np.zeros(5))[0], simulator.data
    assert data.joint("drawer").qpos[0] == pytest.approx(0.14)
    assert goals.reached(observation) == {"pull_out"} and goal.is_done(observation)
    found = dict(zip(features.names(goal), features(observation, goal), strict=True))
    assert len(found) == 12 + len(DERIVED)
    mujoco.mj_forward(simulator.model, data)
    to_handle = data.site("pull").xpos - data.site("pinch").xpos
    np.testing.assert_allclose([found[f"to_handle/{x}"] / 4 for x in "xyz"], to_handle, atol=1e-6)
    assert found["goal_distance"] == pytest.approx(2 * 0.01, abs=1e-6)
    assert found["scaled/position/drawer"] == pytest.approx(1.5 * 0.14)


def test_one_process_trains_in_two_scenes(goals, tiny, tmp_path):
    trained = {"pull_out": goals, "microwave": GOALS}
    for name, goal_set in trained.items():
        chosen = tiny | {"goals": [name], "teacher": False, "steps": 50, "max_steps": 25}
        run = Run(tmp_path / name)
        train_run(resolve(chosen), goal_set, run, threading.Event(), time.monotonic())
        assert run.latest.load().facts["policy"]["networks"][name]["updates"] > 0
    policies = {name: load_policy(tmp_path / name) for name in trained}
    for (name, policy), servos in zip(policies.items(), (5, 9), strict=True):
        assert policy.scene == trained[name].scene and policy.goals == (name,)
        simulator = MujocoSimulator(policy.scene)
        policy.reset([name])
        action = policy.act(simulator.reset(0))
        assert action.shape == (servos,) and 0 < np.abs(action).max() <= 1
        policy.reset([name])
        policy.control(simulator.model, simulator.data)
        assert simulator.data.ctrl.any()
        assert evaluate(policy, [name], episodes=1, max_steps=2).scene == policy.scene
