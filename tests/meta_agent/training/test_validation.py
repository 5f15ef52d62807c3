from types import SimpleNamespace

import pytest

from meta_agent.training.validation import Validation


@pytest.mark.parametrize(
    ("before", "steps", "in_order", "ready"),
    [
        (60, 50, 1.0, True),
        (60, 66, 1.0, True),
        (60, 45, 1.0, False),  # it is still getting quicker
        (60, 85, 1.0, False),  # it is in a dip
        (60, 60, 0.95, False),
        (None, 60, 1.0, False),
    ],
)
def test_a_run_is_ready_when_it_is_flawless_at_a_steady_pace(before, steps, in_order, ready):
    validation = Validation(steps=before)
    result = SimpleNamespace(trials=[], goals=["microwave"], in_order=in_order, steps=steps)
    validation.record(result, 1000)
    assert validation.ready == ready
