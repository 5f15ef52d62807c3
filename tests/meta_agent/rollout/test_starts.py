import dataclasses

import gymnasium as gym
import numpy as np
import pytest

from meta_agent.agent import MetaAgent
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState, sometimes_overshot
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.callbacks import Callback
from wrappers import GOALS, make_env
from wrappers.kitchen import kitchen_scene

SCENE = kitchen_scene()


def hand_over(goal, **changes):
    return dataclasses.replace(EpisodeState((goal,), SCENE.reset_state, steps=20), **changes)


def with_chance(chance):
    """The stock goals, with this chance of an overshot knob."""
    knobs = GOALS["bottom burner"], GOALS["top burner"]
    return GOALS.replacing(dataclasses.replace(goal, overshoot=chance) for goal in knobs)


def overshot(start, chance):
    """Those of 1,000 hand-overs that were changed."""
    goal_set, rng = with_chance(chance), np.random.default_rng(0)
    drawn = (sometimes_overshot(goal_set, start, rng) for _ in range(1000))
    return [episode for episode in drawn if episode is not start]


@pytest.mark.parametrize("name", ["bottom burner", "top burner"])
def test_one_hand_over_in_ten_finds_the_knob_turned_past_its_goal(name):
    goal, start = GOALS[name], hand_over(name)
    changed = overshot(start, 0.1)
    assert len(changed) == pytest.approx(100, abs=30)
    for episode in changed:
        seen = episode.state.observation
        assert seen == pytest.approx(SCENE.observe(episode.state.qpos))
        assert goal.part.limits[0] <= seen[goal.observed][0] < goal.target[0]
        assert not goal.reached(seen)
        assert not np.delete(seen - start.state.observation, goal.observed).any()
        assert episode.repairing  # so the planner does not count its steps
    assert (start.state.qpos == SCENE.reset_pose).all()


@pytest.mark.parametrize(
    ("start", "chance"),
    [
        (hand_over("microwave"), 1),
        (hand_over("top burner", retry=1), 1),
        (hand_over("top burner", state=None), 1),
        (hand_over("top burner"), 0),
    ],
    ids=["another goal", "a retry", "a reset", "switched off"],
)
def test_other_starts_are_left_as_they_are(start, chance):
    assert not overshot(start, chance)


def test_a_users_wrappers_see_one_episode_go_on_past_a_turned_knob():
    goals, rng = ["microwave", "top burner"], np.random.default_rng(0)
    config, policy = configure({"goals": goals}), load_policy()
    env = gym.wrappers.RecordEpisodeStatistics(make_env("microwave", physics="fast"))
    collector = Collector(config, GOALS, UserEnv(env))

    def play(start):
        controller = policy.controllers[start.active]
        return collector.attempt(start, controller, rng, 40)

    first = play(EpisodeState(tuple(goals), sampled=2))
    second = play(sometimes_overshot(with_chance(1), first.onward, rng))
    assert second.episode.observations[1][GOALS["top burner"].observed][0] < -1.1
    assert list(env.length_queue) == [len(first.episode) + len(second.episode)]


def test_only_an_episode_that_has_taken_steps_and_has_a_state_goes_on():
    start = hand_over("top burner")
    assert start.goes_on and overshot(start, 1)[0].goes_on
    assert not EpisodeState(start.goals).goes_on
    assert not hand_over("top burner", state=None).goes_on
    assert not start.anew(start.goals).goes_on


class Counting(gym.Wrapper):
    """Counts the steps after each reset. In every third episode the arm is lame, so that fails."""

    def __init__(self, env):
        super().__init__(env)
        self.lengths = []

    def reset(self, **options):
        self.lengths.append(0)
        return self.env.reset(**options)

    def step(self, action):
        self.lengths[-1] += 1
        return self.env.step(action if len(self.lengths) % 3 else np.zeros_like(action))


class Episodes(Callback):
    """Groups a run's attempts by the episodes that the run itself counts."""

    def __init__(self):
        self.attempts = [[]]

    def on_job(self, training):
        if training.attempt:
            self.attempts[-1].append(training.result.attempt)
            if training.state.progress.episodes == len(self.attempts):
                self.attempts.append([])


def test_a_users_wrappers_see_one_reset_an_episode_whatever_it_starts_from(
    here, frozen, monkeypatch
):
    monkeypatch.setattr(
        "meta_agent.training.online.sometimes_overshot",
        lambda _, *rest: sometimes_overshot(with_chance(1), *rest),
    )
    env, seen = Counting(make_env("microwave", physics="fast")), Episodes()
    goals = ["microwave", "top burner", "light switch"]
    settings = {"walk": 0.9, "handover_starts": 0.3, "chain_length": 2, "goal_steps": 40}
    meta = MetaAgent(env, goals, **frozen | settings)
    env.lengths.clear()
    meta.train(episodes=20, callbacks=seen)
    episodes = seen.attempts[:-1]
    assert env.lengths == [sum(len(one.episode) for one in attempts) for attempts in episodes]
    assert len(episodes) == 20
    firsts = [attempts[0].start for attempts in episodes]
    later = [attempt.start for attempts in episodes for attempt in attempts[1:]]
    knob = GOALS["top burner"]
    assert any(start.retry for start in firsts)
    assert any(start.previous and not start.retry for start in firsts)  # a walk
    assert any(start.state.qpos[knob.qpos[0]] < knob.place[0] - knob.tolerance for start in later)
