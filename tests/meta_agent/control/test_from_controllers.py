import numpy as np
import pytest

from brigade_errors import BrigadeError
from meta_agent.control.policy import Policy, load_policy
from meta_agent.evaluation.protocol import evaluate
from wrappers.kitchen import kitchen_scene

SCENE = kitchen_scene()


def observed(policy, order):
    """Every observation of a disturbed test, which depends on every action."""
    seen = []
    evaluate(
        policy,
        "all",
        order=order,
        episodes=2,
        disturb=True,
        observer=lambda *now: seen.append(now[1]),
    )
    return seen


@pytest.mark.parametrize("order", ["given", "best"])
def test_our_own_controllers_act_exactly_as_the_loaded_policy(order):
    again = Policy.from_controllers(load_policy().controllers)
    np.testing.assert_array_equal(observed(again, order), observed(load_policy(), order))


def test_another_policys_controllers_follow_the_layout():
    whole, seen = load_policy("pretrained-full"), ([], [])
    mixed = Policy.from_controllers(
        load_policy("pretrained-full").controllers, run="pretrained-full"
    )
    for policy, own in zip((whole, mixed), seen, strict=True):
        options = {"episodes": 1, "vary": 2, "max_steps": 10}
        evaluate(policy, ["light_on"], observer=lambda *now, own=own: own.append(now[1]), **options)
    np.testing.assert_array_equal(*seen)


def test_a_run_supplies_the_other_goals_and_the_figures_claim_no_weights():
    mixed = Policy.from_controllers(
        {"Microwave": lambda _: [0] * 9}, run="pretrained", recovery=False
    )
    result = evaluate(mixed, ["kettle", "microwave"], episodes=1, max_steps=60)
    assert result.trials[0].satisfied == {"kettle"} and result.weights is None


def test_a_stuck_controller_gets_a_detour_from_another():
    policy = Policy.from_controllers(
        {"kettle": lambda _: np.zeros(9), "microwave": lambda _: np.ones(9)}
    )
    policy.reset(["kettle"])
    assert [policy.act(SCENE.observe(SCENE.reset_pose))[0] for _ in range(60)].count(1) == 8


def test_a_declared_goal(here):
    (here / "mine.toml").write_text('[goals.ajar]\njoint = "microwave"\nto = -0.4')
    policy = Policy.from_controllers({"ajar": lambda _: np.zeros(9)}, goal_file="mine.toml")
    assert evaluate(policy, ["ajar"], episodes=1, max_steps=2).goals == ("ajar",)
    with pytest.raises(BrigadeError, match="no controller for kettle"):
        policy.reset(["kettle"])


@pytest.mark.parametrize(
    ("controllers", "cause"),
    [
        ({"fridge": np.sin}, "unknown goal 'fridge'"),
        ({}, "no controller"),
        ([np.sin], "must be a dictionary"),
        ({"kettle": "model.zip"}, "for kettle must be a function"),
        ({"kettle": np.sin, "Kettle": np.cos}, "two controllers"),
        ({"kettle": lambda _: np.zeros((1, 9))}, r"for kettle .* not of shape \(1, 9\)"),
        ({"kettle": lambda _: np.full(9, np.nan)}, "for kettle .* finite .*nan"),
        ({"kettle": lambda _: (np.zeros(9), None)}, "for kettle .* a tuple"),
    ],
)
def test_wrong_controllers_are_named(controllers, cause):
    with pytest.raises(BrigadeError, match=cause):
        evaluate(Policy.from_controllers(controllers), ["kettle"], episodes=1)
