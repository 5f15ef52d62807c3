"""The hand-over, watched from inside the kitchen. Goals are reached by moving their joints."""

import gymnasium as gym
import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.learner import Learner
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Practise, Worker
from wrappers import GOALS, FrankaObservationWrapper
from wrappers.environment import SceneEnv

MICROWAVE, SLIDE, LIGHT, KETTLE_X = 22, 19, 17, 23
BOTH = {3: {MICROWAVE: -0.75}, 7: {SLIDE: 0.37}}


class Haunted(gym.Wrapper):
    """Sets joints at given steps, and records what it is asked to do."""

    def __init__(self, events):
        super().__init__(SceneEnv(fast=True))
        self.model, self.data = self.env.model, self.env.data
        self.events, self.actions, self.resets = events, [], 0

    def reset(self, **options):
        self.resets += 1
        return self.env.reset(**options)

    def step(self, action):
        self.actions.append(action.copy())
        for joint, value in self.events.get(len(self.actions), {}).items():
            self.data.qpos[joint] = value
        return self.env.step(action)


@pytest.fixture
def play(tiny):
    def play(events, **settings):
        goals = ["microwave", "slide cabinet"]
        config = configure(tiny | {"goals": goals, "disturb": 0} | settings)
        kitchen, controllers = Haunted(events), TrainingState.fresh(config, GOALS).controllers
        learner = Learner(config, GOALS, controllers)
        worker = Worker(learner, UserEnv(FrankaObservationWrapper(kitchen)))
        start, attempts = EpisodeState(tuple(goals), sampled=2), []
        while start.goals:
            attempts.append(worker.do(Practise(start, len(attempts), 10, lesson=False)).attempt)
            start = attempts[-1].onward
        return kitchen, attempts, learner.buffers

    return play


def transitions(buffer):
    """The distinct (reward, discount) pairs that a buffer gives."""
    batch = buffer.sample(500, np.random.default_rng(0), gamma=0.5)
    return set(zip(batch.returns.tolist(), batch.discounts.tolist(), strict=True))


def test_the_next_controller_takes_over_with_no_reset_and_the_last_action(play):
    kitchen, (first, second), _ = play(BOTH)
    assert kitchen.resets == 1
    assert np.array_equal(second.episode.observations[0], first.episode.observations[-1])
    repeats = [
        step for step in range(1, 7) if np.array_equal(*kitchen.actions[step - 1 : step + 1])
    ]
    assert repeats == [3]
    assert (second.onward.reached, second.onward.steps) == (2, 7)


def test_carrying_can_be_turned_off(play):
    kitchen, _, _ = play(BOTH, carry_action=False)
    assert not np.array_equal(kitchen.actions[2], kitchen.actions[3])


def test_resets_between_goals_can_be_asked_for(play):
    kitchen, (_, second), _ = play(BOTH, reset_between_goals=True)
    assert kitchen.resets == 2
    assert abs(second.episode.observations[0, MICROWAVE + 9]) < 0.01


def test_each_buffer_gets_its_own_steps_and_only_its_own_reward(play):
    _, _, buffers = play(BOTH)
    assert {goal: len(buffer) for goal, buffer in buffers.items()} == {
        "microwave": 3,
        "slide cabinet": 4,
    }
    for buffer in buffers.values():
        assert transitions(buffer) == {(0.0, 0.5), (1.0, 0.0)}


def test_a_time_out_bootstraps_and_ends_the_episode(play):
    _, (only,), buffers = play({})
    assert (only.episode.outcome, len(only.episode)) == (Outcome.TIMEOUT, 10)
    assert transitions(buffers["microwave"]) == {(0.0, 0.5)}
    assert len(buffers["slide cabinet"]) == 0


@pytest.mark.parametrize("mishap", [{LIGHT: -0.69}, {KETTLE_X: 0.0}])
def test_disturbing_something_else_is_a_terminal_failure(play, mishap):
    _, (only,), buffers = play({2: mishap}, failure_penalty=0.5)
    assert (only.episode.outcome, len(only.episode)) == (Outcome.FAILURE, 2)
    assert transitions(buffers["microwave"]) == {(0.0, 0.5), (-0.5, 0.0)}
    assert play({2: mishap}, tidy=False)[1][0].episode.outcome == Outcome.TIMEOUT


def test_undoing_a_goal_fails_and_its_repair_is_practised(play):
    _, attempts, _ = play({3: {MICROWAVE: -0.75}, 5: {MICROWAVE: 0.0}, 8: {MICROWAVE: -0.75}})
    assert [(attempt.episode.goal, attempt.episode.outcome) for attempt in attempts] == [
        ("microwave", Outcome.SUCCESS),
        ("slide cabinet", Outcome.FAILURE),
        ("microwave", Outcome.SUCCESS),
        ("slide cabinet", Outcome.TIMEOUT),
    ]
    assert attempts[-1].onward.reached == 1


def test_practice_does_not_pay_for_a_goal_at_the_edge_of_its_tolerance(play):
    edge = {step: {MICROWAVE: -0.46} for step in range(2, 9)}
    _, attempts, _ = play(edge | {9: {MICROWAVE: -0.75}})
    assert GOALS["microwave"].is_done(attempts[0].episode.observations[2])
    assert (attempts[0].episode.success, len(attempts[0].episode)) == (True, 9)
