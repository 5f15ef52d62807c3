import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.episodes import EpisodeState, draw_commanded
from meta_agent.rollout.termination import Termination
from wrappers.goal_files import BUILT_IN
from wrappers.parts import PARTS
from wrappers.scene import SCENE

GOALS = "open_microwave", "close_microwave", "light_on"
CONFIG = configure({"goals": GOALS})


def posed(**positions):
    qpos = SCENE.reset_pose.copy()
    for name, position in positions.items():
        PARTS[name].put(qpos, (position,))
    return SCENE.observe(qpos)


@pytest.mark.parametrize(
    ("goal", "after", "outcome"),
    [
        ("close_microwave", {"microwave": -0.4}, Outcome.TIMEOUT),
        ("close_microwave", {"microwave": 0.0}, Outcome.SUCCESS),
        ("light_on", {"microwave": -0.65}, Outcome.TIMEOUT),
        ("light_on", {"microwave": -0.55}, Outcome.FAILURE),
        ("light_on", {"microwave": -0.75, "knob_Joint_3": -0.1}, Outcome.FAILURE),
        ("light_on", {"microwave": -0.75, "left_hinge_cabinet": -0.2}, Outcome.FAILURE),
    ],
)
def test_only_moving_another_part_is_a_mishap(goal, after, outcome):
    ending = Termination(CONFIG, BUILT_IN, EpisodeState(Chain([goal])), posed(microwave=-0.75), 9)
    ending.observe(posed(**after), False)
    assert ending.outcome == outcome


def test_a_part_that_stands_at_a_stock_goal_s_threshold_is_no_mishap():
    first, after = posed(microwave=-0.449), posed(microwave=-0.451)
    assert BUILT_IN["microwave"].reached(after) and not BUILT_IN["microwave"].reached(first)
    ending = Termination(CONFIG, BUILT_IN, EpisodeState(Chain(["light_on"])), first, 9)
    ending.observe(after, False)
    assert ending.outcome == Outcome.TIMEOUT


def test_practice_repeats_goals_and_none_holds_as_its_turn_begins():
    rng, chains = np.random.default_rng(0), set()
    for _ in range(100):
        episode = draw_commanded(CONFIG, BUILT_IN, GOALS, rng)
        chains.add(tuple(episode.chain.goals))
        standing = dict(episode.arrangement)
        for goal in map(BUILT_IN.find, episode.chain.goals):
            assert goal.is_apart_from(standing[goal.part.name])
            standing[goal.part.name] = goal
    assert ("open_microwave", "close_microwave", "open_microwave", "light_on") in chains
