"""When a controller that lets go hands over. The observations are posed."""

import dataclasses

import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.control.handover import HandOver, most_lingering
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.grasps import shipped_grasps
from meta_agent.teacher.search import Situation, try_grasp
from wrappers.goals.goal import AT_HOME
from wrappers.goals.starts import at_rest
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene import Kinematics

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()
SLIDE, KINEMATICS = BUILT_IN["open_slide"], Kinematics(SCENE)


@pytest.fixture(scope="module")
def moments():
    """The first observation of a demonstration, the first with the slide settled, and the last."""
    seen, grasp = [], shipped_grasps()[SLIDE.name][0].finding.grasp
    assert try_grasp(Situation(SCENE, SLIDE, (at_rest(SCENE),)), grasp, 0, seen.append).success
    return seen[0], next(filter(SLIDE.is_settled, seen)), seen[-1]


def is_due(goal, observations):
    hand_over = HandOver(carry_action=True)
    hand_over.begin(goal)
    hand_over.act(lambda: np.zeros(9))
    return [hand_over.is_due(seen, KINEMATICS) for seen in observations]


def test_the_hand_over_waits_for_the_gripper_but_not_for_ever(moments):
    first, holding, clear = moments
    assert is_due(SLIDE.letting_go(False), [holding]) == is_due(SLIDE, [clear]) == [True]
    most = most_lingering(SLIDE)
    assert most > most_lingering(SLIDE.letting_go(False))
    assert is_due(SLIDE, [holding] * most + [first]) == [False] * (most - 1) + [True, False]


def test_practice_never_pays_for_holding_on(moments):
    first, holding, clear = moments
    config, start = configure({"goals": [SLIDE.name]}), EpisodeState((SLIDE.name,))
    ending = Termination(config, BUILT_IN, KINEMATICS, start, first, 130)
    for _ in range(2 * most_lingering(SLIDE)):
        ending.observe(holding, False)
    assert not ending.over
    ending.observe(clear, False)
    assert ending.outcome == Outcome.SUCCESS


@pytest.mark.parametrize(("angle", "left"), [(0.3, True), (-0.3, True), (0.4, False), (-3, False)])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_kettle_must_be_left_square(angle, left, sign):
    goal, qpos = BUILT_IN["kettle_back_right"], SCENE.reset_pose.copy()
    goal.part.put(qpos, goal.place)
    qpos[SCENE.robot.arm.qpos] = goal.home
    qpos[goal.part.joint.qpos[3:]] = sign * np.array([np.cos(angle / 2), 0, 0, np.sin(angle / 2)])
    observation = SCENE.observe(qpos)
    assert goal.part.heading(observation) == pytest.approx(angle)
    assert goal.has_left(observation, KINEMATICS) == left


@pytest.mark.parametrize(
    ("offset", "share_clear", "left"),
    [(0.9, 1.5, True), (1.1, 1.5, False), (0.4, 0.5, True), (0.6, 0.5, False)],
)
def test_the_arm_must_be_at_home_and_the_more_so_near_the_handle(offset, share_clear, left):
    SLIDE.part.put(qpos := SCENE.reset_pose.copy(), SLIDE.place)
    qpos[SCENE.robot.arm.qpos] = SLIDE.home
    qpos[SCENE.robot.arm.qpos[-1]] += offset * AT_HOME
    there = SCENE.observe(qpos)
    gap = np.linalg.norm(KINEMATICS.poses(there[None], SLIDE.part).to_handle)
    assert dataclasses.replace(SLIDE, clear=gap / share_clear).has_left(there, KINEMATICS) == left
