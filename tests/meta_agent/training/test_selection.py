import pytest

from meta_agent.training.selection import beats, is_close_call


def merit(held, episodes, steps=180):
    return [2 * held / episodes, -steps, episodes]


@pytest.mark.parametrize(
    ("candidate", "best", "replaces", "close"),
    [
        (merit(0, 20), [], True, False),
        (merit(20, 20), merit(20, 20), True, False),
        (merit(20, 20, 200), merit(20, 20), False, False),
        (merit(20, 20, 200), merit(17, 20), True, False),
        (merit(19, 20), merit(20, 20), False, True),
        (merit(59, 60), merit(20, 20), True, False),
        (merit(20, 20), merit(100, 100), True, True),
        (merit(95, 100), merit(100, 100), False, False),
        (merit(10, 20), merit(13, 20), False, False),
        (merit(19, 20), [2.0, -180], False, True),  # as stored without its episodes
    ],
)
def test_later_weights_win_unless_the_episodes_speak_against_them(candidate, best, replaces, close):
    assert (beats(candidate, best), is_close_call(candidate, best)) == (replaces, close)
