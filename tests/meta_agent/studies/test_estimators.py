"""Each estimator against the exact value of what it estimates, in a three-state problem."""

import dataclasses

import numpy as np
import pytest

from meta_agent.studies.offline import estimators
from meta_agent.studies.offline.assessing import clipped_log_density
from meta_agent.studies.offline.estimators import Models, Steps, Support

GAMMA = 0.9
REWARDS = np.array([[0.0, 0.3], [0.5, 0.0], [0.2, 1.0]])
ONWARD = np.array([[0.4, 0.9], [0.5, 0.9], [0.0, 0.0]])
"""The chance of going on to the next state; otherwise the episode ends."""
BEHAVIOUR, TARGET = 0.4, 0.75
"""Each policy's chance of the second action."""


def value(chance):
    total = 0.0
    for rewards, onward in zip(REWARDS[::-1], ONWARD[::-1], strict=True):
        total = (rewards + GAMMA * onward * total) @ [1 - chance, chance]
    return total


@pytest.fixture(scope="module")
def problem():
    rng, rows = np.random.default_rng(0), []
    for _ in range(20_000):
        for state in range(3):
            action = int(rng.random() < BEHAVIOUR)
            ends = rng.random() >= ONWARD[state, action]
            rows.append((state, action, REWARDS[state, action] + rng.normal(0, 0.1), ends))
            if ends:
                break
    state, action, rewards, ends = map(np.array, zip(*rows, strict=True))
    steps = Steps(
        np.eye(4)[state], action[:, None] * 1.0, rewards, np.eye(4)[state + 1], ends, state
    )
    draws = np.broadcast_to(np.array([0.0, 1, 1, 1])[:, None, None], (4, len(rows), 1))
    ratios = np.log(np.where(action, TARGET / BEHAVIOUR, (1 - TARGET) / (1 - BEHAVIOUR)))
    one_step = (REWARDS @ [1 - TARGET, TARGET])[state].mean()
    assert value(TARGET) > 1.4 * value(BEHAVIOUR) and one_step > 1.1 * rewards.mean()
    return steps, draws, ratios, one_step


def test_the_sequential_estimators_find_the_discounted_return(problem):
    steps, draws, ratios, _ = problem
    q = Models(steps).q(draws, GAMMA)
    for estimate in (
        estimators.fitted_q(q, steps, draws),
        estimators.sequential_doubly_robust(q, steps, draws, draws, ratios, GAMMA),
        estimators.weighted_importance(steps, ratios, GAMMA),
    ):
        assert estimate.value == pytest.approx(value(TARGET), rel=0.02)
        assert not estimate.unreliable


def test_the_one_step_estimators_find_the_mean_reward(problem):
    steps, draws, ratios, expected = problem
    reward = Models(steps).reward()
    for estimate in (
        estimators.direct_method(reward, steps, draws),
        estimators.inverse_propensity(steps, ratios),
        estimators.doubly_robust(reward, steps, draws, ratios),
    ):
        assert estimate.value == pytest.approx(expected, rel=0.02)


def test_doubly_robust_estimators_need_only_one_of_their_models(problem):
    steps, draws, ratios, expected = problem
    models = Models(steps)
    reward, q = models.reward(), models.q(draws, GAMMA)
    bad_reward, bad_q = (dataclasses.replace(f, weights=f.weights / 2) for f in (reward, q))
    for model, logs in ((bad_reward, ratios), (reward, 0 * ratios)):
        found = estimators.doubly_robust(model, steps, draws, logs)
        assert found.value == pytest.approx(expected, rel=0.02)
    for model, logs in ((bad_q, ratios), (q, 0 * ratios)):
        found = estimators.sequential_doubly_robust(model, steps, draws, draws, logs, GAMMA)
        assert found.value == pytest.approx(value(TARGET), rel=0.02)


def test_collapsed_weights_are_marked(problem):
    steps, _, ratios, _ = problem
    even = estimators.weighted_importance(steps, 0 * ratios, GAMMA)
    assert even.effective_samples == pytest.approx(20_000) and not even.unreliable
    lopsided = np.random.default_rng(0).normal(0, 400, len(ratios))
    for found in (
        estimators.weighted_importance(steps, lopsided, GAMMA),
        estimators.inverse_propensity(steps, lopsided),
    ):
        assert found.unreliable and found.effective_samples < 2 and np.isfinite(found.value)


def test_only_actions_unlike_the_recorded_ones_are_marked_down():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(300, 2)), rng.normal(0, 0.1, (300, 9))
    support = Support(Steps(states, actions, None, states, None, np.arange(300) % 30))
    assert support.covers(actions) and not support.covers(actions + 0.5)
    assert (support.survival(actions, 0.04) == 1).all()
    assert (support.survival(actions + 0.5, 0.04) < 0.7).all()
    assert (support.survival(actions + 0.5, 0.0) == 1).all()


def test_the_clipped_density_sums_to_one():
    inside = np.linspace(-1, 1, 20_001)[1:-1, None]
    bounds = np.exp(clipped_log_density(np.array([[-1.0], [1.0]]), 0.9, 0.3))
    assert bounds[1] == pytest.approx(0.369, abs=1e-3)
    assert np.exp(
        clipped_log_density(inside, 0.9, 0.3)
    ).sum() * 1e-4 + bounds.sum() == pytest.approx(1, abs=1e-3)
