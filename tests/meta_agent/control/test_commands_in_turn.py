"""Whose turn it is among precise goals. The observations are posed, so no skill is needed."""

import pytest

from meta_agent.config.values import configure
from meta_agent.control.policy import Policy
from meta_agent.training.state import TrainingState
from wrappers.goal_files import BUILT_IN
from wrappers.parts import PARTS
from wrappers.scene import SCENE

GOALS = "open_microwave", "close_microwave", "light_on", "light_off"


@pytest.fixture
def policy():
    config = configure({"goals": GOALS, "hidden": [8]})
    return Policy(TrainingState.fresh(config, BUILT_IN).policy_weights())


def show(policy, door=0.0, light=0.0, door_speed=0.0):
    """The active goal once the policy has seen the kitchen like this."""
    qpos = SCENE.reset_pose.copy()
    PARTS["microwave"].put(qpos, (door,))
    PARTS["light_switch"].put(qpos, (light,))
    observation = SCENE.observe(qpos)
    observation[BUILT_IN["open_microwave"].drifting] = door_speed
    policy.action = policy.act(observation)
    return policy.active_goal


def test_goals_repeat_and_a_later_one_replaces_an_earlier(policy):
    policy.reset(["open_microwave", "close_microwave", "open_microwave"])
    seen = [show(policy, door) for door in (0, -0.4, -0.75, -0.4, 0, -0.4, -0.75)]
    assert seen == [
        *["open_microwave"] * 2,
        *["close_microwave"] * 2,
        *["open_microwave"] * 2,
        None,
    ]


def test_a_swinging_door_is_not_handed_over_and_the_last_action_is_carried(policy):
    policy.reset(["open_microwave", "light_on"])
    show(policy)
    assert {show(policy, -0.75, door_speed=0.4) for _ in range(10)} == {"open_microwave"}
    last = policy.action
    assert show(policy, -0.75) == "light_on" and (policy.action == last).all()


def test_a_later_command_does_not_count_before_its_turn(policy):
    policy.reset(["open_microwave", "light_on", "close_microwave"])
    show(policy)
    assert [show(policy, -0.75), show(policy, -0.75, -0.69)] == ["light_on", "close_microwave"]


def test_a_part_that_nobody_named_is_put_back_as_it_was_found(policy):
    policy.reset(["light_on"])
    assert show(policy, -0.75) == show(policy, -0.65) == "light_on"
    assert show(policy, -0.5) == "open_microwave"
    assert show(policy, -0.75) == "light_on"


def test_the_best_order_skips_what_holds_and_keeps_the_last_goal_on_a_part(policy):
    policy.reset(["close_microwave", "light_off", "open_microwave"], order="best")
    assert [show(policy), show(policy, -0.75)] == ["open_microwave", None]
