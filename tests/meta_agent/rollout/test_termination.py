import dataclasses
import math

import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.control.handover import most_lingering
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from wrappers import GOALS
from wrappers.kitchen import kitchen_scene
from wrappers.scene import Kinematics

SCENE = kitchen_scene()
KINEMATICS = Kinematics(SCENE)
RESET = (-0.269, 0.35, 0.0)
KETTLE = dataclasses.replace(GOALS["kettle"], course=0.15, overrun=0.06)
LENIENT = [{"course": math.inf}, {"tidy": False}]


def kettle_at(x, y, turn=0.0):
    """An observation of the kettle at rest. `turn` is its quaternion's last number."""
    seen = SCENE.observe(SCENE.reset_pose)
    seen[GOALS["kettle"].observed] = x, y, 1.62, (1 - turn**2) ** 0.5, 0.0, 0.0, turn
    return seen


def push(first, *places, course=KETTLE.course, tidy=True):
    """The outcome of an attempt in which the kettle goes through these places."""
    config, start = configure({"goals": ["kettle"], "tidy": tidy}), EpisodeState(("kettle",))
    goal_set = GOALS.replacing([dataclasses.replace(KETTLE, course=course)])
    ending = Termination(config, goal_set, KINEMATICS, start, kettle_at(*first), 80)
    for place in places:
        ending.observe(kettle_at(*place), False)
    return ending.outcome


@pytest.mark.parametrize(("x", "outcome"), [(0.1, Outcome.TIMEOUT), (0.2, Outcome.FAILURE)])
def test_a_kettle_that_is_pushed_past_its_target_is_a_failure(x, outcome):
    assert push(RESET, (0.0, 0.52), (x, 0.75), course=math.inf) == outcome


@pytest.mark.parametrize("place", [(-0.07, 0.6), (-0.42, 0.62), (-0.24, 0.6, 0.12)])
def test_a_kettle_that_is_shoved_aside_or_turned_fails_even_within_its_tolerance(place):
    assert push(RESET, (-0.24, 0.6)) == Outcome.SUCCESS
    assert push(RESET, place) == Outcome.FAILURE
    assert [push(RESET, place, **settings) for settings in LENIENT] == [Outcome.SUCCESS] * 2


@pytest.mark.parametrize(("x", "outcome"), [(-0.07, Outcome.SUCCESS), (-0.02, Outcome.FAILURE)])
def test_a_kettle_that_starts_off_course_may_stay_so_but_not_go_further(x, outcome):
    assert push((-0.08, 0.4), (x, 0.62)) == outcome


def test_a_kettle_at_the_edge_of_its_tolerance_is_not_yet_a_success():
    edge = [(-0.25, 0.47)] * 2 * most_lingering(KETTLE)
    assert KETTLE.is_done(kettle_at(*edge[0]))
    assert [push(RESET, *edge, **rules) for rules in ({}, *LENIENT)] == [Outcome.TIMEOUT] * 3
