import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from wrappers import GOALS
from wrappers.scene import SCENE


@pytest.mark.parametrize(("x", "outcome"), [(0.1, Outcome.TIMEOUT), (0.2, Outcome.FAILURE)])
def test_a_kettle_that_is_pushed_past_its_target_is_a_failure(x, outcome):
    first, start = SCENE.observe(SCENE.reset_pose), EpisodeState(Chain(["kettle"]))
    ending = Termination(configure({"goals": ["kettle"]}), GOALS, start, first, 80)
    for place in ((0.0, 0.52), (x, 0.75)):
        seen = first.copy()
        seen[GOALS["kettle"].observed][:2] = place
        ending.observe(seen, False)
    assert ending.outcome == outcome
