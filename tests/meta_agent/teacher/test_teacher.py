import dataclasses
import itertools

import numpy as np
import pytest

from meta_agent.teacher.arm import Arm
from meta_agent.teacher.routes import RoutePlanner
from meta_agent.teacher.scripted import Teacher
from wrappers import GOALS, make_env
from wrappers.goals import Goal, Grasp
from wrappers.goals.grasp import pointing
from wrappers.kitchen import kitchen_scene
from wrappers.scene.geometry import Pose

SCENE = kitchen_scene()


def demonstrate(env, teacher, observation, name):
    teacher.begin(GOALS[name], GOALS[name].grasp)
    for _ in range(100):
        observation = env.step(teacher.act(observation))[4]["observation"]
        if GOALS[name].distance(observation) < GOALS[name].settled:
            break
    return observation


@pytest.mark.parametrize("first", GOALS)
def test_it_demonstrates_every_ordered_pair(first):
    env, teacher = make_env(first, physics="fast"), Teacher(SCENE)
    observation = demonstrate(env, teacher, env.reset(seed=0)[1]["observation"], first)
    handover = env.save_state()
    for second in GOALS.keys() - {first}:
        env.reset(seed=0)
        env.restore_state(dataclasses.replace(handover, internals=None))
        end = demonstrate(env, teacher, observation, second)
        assert {name for name, goal in GOALS.items() if goal.reached(end)} == {first, second}


def test_the_holding_action_keeps_the_arm_from_sinking():
    env, arm = make_env("kettle", physics="fast"), Arm(SCENE)
    joints = start = env.reset(seed=0)[1]["observation"][:7]
    for _ in range(50):
        joints = env.step(np.append(arm.holding_action(joints), [0, 0]))[4]["observation"][:7]
    assert np.linalg.norm(arm.gripper(joints).position - arm.gripper(start).position) < 0.02


def test_a_route_goes_round_the_open_door():
    arm = Arm(SCENE)
    planner, scene = RoutePlanner(arm), SCENE.reset_pose.copy()
    left, right = (arm.solve(Pose(np.array([x, 0.42, 2.55]), pointing())) for x in (-0.6, -0.02))
    assert len(planner.route(left, right)) == 1

    scene[21] = 1.2
    arm.arrange(scene)

    def least_clearance(points):
        legs = itertools.pairwise(points)
        return min(arm.clearance(pose) for a, b in legs for pose in np.linspace(a, b, 50))

    assert least_clearance([left, right]) < 0
    assert least_clearance([left, *planner.route(left, right)]) > 0


def test_slack_lets_it_take_hold_sooner():
    env, goal, steps = make_env("bottom burner", physics="fast"), GOALS["bottom burner"], []
    for slack in (0.0, 0.015):
        teacher, observation = Teacher(SCENE), env.reset(seed=0)[1]["observation"]
        teacher.begin(goal, dataclasses.replace(goal.grasp, slack=slack))
        for step in range(100):
            if goal.reached(observation := env.step(teacher.act(observation))[4]["observation"]):
                steps.append(step)
                break
    without, with_slack = steps
    assert with_slack < without


@pytest.mark.parametrize("slack", [0.0, 0.01])
def test_a_goal_s_row_keeps_its_grasp_s_slack(slack):
    goal = dataclasses.replace(GOALS["kettle"], grasp=Grasp(slack=slack))
    assert goal.to_row()["grasp"]["slack"] == slack
    assert Goal.from_row(goal.name, goal.to_row(), SCENE).grasp == goal.grasp
