import numpy as np
import pytest
from gymnasium_robotics.envs.franka_kitchen import kitchen_env

from wrappers.goals import GOALS, GoalError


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
