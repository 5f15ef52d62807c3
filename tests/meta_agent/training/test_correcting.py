"""Practice goes on correcting the conditions."""

import json

import pytest

from meta_agent.config.values import configure
from meta_agent.training.correcting import CONVINCING, DISPROVING, Evidence
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.state import TrainingState
from wrappers.goals.conditions import Conditions
from wrappers.goals.goal import Blocker

BOLTED = {"close_lid", "shoot_bolt", "dial_down"}
UNBOLTED = {"close_lid", "draw_bolt", "dial_down"}


def blockers_after(goal_set, attempts):
    """Those of `open_lid`. The evidence is stored and loaded between the attempts."""
    evidence = Evidence()
    for holding, success in attempts:
        known = goal_set["open_lid"], Conditions(goal_set), goal_set.scene.parts
        goal_set = goal_set.replacing([evidence.corrected(*known, holding, success)])
        evidence = Evidence.from_stored(json.loads(json.dumps(evidence.to_stored())))
    return goal_set["open_lid"].blockers


def test_a_place_beside_which_a_goal_always_fails_becomes_a_blocker(with_conditions):
    attempts = [(BOLTED, False), (UNBOLTED, True)] * CONVINCING
    assert blockers_after(with_conditions({}), attempts[:-1]) == ()
    assert blockers_after(with_conditions({}), attempts) == (Blocker((0.0,), "bolt", (0.0,)),)


@pytest.mark.parametrize(
    "attempts",
    [
        [(BOLTED, False), (UNBOLTED, False)] * 50,
        ([(BOLTED, False), (UNBOLTED, True)] * (CONVINCING - 1) + [(BOLTED, True)]) * 3,
    ],
    ids=["it fails everywhere", "it sometimes succeeds there"],
)
def test_a_poor_controller_blames_no_place(with_conditions, attempts):
    assert blockers_after(with_conditions({}), attempts) == ()


def test_a_blocker_that_the_goal_keeps_getting_past_is_dropped(with_conditions):
    nearly = [(BOLTED, True)] * (DISPROVING - 1)
    assert blockers_after(with_conditions(), [*nearly, (BOLTED, False), *nearly])
    assert not blockers_after(with_conditions(), [*nearly, (BOLTED, True)])


def test_practice_starts_where_a_goal_can_succeed_but_for_a_few_probes(with_conditions):
    names, probes = list(with_conditions()), 0
    state = TrainingState.fresh(configure({"goals": names, "hidden": [8]}), with_conditions())
    curriculum, conditions = Curriculum(state), Conditions(state.goal_set)
    for episode in (curriculum.practice(names) for _ in range(200)):
        holding, probes = conditions.holding_in(episode.arrangement), probes + episode.probing
        for name in episode.goals:
            assert bool(conditions.in_the_way(name, holding)) == episode.probing
            holding = conditions.after(name, holding)
    assert 0 < probes < 15
