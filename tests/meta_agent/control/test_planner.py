"""The costs and the search, on made-up practice whose true costs are known."""

import functools
import itertools

import numpy as np
import pytest

from meta_agent.control.planner import HandoverCosts, LearnedPlanner
from meta_agent.control.weights import PolicyWeights
from wrappers import GOALS
from wrappers.goals.starts import pick
from wrappers.kitchen import built_in_goals

BUILT_IN = built_in_goals()
FULL = BUILT_IN.names("full")
BY_PART = [list(g) for _, g in itertools.groupby(FULL, lambda name: BUILT_IN[name].part)]


def practised(failure_if_blocked, blocker=None):
    """Costs from random arrangements. By default only the hinge door blocks, and only the slide."""
    costs, rng = HandoverCosts(BUILT_IN), np.random.default_rng(0)
    for goal in FULL * 300:
        holding = [pick([g for g in goals if g != goal], rng) for goals in BY_PART]
        blocked = (blocker or {"open_slide": "open_hinge"}).get(goal) in holding
        success = rng.random() > (failure_if_blocked if blocked else 0.1)
        costs.record(goal, pick(holding, rng), holding, rng.integers(30, 50), success)
    return costs


@pytest.fixture(scope="module")
def blocking():
    return practised(0.9)


def test_the_chance_of_failing_is_learned_by_arrangement(blocking):
    starts = [blocking.context(None, ["close_slide", d]) for d in ("close_hinge", "open_hinge")]
    assert blocking.fit("open_slide")[1] @ np.transpose(starts) == pytest.approx(
        [0.1, 0.9], abs=0.2
    )


def test_a_door_in_the_way_is_shut_and_opened_again(blocking):
    planner, holding = LearnedPlanner(blocking, BUILT_IN, FULL), {"close_slide", "open_hinge"}
    assert planner.plan(["open_slide", "open_hinge"], holding) == [
        "close_hinge",
        "open_slide",
        "open_hinge",
    ]
    assert planner.plan(["open_slide", "close_hinge"], holding) == ["close_hinge", "open_slide"]
    assert planner.plan(["open_slide"], holding) == ["open_slide"]  # nothing would put it back
    assert planner.plan(["close_slide", "open_hinge"], holding) == []
    without = LearnedPlanner(blocking, BUILT_IN)
    assert without.plan(["open_slide", "open_hinge"], holding) == ["open_slide"]


def test_noise_in_the_failures_adds_no_step():
    planner, rng = LearnedPlanner(practised(0.1), BUILT_IN, FULL), np.random.default_rng(1)
    for _ in range(5):
        holding, wanted = ([pick(goals, rng) for goals in BY_PART] for _ in range(2))
        assert sorted(planner.plan(wanted, holding)) == sorted(set(wanted) - set(holding))


def test_the_search_finds_the_cheapest_of_all_orders_of_seven():
    weights = PolicyWeights.load("pretrained")
    costs = weights.costs
    steps = {goal: costs.fit(goal)[0] for goal in GOALS}

    @functools.cache
    def price(goal, last, done):
        return steps[goal] @ costs.context(last, done)

    def cost(order):
        turns = enumerate(zip((None, *order), order, strict=False))
        return sum(price(goal, last, frozenset(order[:n])) for n, (last, goal) in turns)

    best = min(itertools.permutations(GOALS), key=cost)
    assert LearnedPlanner(costs, weights.goal_set).plan(list(GOALS)) == list(best)


def test_the_order_follows_measured_costs_including_what_stands_open():
    goals, costs = ["hinge cabinet", "kettle", "slide cabinet"], HandoverCosts(GOALS)
    for order in list(itertools.permutations(goals)) * 20:
        for place, goal in enumerate(order):
            previous = order[place - 1] if place else None
            blocked = goal == "slide cabinet" and "hinge cabinet" in order[:place]
            near = (previous, goal) in ((None, "hinge cabinet"), ("hinge cabinet", "kettle"))
            costs.record(goal, previous, order[:place], 30 + 60 * blocked - 10 * near, True)
    assert LearnedPlanner(costs, GOALS).plan(goals) == ["slide cabinet", "hinge cabinet", "kettle"]


@pytest.mark.parametrize(("attempts", "remembered"), [(400, 256), (8000, 2160)])
def test_the_memory_grows_to_about_a_quarter_of_the_attempts(attempts, remembered):
    costs = HandoverCosts(["kettle"])
    for _ in range(attempts):
        costs.record("kettle", None, [], 10, True)
    assert costs.sums["kettle"][0, 0] == pytest.approx(remembered, rel=0.02)


def test_the_costs_follow_a_controller_that_has_improved():
    costs = HandoverCosts(["kettle"])
    for steps in [40] * 2000 + [10] * 6000:
        costs.record("kettle", None, [], steps, True)
    assert costs.fit("kettle")[0] @ costs.context(None, []) == pytest.approx(10, abs=0.5)


def test_costs_keep_their_meaning_under_another_goal_set():
    before = HandoverCosts(["kettle", "microwave"])
    after = HandoverCosts(["knob", "microwave", "kettle"])
    for previous, steps in [(None, 10), ("microwave", 40)] * 50:
        before.record("kettle", previous, [previous] if previous else [], steps, True)
    after.adopt(before)
    expected = [
        after.fit("kettle")[0] @ after.context(g, [g] if g else []) for g in (None, "microwave")
    ]
    assert expected == pytest.approx([10, 40], abs=1)


def test_every_part_that_is_in_the_way_is_moved_and_put_back():
    blocker = {"open_slide": "open_hinge", "light_on": "open_microwave"}
    blocker |= {"back_left_on": "back_right_on"}
    costs = practised(0.99, blocker)
    asked = [*blocker, "front_left_on", "front_right_on", "kettle_back_left"]
    holding = {goal.replace("_on", "_off").replace("open_", "close_") for goal in asked[:-1]}
    holding |= {"kettle_front_left", *blocker.values()}
    plan = LearnedPlanner(costs, BUILT_IN, FULL).plan([*asked, *blocker.values()], holding)
    assert set(asked) < set(plan) and len(plan) == len(asked) + 2 * len(blocker)


def test_costs_take_memory_only_for_what_practice_has_met():
    names = [f"goal{number}" for number in range(256)]
    costs = HandoverCosts(names)
    for previous, goal in itertools.pairwise(names):
        costs.record(goal, previous, [previous], 30, True)
    assert sum(sums.nbytes for sums in costs.sums.values()) < 100_000
    assert costs.fit("goal9")[0] @ costs.context("goal8", ["goal8"]) == pytest.approx(30, abs=0.1)
