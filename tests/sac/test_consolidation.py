import numpy as np
import pytest
import torch

from buffers import Batch
from sac.agent import SAC
from sac.consolidation import Consolidation, importance
from sac.settings import SACSettings

SETTINGS = SACSettings(hidden=(16,), lr=3e-3)


def lesson(rng, side, action):
    """The first two inputs say which of two tasks it is."""
    states = np.column_stack((np.eye(2)[[side] * 32], rng.normal(0, 0.1, 32))).astype(np.float32)
    zeros = np.zeros(32, np.float32)
    return Batch(states, np.full((32, 1), action, np.float32), zeros, zeros, states, 32)


def action(agent, states):
    with torch.no_grad():
        return torch.tanh(agent.actor(torch.as_tensor(states))[0])


def test_importance_is_the_squared_effect_on_the_action():
    agent = SAC(3, 2, SETTINGS)
    states = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    found, weights = importance(agent.actor, states), agent.optimisers["actor"].weights
    for place in found.topk(5).indices:
        before = action(agent, states)
        weights[place] += 1e-3
        slopes = (action(agent, states) - before) / 1e-3
        weights[place] -= 1e-3
        assert found[place].item() == pytest.approx(slopes.square().mean().item(), rel=0.02)


@pytest.mark.parametrize("fast", [False, True])
def test_it_keeps_a_first_task_that_plain_training_loses(fast):
    errors = []
    for strength in (0.0, 30.0):
        agent, rng = SAC(3, 1, SETTINGS, fast=fast), np.random.default_rng(0)
        for _ in range(150):
            agent.imitate(lesson(rng, 0, 0.5), rng, critic=False)
        consolidation, first = Consolidation(strength), lesson(rng, 0, 0.5).states
        consolidation.add(agent.actor, first)
        agent.actor_penalty = consolidation.gradient
        for _ in range(300):
            agent.imitate(lesson(rng, 1, -0.5), rng, critic=False)
        assert (action(agent, lesson(rng, 1, 0).states) + 0.5).abs().mean() < 0.1
        errors.append((action(agent, first) - 0.5).abs().mean())
    assert errors[1] < errors[0] / 3


def test_offline_steps_follow_the_majority_of_the_actions():
    agent, rng = SAC(3, 1, SETTINGS, fast=True), np.random.default_rng(0)
    for _ in range(400):
        batch = lesson(rng, 0, 0.8)
        batch.actions[:10] = -0.8
        agent.offline_update(batch, rng, imitation=2.0)
    assert action(agent, batch.states).mean() > 0.65  # the mean of the actions is 0.3
    assert (agent.updates, agent.imitation_updates) == (0, 400)
