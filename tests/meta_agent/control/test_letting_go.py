"""When a controller that lets go hands over. The observations are posed."""

import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.control.chain import LEAVING, Chain
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.grasps import shipped_grasps
from meta_agent.teacher.trials import Situation, try_grasp
from wrappers.arrangements import AT_REST
from wrappers.goal_files import FULL
from wrappers.leaving import has_left, heading
from wrappers.scene import SCENE
from wrappers.stock import GRAVITY

SLIDE = FULL["open_slide"]


@pytest.fixture(scope="module")
def moments():
    """The first observation of a demonstration, the first with the slide settled, and the last."""
    seen, grasp = [], shipped_grasps()[SLIDE.name][0].finding.grasp
    assert try_grasp(Situation(SLIDE, (AT_REST,), GRAVITY, True), grasp, 0, seen.append).success
    return seen[0], next(filter(SLIDE.is_settled, seen)), seen[-1]


def test_the_hand_over_waits_for_the_gripper_but_not_for_ever(moments):
    first, holding, clear = moments
    assert Chain([SLIDE.name]).is_finished(FULL, holding)
    assert Chain([SLIDE.name]).is_finished(FULL, clear, {SLIDE.name})
    chain = Chain([SLIDE.name])
    answers = [
        chain.is_finished(FULL, seen, {SLIDE.name}) for seen in [holding] * LEAVING + [first]
    ]
    assert answers == [False] * (LEAVING - 1) + [True, False]


def test_practice_never_pays_for_holding_on(moments):
    first, holding, clear = moments
    config = configure({"goals": [SLIDE.name], "let_go": True})
    ending = Termination(config, FULL, EpisodeState(Chain([SLIDE.name])), first, 130)
    for _ in range(2 * LEAVING):
        ending.observe(holding, False)
    assert not ending.over
    ending.observe(clear, False)
    assert ending.outcome == Outcome.SUCCESS


@pytest.mark.parametrize(("angle", "left"), [(0.3, True), (-0.3, True), (0.4, False), (-3, False)])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_kettle_must_be_left_square(angle, left, sign):
    goal, qpos = FULL["kettle_back_right"], SCENE.reset_pose.copy()
    goal.part.put(qpos, goal.place)
    qpos[goal.joints.stop + 1 :][:4] = sign * np.array([np.cos(angle / 2), 0, 0, np.sin(angle / 2)])
    observation = SCENE.observe(qpos)
    assert heading(goal, observation) == pytest.approx(angle)
    assert has_left(goal, observation) == left
