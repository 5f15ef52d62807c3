"""Whose turn it is among commands. The observations are posed, so no skill is needed."""

from types import SimpleNamespace

import pytest

from brigade_errors import BrigadeError
from meta_agent.config.values import configure
from meta_agent.control.policy import Policy
from meta_agent.control.recovery import HOPELESS
from meta_agent.training.state import TrainingState
from wrappers.kitchen import built_in_goals, kitchen_scene

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()
GOALS = "open_microwave", "close_microwave", "light_on", "light_off"


@pytest.fixture(scope="module")
def untrained():
    config = configure({"goals": GOALS, "hidden": [8]})
    return TrainingState.fresh(config, BUILT_IN).policy_weights()


@pytest.fixture
def policy(untrained):
    return Policy(untrained)


def show(policy, door=0.0, light=0.0, door_speed=0.0):
    """The active goal once the policy has seen the kitchen like this."""
    qpos = SCENE.reset_pose.copy()
    qpos[SCENE.robot.arm.qpos] = SCENE.home
    SCENE.parts["microwave"].put(qpos, (door,))
    SCENE.parts["light_switch"].put(qpos, (light,))
    observation = SCENE.observe(qpos)
    observation[SCENE.parts["microwave"].observed_velocity] = door_speed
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


class ShutsTheDoorForTheLight:
    def plan(self, goals, holding, previous):
        if "light_on" not in goals or "light_on" in holding:
            return []
        if "open_microwave" in holding:
            return ["close_microwave", "light_on"]
        return ["light_on"]


@pytest.mark.parametrize("order", ["given", "best"])
def test_a_part_that_an_added_step_moved_is_put_back(policy, order):
    policy.planner = ShutsTheDoorForTheLight()
    policy.reset(["light_on"], order=order)
    moments = [(-0.75, 0), (-0.4, 0), (0, 0), (0, -0.69), (-0.4, -0.69), (-0.75, -0.69)]
    assert [show(policy, *moment) for moment in moments][-1] is None
    assert policy.history == [
        (0, "close_microwave", "added", "the planner expects it to help"),
        (2, "light_on", "asked", ""),
        (3, "open_microwave", "added", "it puts microwave back"),
    ]


def test_an_added_step_does_not_count_as_a_later_command(policy):
    policy.planner = ShutsTheDoorForTheLight()
    policy.reset(["light_on", "close_microwave"])
    moments = [(-0.75, 0), (0, 0), (0, -0.69), (-0.75, -0.69), (0, -0.69)]
    assert [show(policy, *moment) for moment in moments] == [
        *["close_microwave", "light_on", "open_microwave"],
        *["close_microwave", None],
    ]


@pytest.mark.parametrize(
    ("plan", "cause"), [(None, "the planner's plan"), (["kettle"], "not trained for kettle")]
)
def test_a_bad_plan_is_refused(policy, plan, cause):
    policy.planner = SimpleNamespace(plan=lambda *_: plan)
    policy.reset(["light_on"])
    with pytest.raises(BrigadeError, match=cause):
        show(policy)


def test_a_command_that_is_never_done_is_given_up_and_the_next_begun(policy):
    policy.reset(["open_microwave", "light_on"])
    assert {show(policy, -0.3) for _ in range(HOPELESS)} == {"open_microwave"}
    assert [show(policy, -0.3), show(policy, -0.3, -0.69)] == ["light_on", None]
    assert policy.history[1:] == [
        (HOPELESS, "open_microwave", "given up", "it came no closer in 400 steps"),
        (HOPELESS, "light_on", "asked", ""),
    ]


def test_a_slow_command_is_not_given_up(policy):
    policy.reset(["open_microwave"])
    assert {show(policy, -step / 1000) for step in range(600)} == {"open_microwave"}


def test_a_repair_has_its_own_patience_and_then_the_command_goes_on(policy):
    policy.reset(["light_on"])
    assert {show(policy) for _ in range(HOPELESS - 2)} == {"light_on"}
    assert {show(policy, -0.3) for _ in range(HOPELESS + 1)} == {"close_microwave"}
    assert show(policy, -0.3) == "light_on"
    assert [turn.event for turn in policy.history] == ["asked", "repaired", "given up", "asked"]


def test_a_goal_that_slipped_out_is_the_one_given_up(policy):
    policy.planner = SimpleNamespace(plan=lambda goals, *_: goals)
    policy.reset(["open_microwave", "light_on"], order="best")
    assert show(policy) == show(policy, -0.75, door_speed=1) == "open_microwave"
    assert [show(policy, -0.3) for _ in range(HOPELESS + 2)][-1] == "light_on"
    assert [turn.goal for turn in policy.history if turn.event == "given up"] == ["open_microwave"]


def test_a_command_is_tried_without_an_added_step_that_fails(policy):
    policy.planner = ShutsTheDoorForTheLight()
    policy.reset(["light_on"])
    assert [show(policy, -0.75) for _ in range(HOPELESS + 2)][-1] == "light_on"
    assert show(policy, -0.3) == "open_microwave"  # the door is still to be kept as it was


def test_without_recovery_nothing_is_given_up(policy):
    policy.recovers = False
    policy.reset(["light_on"])
    assert {show(policy) for _ in range(HOPELESS + 2)} == {"light_on"}


@pytest.mark.parametrize("plan", [[], ["close_microwave", "light_on"]])
def test_a_plan_may_leave_out_what_is_due_or_begin_with_what_holds(policy, plan):
    policy.planner = SimpleNamespace(plan=lambda *_: plan)
    policy.reset(["light_on"])
    assert [show(policy), show(policy, light=-0.69)] == ["light_on", None]


def test_added_commands_wait_their_turn_and_wake_an_idle_policy(policy):
    policy.add(["open_microwave"])  # no reset is needed
    show(policy)
    policy.add(["light_on", "close_microwave"])
    assert policy.waiting == ["open_microwave", "light_on", "close_microwave"]
    moments = [(-0.4, 0), (-0.75, 0), (-0.75, -0.69), (0, -0.69)]
    assert [show(policy, *one) for one in moments] == [
        *["open_microwave", "light_on", "close_microwave", None]
    ]
    policy.add(["light_off"])
    assert not policy.done and show(policy, 0, -0.69) == "light_off"
    assert policy.history[-1] == (5, "light_off", "asked", "")


def test_a_command_that_is_added_to_an_arrangement_comes_after_all_of_it(policy):
    policy.reset(["open_microwave", "light_on"], order="best")
    policy.add(["close_microwave"])
    moments = [(0, 0), (-0.75, 0), (-0.75, -0.69), (0, -0.69)]
    assert [show(policy, *one) for one in moments][1:] == ["light_on", "close_microwave", None]


def test_a_bad_command_leaves_the_queue_as_it_was(policy):
    policy.reset(["light_on"])
    with pytest.raises(BrigadeError, match="not trained for kettle"):
        policy.add(["open_microwave", "kettle"])
    assert policy.waiting == ["light_on"]


def test_cancel_leaves_a_door_half_open_and_still_keeps_the_rest(policy):
    policy.reset(["open_microwave", "light_on"])
    show(policy)
    policy.cancel()
    assert policy.done and not policy.waiting and show(policy, -0.4) is None
    assert [turn[1:3] for turn in policy.history[1:]] == [
        *[("open_microwave", "cancelled"), ("light_on", "cancelled")]
    ]
    assert show(policy, -0.4, -0.69) == "light_off"
    policy.cancel()  # a repair can be cancelled too
    assert show(policy, -0.4, -0.69) is None


def test_no_action_is_carried_over_a_rest(policy):
    policy.reset(["open_microwave"])
    show(policy)
    last = policy.action
    policy.cancel()
    show(policy)
    policy.add(["light_on"])
    show(policy)
    assert (policy.action != last).any()


def test_further_commands_do_not_put_off_giving_up(policy):
    policy.reset(["open_microwave"])
    for _ in range(HOPELESS):
        show(policy, -0.3)
        policy.add(["light_on"])
    assert show(policy, -0.3) == "light_on"


def test_a_step_that_has_failed_is_tried_again_after_a_rest(policy):
    policy.planner = ShutsTheDoorForTheLight()
    policy.reset(["light_on"])
    assert [show(policy, -0.75) for _ in range(HOPELESS + 2)][-1] == "light_on"
    policy.cancel()
    policy.add(["light_on"])
    assert show(policy, -0.75) == "close_microwave"
