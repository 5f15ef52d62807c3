import itertools
import subprocess
import sys

import numpy as np
import pytest

from meta_agent import evaluate, load_policy
from meta_agent.control.planner import HandoverCosts, Planner
from meta_agent.control.recovery import FIRST_PATIENCE
from wrappers import GOALS
from wrappers.features import CENTRE


def scene(*done):
    observation = CENTRE.copy()
    for goal in done:
        observation[GOALS[goal].observed] = GOALS[goal].target
    return observation


def test_it_hands_over_with_the_last_action_and_then_its_own():
    policy = load_policy()
    policy.reset(["microwave", "kettle"])
    last = policy.act(scene())
    assert np.array_equal(policy.act(scene("microwave")), last)
    assert policy.active_goal == "kettle"
    assert not np.array_equal(policy.act(scene("microwave")), last)
    assert not policy.act(scene("microwave", "kettle")).any()
    assert policy.active_goal is None


@pytest.mark.parametrize(("recovery", "active"), [(True, "microwave"), (False, "kettle")])
def test_a_goal_that_comes_undone_is_repaired_first(recovery, active):
    policy = load_policy(recovery=recovery)
    policy.reset(["microwave", "kettle"])
    for observation in (scene(), scene("microwave"), scene("microwave"), scene()):
        policy.act(observation)
    assert policy.active_goal == active


@pytest.mark.parametrize("recovery", [True, False])
def test_a_stuck_controller_is_relieved_for_a_few_steps(recovery):
    policy = load_policy(recovery=recovery)
    policy.reset(["microwave", "kettle"])
    actions = [tuple(policy.act(scene())) for _ in range(FIRST_PATIENCE + 20)]
    assert len(list(itertools.groupby(actions))) == (3 if recovery else 1)
    assert actions[0] == actions[-1]


def test_the_order_follows_measured_costs_including_what_stands_open():
    goals, costs = ["hinge cabinet", "kettle", "slide cabinet"], HandoverCosts(GOALS)
    for order in list(itertools.permutations(goals)) * 20:
        for place, goal in enumerate(order):
            previous = order[place - 1] if place else None
            blocked = goal == "slide cabinet" and "hinge cabinet" in order[:place]
            near = (previous, goal) in ((None, "hinge cabinet"), ("hinge cabinet", "kettle"))
            costs.record(goal, previous, order[:place], 30 + 60 * blocked - 10 * near)
    assert Planner(costs).quickest_order(goals) == ["slide cabinet", "hinge cabinet", "kettle"]


@pytest.mark.parametrize("order", ["random", "best"])
def test_the_pretrained_policy_does_all_seven(order):
    assert evaluate(load_policy(), "all", order=order, episodes=10).held >= 0.9


def test_loading_and_testing_import_neither_torch_nor_the_teacher():
    code = (
        "import sys; from meta_agent.cli import main; "
        "assert main(['test', '--goals', 'kettle', '--episodes', '1']) == 0; "
        "assert not {'torch', 'meta_agent.teacher'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_wrong_observation_is_refused():
    policy = load_policy()
    policy.reset(["kettle"])
    with pytest.raises(ValueError, match="59"):
        policy.act(np.zeros(61))
