"""A user's wrappers take effect in practice and in `MetaAgent.test()`, or are refused."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w
from stable_baselines3.common.monitor import Monitor

from meta_agent.agent import MetaAgent
from meta_agent.config.settings import Config
from meta_agent.training.callbacks import Callback
from wrappers import FrankaObservationWrapper, make_env
from wrappers.environment import scene_env
from wrappers.kitchen.stock import stock_kitchen

pytestmark = pytest.mark.usefixtures("here")
GOALS = ["kettle", "microwave"]


class Rewriting(gym.Wrapper):
    """A hand-written wrapper, which gives nothing away by its class."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def step(self, action):
        return self.change(*self.env.step(action))


class Attempts(Callback):
    def __init__(self):
        self.seen = []

    def on_job(self, training):
        self.seen += [training.attempt] if training.attempt else []


def outside(wrap):
    return wrap(make_env("kettle", physics="fast"))


def inside(wrap):
    return FrankaObservationWrapper(wrap(scene_env(None, 280, None, fast=True)))


@pytest.mark.parametrize("reset_between_goals", [False, True])
def test_a_monitor_sees_whole_episodes_with_the_rewards_that_are_learned(
    frozen, reset_between_goals
):
    env, attempts = outside(Monitor), Attempts()
    whole = {"handover_starts": 0, "walk": 0}  # each episode then has both goals
    meta = MetaAgent(env, GOALS, reset_between_goals=reset_between_goals, **whole, **frozen)
    meta.train(episodes=2, callbacks=attempts)
    paid = sum(
        attempt.success - Config().chains.failure_penalty * attempt.failure
        for attempt in attempts.seen
    )
    assert sum(env.get_episode_rewards()) == paid > 2
    assert len(env.get_episode_rewards()) == (4 if reset_between_goals else 2)
    assert sum(env.get_episode_lengths()) == sum(map(len, attempts.seen))
    assert meta.test() == GOALS and env.get_episode_rewards()[-1] == 2


@pytest.mark.parametrize("place", [outside, inside])
def test_a_wrapper_that_changes_actions_takes_effect(frozen, place):
    env, attempts = place(lambda env: w.TransformAction(env, np.zeros_like, None)), Attempts()
    meta = MetaAgent(env, ["microwave"], None, 40, **frozen)
    meta.train(episodes=1, callbacks=attempts)
    assert not attempts.seen[0].success and meta.test() == []


@pytest.mark.parametrize("place", [outside, inside])
def test_a_wrapper_can_end_a_practice_episode(frozen, place):
    env = place(lambda env: Rewriting(env, lambda o, r, _, cut, i: (o, r, True, cut, i)))
    attempts = Attempts()
    MetaAgent(env, GOALS, **frozen).train(episodes=2, callbacks=attempts)
    assert list(map(len, attempts.seen)) == [1, 1]


def doubled(observed):
    return observed | {"observation": 2 * observed["observation"]}


@pytest.mark.parametrize(
    ("place", "wrap", "cause"),
    [
        (outside, w.NormalizeObservation, "NormalizeObservation changes observations"),
        (outside, lambda env: w.FrameStackObservation(env, 2), "changes observations"),
        (outside, lambda env: Rewriting(env, lambda o, *r: (o + 1, *r)), "changes observations"),
        (inside, lambda env: w.TransformObservation(env, doubled, None), "changes observations"),
        (inside, w.FlattenObservation, "outside this one"),
        (outside, w.NormalizeReward, "NormalizeReward changes rewards"),
        (inside, lambda env: w.TransformReward(env, abs), "TransformReward changes rewards"),
        (outside, lambda env: Rewriting(env, lambda o, r, *e: (o, r - 1, *e)), "changes rewards"),
        (inside, lambda env: Rewriting(env, lambda o, r, *e: (o, r - 1, *e)), "changes rewards"),
        (outside, lambda env: w.RescaleAction(env, np.float32(0), np.float32(1)), "action space"),
    ],
)
@pytest.mark.parametrize("call", [MetaAgent.test, lambda meta: meta.train(episodes=1)])
def test_what_would_be_ignored_is_refused_with_the_reason(frozen, place, wrap, cause, call):
    with pytest.raises(ValueError, match=cause):
        call(MetaAgent(place(wrap), GOALS, **frozen))


def test_a_monitor_inside_ours_is_not_stepped_past_an_end(frozen):
    env = FrankaObservationWrapper(Monitor(stock_kitchen(GOALS, max_steps=20)))
    assert MetaAgent(env, GOALS[::-1], **frozen).test() == ["kettle"]
    env = FrankaObservationWrapper(monitor := Monitor(stock_kitchen(["microwave"])))
    MetaAgent(env, ["microwave"], **frozen).train(episodes=2, callbacks=(attempts := Attempts()))
    assert monitor.total_steps == sum(map(len, attempts.seen)) and attempts.seen[0].success


@pytest.mark.parametrize("place", [outside, inside])
@pytest.mark.parametrize(
    ("wrap", "steps"),
    [
        (lambda env: w.TimeLimit(env, 5), 10),
        (lambda env: Rewriting(env, lambda o, r, _, cut, i: (o, r, True, cut, i)), 1),
    ],
)
def test_in_a_test_a_time_limit_is_for_each_goal_and_any_other_end_is_the_end(
    frozen, place, wrap, steps, capsys
):
    assert MetaAgent(place(wrap), GOALS, **frozen).test() == []
    assert f"in {steps} steps" in capsys.readouterr().out
