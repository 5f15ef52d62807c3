import numpy as np
import pytest

from meta_agent import evaluate
from meta_agent.evaluation.results import interval
from wrappers.stock import borrowed_kitchen

JOINTS = {"microwave": 22, "slide cabinet": 19}
OPEN = {"microwave": -0.75, "slide cabinet": 0.37}


class Poltergeist:
    """Moves the doors itself, at set steps, so that an episode's outcome is known."""

    def __init__(self, events):
        self.events, self.orders = events, []
        with borrowed_kitchen() as kitchen:  # the next loan is of the same one
            self.qpos = kitchen.unwrapped.data.qpos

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
