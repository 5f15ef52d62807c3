import numpy as np
import pytest
from gymnasium_robotics.envs.franka_kitchen import kitchen_env

from wrappers.goals import GOALS, Goal, GoalError, GoalSet


def test_the_table_is_the_stock_kitchens():
    assert list(GOALS) == list(kitchen_env.OBS_ELEMENT_GOALS)
    for name, goal in GOALS.items():
        assert goal.tolerance == kitchen_env.BONUS_THRESH
        assert list(goal.target) == kitchen_env.OBS_ELEMENT_GOALS[name].tolist()
        assert np.arange(30)[goal.joints].tolist() == kitchen_env.OBS_ELEMENT_INDICES[name].tolist()


@pytest.mark.parametrize("name", GOALS)
def test_a_goal_is_reached_within_the_threshold_only(name):
    goal, observation = GOALS[name], np.zeros(59)
    for offset, expected in ((0.29, {name}), (0.31, set())):
        observation[goal.observed] = goal.target
        observation[goal.observed.start] += offset
        assert GOALS.reached(observation) == expected
        assert goal.reached(observation) == bool(expected)


def test_goals_may_be_typed_loosely():
    typed = ["Top_Burner", " light-switch", "SLIDE  cabinet"]
    assert GOALS.names(typed) == ("top burner", "light switch", "slide cabinet")
    assert GOALS.names("All") == tuple(GOALS)


@pytest.mark.parametrize(
    ("typed", "cause"), [(["oven"], "oven.*microwave"), ([], "no goal"), (["kettle"] * 2, "twice")]
)
def test_wrong_goals_are_explained(typed, cause):
    with pytest.raises(GoalError, match=cause):
        GOALS.names(typed)


KNOB = {"name": "knob", "joint_names": ["knob_Joint_1"], "target": [-0.9], "handle": "knob1_site"}
KNOB |= {"tolerance": 0.1, "settled": 0.05}


def test_each_goal_has_its_own_tolerance_and_a_set_is_a_value():
    goals, observation = GOALS.including([Goal(**KNOB), "kettle"]), np.zeros(59)
    for angle, expected in ((-0.81, {"knob"}), (-0.79, set())):
        observation[goals["knob"].observed] = angle
        assert goals.reached(observation) == expected
    assert list(goals) == [*GOALS, "knob"] and len(GOALS) == 7
    assert GoalSet.from_table(goals.to_table()) == goals
    assert goals.names("all") == tuple(GOALS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "a/b"}, "needs a name"),
        ({"name": "All"}, "needs a name"),
        ({"name": "Top_Burner"}, "already called"),
        ({"joint_names": ["oven"]}, "some of the joints knob_Joint_1"),
        ({"joint_names": ["robot:panda0_joint1"]}, "some of the joints"),
        ({"joint_names": ["knob_Joint_1", "microwave"]}, "follow one another"),
        ({"target": [1, 2]}, "target of 1 finite"),
        ({"handle": "lid"}, "as its handle"),
        ({"settled": 0.2}, "within its tolerance"),
        ({"target": [0]}, "already reached"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(change, cause):
    with pytest.raises(GoalError, match=cause):
        GOALS.including(Goal(**KNOB | change))


def test_the_kettle_is_settled_only_once_it_has_stopped():
    kettle, observation = GOALS["kettle"], np.zeros(59)
    observation[kettle.observed] = kettle.target
    for speed, expected in ((0.11, True), (0.13, False)):
        observation[54] = speed  # its velocity towards the back wall
        assert (kettle.reached(observation), kettle.is_settled(observation)) == (True, expected)
