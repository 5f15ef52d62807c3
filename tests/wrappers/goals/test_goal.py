import dataclasses
import json

import numpy as np
import pytest
from gymnasium_robotics.envs.franka_kitchen import kitchen_env

from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.kitchen import built_in_goals
from wrappers.scene import Kinematics


def test_the_table_is_the_stock_kitchens():
    assert list(GOALS) == list(kitchen_env.OBS_ELEMENT_GOALS)
    for name, goal in GOALS.items():
        assert goal.tolerance == kitchen_env.BONUS_THRESH
        assert list(goal.target) == kitchen_env.OBS_ELEMENT_GOALS[name].tolist()
        assert goal.qpos.tolist() == kitchen_env.OBS_ELEMENT_INDICES[name].tolist()


@pytest.mark.parametrize("name", GOALS)
def test_a_goal_is_reached_within_the_threshold_only(name):
    goal, observation = GOALS[name], np.zeros(59)
    for offset, expected in ((0.29, {name}), (0.31, set())):
        observation[goal.observed] = goal.target
        observation[goal.observed[0]] += offset
        assert GOALS.reached(observation) == expected
        assert goal.reached(observation) == bool(expected)


def test_goals_may_be_typed_loosely():
    typed = ["Top_Burner", " light-switch", "SLIDE  cabinet"]
    assert GOALS.names(typed) == ("top burner", "light switch", "slide cabinet")
    assert GOALS.names("All") == tuple(GOALS)


@pytest.mark.parametrize(("typed", "cause"), [(["oven"], "oven.*microwave"), ([], "no goal")])
def test_wrong_goals_are_explained(typed, cause):
    with pytest.raises(GoalError, match=cause):
        GOALS.names(typed)


def test_only_the_stock_test_refuses_a_goal_that_is_given_twice():
    assert GOALS.names(["kettle"] * 2) == ("kettle",)
    assert GOALS.names(["kettle"] * 2, repeats=True) == ("kettle",) * 2
    with pytest.raises(GoalError, match="twice"):
        evaluate(load_policy(), ["kettle"] * 2)


def knob(name="knob", **changes):
    row = {"part": "knob_Joint_1", "joints": ["knob_Joint_1"], "target": [-0.9], "starts": [[0.0]]}
    return Goal.from_row(name, row | {"tolerance": 0.1, "settled": 0.05} | changes, GOALS.scene)


def test_each_goal_has_its_own_tolerance_and_a_set_is_a_value():
    goals, observation = GOALS.including([knob(), "kettle"]), np.zeros(59)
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
        ({"joints": ["oven"]}, "moves oven, which the kitchen lacks"),
        ({"part": "lid"}, "moves lid, which the kitchen lacks"),
        ({"part": "robot:panda0_joint1"}, "moves robot:panda0_joint1"),
        ({"joints": ["robot:panda0_joint1"]}, "must measure its own part"),
        ({"target": [1, 2]}, "target of 1 finite"),
        ({"tolerance": 0}, "tolerance above 0"),
        ({"settled": 0}, "settled distance above 0"),
        ({"target": [0]}, "already reached"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(change, cause):
    with pytest.raises(GoalError, match=cause):
        GOALS.including(knob(**change))


def test_the_kettle_is_settled_only_once_it_has_stopped():
    kettle, observation = GOALS["kettle"], np.zeros(59)
    observation[kettle.observed] = kettle.target
    for speed, expected in ((0.11, True), (0.13, False)):
        observation[54] = speed  # its velocity towards the back wall
        assert (kettle.reached(observation), kettle.is_settled(observation)) == (True, expected)


def test_a_goal_may_measure_joints_that_are_apart_in_the_model():
    goal = knob(joints=["microwave", "knob_Joint_1"], target=[-0.5, -0.9])
    observation = np.zeros(59)
    observation[18] = -0.9
    assert goal.place == (-0.9,) and not goal.reached(observation)
    observation[31] = -0.5
    assert goal.reached(observation)


def test_a_goal_is_never_settled_outside_its_tolerance():
    goal, observation = knob(settled=0.2), np.zeros(59)
    for angle, expected in ((-0.81, True), (-0.79, False)):
        observation[goal.observed] = angle
        assert goal.is_settled(observation) == expected


@pytest.mark.parametrize("name", ["microwave", "open_microwave"])
def test_any_goal_can_ask_that_the_gripper_leaves_its_handle(name):
    scene, goal = GOALS.scene, dataclasses.replace(built_in_goals()[name], home=())
    goal.part.put(qpos := scene.reset_pose.copy(), goal.place)
    there, kinematics = scene.observe(qpos), Kinematics(scene)
    gap = np.linalg.norm(kinematics.poses(there[None], goal.part).to_handle)
    assert dataclasses.replace(goal, clear=0.99 * gap).has_left(there, kinematics)
    held = dataclasses.replace(goal, clear=1.01 * gap)
    assert held.is_settled(there) and not held.has_left(there, kinematics)
    assert held.letting_go(False).has_left(there, kinematics)
    assert not held.letting_go(False).has_left(scene.reset_state.observation, kinematics)


def test_a_row_keeps_every_number_of_a_goal():
    goals = built_in_goals()
    stored = GoalSet.from_table(json.loads(json.dumps(goals.to_table(), allow_nan=False)))
    assert list(map(repr, stored.values())) == list(map(repr, goals.values()))
