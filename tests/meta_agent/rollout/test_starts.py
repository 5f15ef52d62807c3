import dataclasses

import gymnasium as gym
import numpy as np
import pytest

from meta_agent import load_policy
from meta_agent.config.presets import LONG_CHAIN_DEFAULTS
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.starts import sometimes_overshot
from meta_agent.rollout.user_env import UserEnv
from wrappers import GOALS, make_env
from wrappers.scene import SCENE
from wrappers.states import KitchenState


def hand_over(goal, **changes):
    pose = SCENE.reset_pose.copy()
    kitchen = KitchenState(pose, np.zeros(29), SCENE.observe(pose))
    return dataclasses.replace(EpisodeState(Chain([goal]), kitchen=kitchen), **changes)


def overshot(start, settings):
    """Those of 1,000 hand-overs that were changed."""
    config, rng = configure({"goals": list(GOALS)} | settings), np.random.default_rng(0)
    drawn = (sometimes_overshot(config, GOALS, start, rng) for _ in range(1000))
    return [episode for episode in drawn if episode is not start]


@pytest.mark.parametrize("name", ["bottom burner", "top burner"])
def test_one_hand_over_in_ten_finds_the_knob_turned_past_its_goal(name):
    goal, start = GOALS[name], hand_over(name)
    changed = overshot(start, LONG_CHAIN_DEFAULTS)
    assert len(changed) == pytest.approx(100, abs=30)
    for episode in changed:
        seen = episode.kitchen.observation
        assert seen == pytest.approx(SCENE.observe(episode.kitchen.qpos))
        assert goal.part.limits[0] <= seen[goal.observed][0] < goal.target[0]
        assert not goal.reached(seen)
        assert not np.delete(seen - start.kitchen.observation, goal.observed).any()
        assert episode.repairing  # so the planner does not count its steps
    assert (start.kitchen.qpos == SCENE.reset_pose).all()


@pytest.mark.parametrize(
    ("start", "chance"),
    [
        (hand_over("microwave"), 1),
        (hand_over("top burner", retry=1), 1),
        (hand_over("top burner", kitchen=None), 1),
        (hand_over("top burner"), 0),
    ],
    ids=["another goal", "a retry", "a reset", "switched off"],
)
def test_other_starts_are_left_as_they_are(start, chance):
    assert not overshot(start, {"overshoot": chance})


def test_a_users_wrappers_see_one_episode_go_on_past_a_turned_knob():
    goals, rng = ["microwave", "top burner"], np.random.default_rng(0)
    config, policy = configure({"goals": goals, "overshoot": 1}), load_policy()
    env = gym.wrappers.RecordEpisodeStatistics(make_env("microwave"))
    collector = Collector(config, GOALS, UserEnv(env))

    def play(start):
        controller = policy.controllers[start.chain.active]
        return collector.attempt(start, lambda _, seen: controller(seen), rng, 40)

    first = play(EpisodeState(Chain(goals), 2))
    second = play(sometimes_overshot(config, GOALS, first.onward, rng))
    assert second.episode.observations[1][GOALS["top burner"].observed][0] < -1.1
    assert list(env.length_queue) == [len(first.episode) + len(second.episode)]
