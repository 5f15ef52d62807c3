import pytest

from meta_agent.evaluation.results import EpisodeResult, Evaluation
from meta_agent.training.selection import Merit, Validation, beats, is_close_call
from wrappers.kitchen import kitchen_scene


def merit(held, episodes, steps=180):
    return Merit(2 * held / episodes, -steps, episodes)


@pytest.mark.parametrize(
    ("candidate", "best", "replaces", "close"),
    [
        (merit(0, 20), None, True, False),
        (merit(20, 20), merit(20, 20), True, False),
        (merit(20, 20, 200), merit(20, 20), False, True),
        (merit(20, 20, 250), merit(20, 20), False, False),
        (merit(20, 20, 200), merit(17, 20), True, False),
        (merit(100, 100, 360), merit(20, 20), False, False),
        (merit(99, 100, 191), merit(20, 20), True, False),
        (merit(95, 100, 90), merit(100, 100), False, False),
        (merit(19, 20), merit(20, 20), False, True),
        (merit(59, 60), merit(20, 20), True, False),
        (merit(20, 20), merit(100, 100), True, True),
        (merit(95, 100), merit(100, 100), False, False),
        (merit(10, 20), merit(13, 20), False, False),
    ],
)
def test_later_weights_win_unless_the_episodes_speak_against_them(candidate, best, replaces, close):
    assert (beats(candidate, best), is_close_call(candidate, best)) == (replaces, close)


def evaluation(*lengths):
    """Episodes of one goal that took so many steps. None is a failure."""
    goals = ("microwave",)
    failure = EpisodeResult(goals, {}, frozenset(), 280)
    return Evaluation(
        goals,
        [
            EpisodeResult(goals, {"microwave": steps}, frozenset(goals), steps)
            if steps
            else failure
            for steps in lengths
        ],
        kitchen_scene(),
    )


@pytest.mark.parametrize(
    ("before", "lengths", "ready"),
    [
        (60, [50], True),
        (60, [66], True),
        (60, [45], False),  # it is still getting quicker
        (60, [85], False),  # it is in a dip
        (60, [60, 60, 120], False),  # a few of its orders are
        (60, [60, None], False),
        (None, [60], False),
    ],
)
def test_a_run_is_ready_when_it_is_flawless_at_a_steady_pace(before, lengths, ready):
    validation = Validation(steps=before)
    validation.record(evaluation(*lengths), 1000)
    assert validation.ready == ready


def test_the_pace_of_imitation_alone_is_not_one_to_settle_at():
    validation, ready = Validation(), []
    for step in (0, 1000, 2000):
        validation.record(evaluation(50), step)
        ready.append(validation.ready)
    assert ready == [False, False, True]


def test_goals_that_hold_but_were_reached_out_of_order_are_a_flaw():
    goals, validation = ("microwave", "kettle"), Validation(steps=60)
    swapped = EpisodeResult(goals, {"kettle": 20, "microwave": 60}, frozenset(goals), 60)
    validation.record(Evaluation(goals, [swapped], kitchen_scene()), 1000)
    assert not validation.unsteady and not validation.ready
