import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.evaluation.results import interval
from wrappers.kitchen import kitchen_scene
from wrappers.kitchen.stock import borrowed_kitchen

JOINTS = {"microwave": 22, "slide cabinet": 19}
OPEN = {"microwave": -0.75, "slide cabinet": 0.37}


class Poltergeist:
    """Moves the doors itself, at set steps, so that an episode's outcome is known."""

    def __init__(self, events):
        self.events, self.orders = events, []
        with borrowed_kitchen(kitchen_scene()) as lent:  # the next loan is of the same one
            self.qpos = lent.kitchen.data.qpos

    def reset(self, goals, order="given"):
        self.steps = 0
        self.orders.append((goals, order))

    def act(self, observation):
        assert observation.shape == (59,)
        self.steps += 1
        if self.steps in self.events:
            goal, opened = self.events[self.steps]
            self.qpos[JOINTS[goal]] = OPEN[goal] * opened
        return np.zeros(9)


def run(events, **options):
    policy = Poltergeist(events)
    return evaluate(policy, JOINTS, **{"episodes": 1, "max_steps": 10} | options), policy


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ({2: ("microwave", 1), 5: ("slide cabinet", 1)}, (1, 1, 1, 5)),
        ({2: ("slide cabinet", 1), 4: ("microwave", 1)}, (1, 1, 0, 4)),
        ({2: ("microwave", 1), 3: ("microwave", 0), 5: ("slide cabinet", 1)}, (1, 0, 0, None)),
        ({2: ("microwave", 1), 11: ("slide cabinet", 1)}, (0, 0, 0, None)),
    ],
)
def test_finished_held_in_order_and_steps(events, expected):
    result, _ = run(events)
    assert (result.finished, result.held, result.in_order, result.steps) == expected


def test_figures_by_goal_and_by_hand_over():
    figures = run({2: ("microwave", 1), 5: ("slide cabinet", 1)})[0].figures()
    assert [figures["goals"][goal]["steps"] for goal in JOINTS] == [2, 3]
    assert figures["handovers"]["microwave"]["slide cabinet"]["success"] == 1
    assert figures["kitchen"] == "modified kitchen (10 steps)"
    stuck = run({})[0].figures()["handovers"]
    assert {start: list(row) for start, row in stuck.items()} == {"reset": ["microwave"]}


def test_orders_and_subsets_reach_the_policy():
    orders = run({}, order="random", episodes=6, subset=1)[1].orders
    assert {(*goals, order) for goals, order in orders} == {(goal, "given") for goal in JOINTS}
    result, policy = run({2: ("slide cabinet", 1), 4: ("microwave", 1)}, order="best", episodes=4)
    assert (policy.orders[0][1], result.in_order) == ("best", 1)


def test_wilson_intervals_match_published_values():
    assert interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert interval(0, 20) == pytest.approx((0.0, 0.1611), abs=1e-4)


def test_threads_get_what_one_thread_gets_even_from_one_policy():
    policy, goals = load_policy(), ["microwave", "kettle", "light switch"]

    def score(goal, shared):
        return evaluate(policy if shared else load_policy(), [goal], episodes=2, max_steps=60)

    alone = [score(goal, True) for goal in goals]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(score, goals * 2, [True] * 3 + [False] * 3)) == alone * 2
    assert all(result.held == 1 for result in alone)


def test_numpys_numbers_are_as_good_as_pythons():
    plain = {"episodes": 2, "seed": 5, "subset": 1, "max_steps": 3, "gravity": -1.0}
    found = run({}, **{name: np.array([value])[0] for name, value in plain.items()})[0]
    assert json.dumps(found.figures()) == json.dumps(run({}, **plain)[0].figures())


@pytest.mark.parametrize("action", [0.5, np.zeros((1, 9)), np.zeros(8), None, np.full(9, np.nan)])
def test_a_wrong_action_is_refused(action):
    policy = Poltergeist({})
    policy.act = lambda _: action
    with pytest.raises(ValueError, match="action"):
        evaluate(policy, ["kettle"], episodes=1)


def test_only_the_stock_test_refuses_a_repeated_stock_goal():
    policy, twice = Poltergeist({}), ["microwave", "close_microwave", "microwave"]
    with pytest.raises(ValueError, match="'microwave' is given twice"):
        evaluate(policy, twice[::2], episodes=1)
    assert evaluate(policy, twice, episodes=1, max_steps=1).trials[0].goals == tuple(twice)
