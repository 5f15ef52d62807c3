"""Goals that depend on one another. Each step is posed as done, so no skill is needed."""

import numpy as np
import pytest

from meta_agent import Policy
from meta_agent.config.values import configure
from meta_agent.evaluation.commands import CommandTest
from meta_agent.training.state import TrainingState
from wrappers.goals.conditions import Conditions

OPENING = ["draw_bolt", "open_lid"]
SHUTTING = ["close_lid", "shoot_bolt"]


def untrained(goal_set, goals=None, **options):
    config = configure({"goals": goals or list(goal_set), "hidden": [8], "let_go": False})
    return Policy(TrainingState.fresh(config, goal_set).policy_weights(), **options)


def played(policy, *arguments, **options):
    """The goals that it begins."""
    last_observation(policy, *arguments, **options)
    return [turn.goal for turn in policy.history if turn.event in ("asked", "added")]


def last_observation(policy, commands, order="given", start=(), ajar=0.0):
    """Each goal is done as soon as it is begun. No part may be in its way."""
    goal_set, scene = policy.goal_set, policy.scene
    qpos, conditions = scene.reset_pose.copy(), Conditions(goal_set)
    for goal in map(goal_set.find, start):
        goal.part.put(qpos, goal.place)
    scene.parts["lid"].put(qpos, (qpos[goal_set["open_lid"].qpos[0]] + ajar,))
    policy.reset(commands, order=order)
    for _ in range(500):
        policy.act(seen := scene.observe(qpos))
        if policy.done:
            return seen
        goal = goal_set[policy.active_goal]
        assert goal.reached(seen) or not conditions.in_the_way(goal.name, goal_set.reached(seen))
        goal.part.put(qpos, goal.place)
    pytest.fail(f"it never finishes: {policy.history}")


def dropped(policy):
    return [turn[1:] for turn in policy.history if turn.event in ("given up", "not put back")]


def test_steps_are_added_three_deep_and_put_back_and_each_has_its_reason(with_conditions):
    played(policy := untrained(with_conditions()), ["dial_up"])
    assert [turn[1:] for turn in policy.history] == [
        ("draw_bolt", "added", "open_lid needs it"),
        ("open_lid", "added", "dial_up needs it"),
        ("dial_up", "asked", ""),
        ("close_lid", "added", "it puts lid back"),
        ("shoot_bolt", "added", "it puts bolt back"),
    ]


def test_commands_in_turn_each_end_with_everything_put_back(with_conditions):
    steps = played(untrained(with_conditions()), ["dial_up", "dial_down"])
    assert steps == [*OPENING, "dial_up", *SHUTTING, *OPENING, "dial_down", *SHUTTING]


def test_only_what_is_in_the_way_is_moved(with_conditions):
    steps = played(untrained(with_conditions()), ["dial_up"], start=["draw_bolt"])
    assert steps == ["open_lid", "dial_up", "close_lid"]


def test_a_step_that_two_goals_need_is_taken_once_in_the_best_order(with_conditions):
    policy = untrained(with_conditions({"open_lid": ["shoot_bolt"], "dial_up": ["shoot_bolt"]}))
    first, *between, last = played(policy, ["open_lid", "dial_up"], "best")
    assert (first, sorted(between), last) == ("draw_bolt", ["dial_up", "open_lid"], "shoot_bolt")
    assert played(policy, ["open_lid", "dial_up"]).count("draw_bolt") == 2


@pytest.mark.parametrize("order", ["given", "best"])
def test_with_no_added_steps_it_does_not_push_at_a_locked_lid(with_conditions, order):
    policy = untrained(with_conditions(), added_steps=False)
    assert played(policy, ["dial_up"], order, ["draw_bolt"]) == []
    reason = "it needs open_lid, which the policy can't add"
    assert dropped(policy) == [("dial_up", "given up", reason)]


def test_a_missing_controller_is_named_at_any_depth(with_conditions):
    chain = with_conditions({"dial_up": ["close_lid"], "open_lid": ["shoot_bolt"]})
    policy = untrained(chain, ["dial_up", "open_lid", "close_lid"])
    assert played(policy, ["dial_up"]) == []
    assert "it needs open_lid, which needs draw_bolt, which the policy" in policy.history[0].reason


@pytest.mark.parametrize("done", range(3))
def test_of_two_goals_that_cannot_hold_together_the_later_is_given_up(with_conditions, done):
    policy = untrained(with_conditions())
    assert played(policy, ["open_lid", "shoot_bolt"], "best", OPENING[:done]) == OPENING[done:]
    reason = "no plan makes it hold together with open_lid"
    assert dropped(policy) == [("shoot_bolt", "given up", reason)]
    assert Conditions(policy.goal_set).excluded_by("open_lid") == ["shoot_bolt"]


def test_a_part_that_cannot_go_back_is_left_and_the_history_says_so(with_conditions):
    assert played(policy := untrained(with_conditions()), ["open_lid"]) == OPENING
    assert [turn[:2] for turn in dropped(policy)] == [("shoot_bolt", "not put back")]


def test_goals_that_wait_for_each_other_are_given_up_at_once(with_conditions):
    policy = untrained(with_conditions({"open_lid": ["shoot_bolt"], "draw_bolt": ["close_lid"]}))
    assert played(policy, ["open_lid", "dial_up"]) == ["dial_up"]
    reason = "it needs draw_bolt, which needs open_lid first"
    assert dropped(policy) == [("open_lid", "given up", reason)]


def test_a_goal_s_enablers_are_found_to_any_depth_with_those_that_put_back(with_conditions):
    conditions = Conditions(with_conditions())
    assert set(conditions.with_enablers(["dial_up"])) == {"dial_up", *OPENING, *SHUTTING}
    assert conditions.describe("open_lid") == ["open_lid needs draw_bolt"]


@pytest.mark.parametrize("kind", ["commands", "random", "arrange"])
def test_the_policy_leaves_every_part_where_a_test_expects_it(with_conditions, kind):
    policy, events = untrained(goal_set := with_conditions()), set()
    test, conditions = CommandTest(goal_set, kind, spare=goal_set), Conditions(goal_set)
    for seed in range(80):
        expected, commands = test.draw([*goal_set.values()], np.random.default_rng(seed))
        names, order = conditions.holding_in(expected), "best" if kind == "arrange" else "given"
        end = last_observation(policy, commands, order, names)
        for stage in [commands] if kind == "arrange" else zip(commands):
            expected = conditions.outcome(stage, expected, goal_set)
        assert goal_set.reached(end) == conditions.holding_in(expected), policy.history
        events |= {turn.event for turn in policy.history}
    assert "added" in events and "given up" not in events


@pytest.mark.parametrize("kind", ["given", "random", "best"])
@pytest.mark.parametrize("names", [["open_lid"], ["dial_up"], ["open_lid", "dial_up"]])
def test_a_part_that_the_policy_could_not_move_does_not_start_in_its_way(
    with_conditions, kind, names
):
    goal_set = with_conditions()
    test, rng = CommandTest(goal_set, kind, spare=names), np.random.default_rng(0)
    for _ in range(5):
        assert test.draw([goal_set[name] for name in names], rng)[0]["bolt"].name == "draw_bolt"


def test_a_lid_that_starts_ajar_counts_as_in_the_way(with_conditions):
    steps = played(policy := untrained(with_conditions()), ["dial_up"], ajar=0.01)
    assert steps == [*OPENING, "dial_up", *SHUTTING] and not dropped(policy)


@pytest.mark.parametrize(("slips_during", "repairs"), [("close_lid", 1), ("draw_bolt", 0)])
def test_a_command_must_be_within_its_tolerance_until_all_is_put_back(
    with_conditions, slips_during, repairs
):
    policy = untrained(with_conditions())
    goals, qpos, slipped = policy.goal_set, policy.scene.reset_pose.copy(), False
    policy.reset(["dial_up", "draw_bolt"])
    for _ in range(30):
        policy.act(policy.scene.observe(qpos))
        if policy.active_goal == slips_during and qpos[goals["dial_up"].qpos] and not slipped:
            qpos[goals["dial_up"].qpos], slipped = 0.85, True
        elif goal := goals.get(policy.active_goal):
            goal.part.put(qpos, goal.place)
    assert policy.done and slipped
    assert [turn.goal for turn in policy.history].count("dial_up") == 1 + repairs
