import copy

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from buffers import ReplayBuffer
from sac.agent import SAC
from sac.reference import FlatAdam
from sac.settings import SACSettings


def make(seed=0, fast=True, **settings):
    return SAC(5, 2, SACSettings(**{"hidden": (16, 16)} | settings), seed=seed, fast=fast)


def weights(network):
    return parameters_to_vector(network.parameters()).detach().clone()


def test_flat_adam_is_torchs_adam():
    ours = torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    flat, plain = FlatAdam(ours), torch.optim.Adam(theirs.parameters(), lr=0.1)
    for _ in range(3):
        for network in (ours, theirs):
            network.zero_grad(set_to_none=False)
            network(torch.ones(3)).square().sum().backward()
        flat.step(0.1)
        plain.step()
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=1e-6)


def test_targets_and_actor_move_at_their_intervals(batch):
    agent = make(tau=0.25, target_update_interval=2, actor_update_interval=2)
    rng = np.random.default_rng(0)
    before = weights(agent.target_critic)
    assert "policy" in agent.update(batch, rng)
    moved, actor = weights(agent.target_critic), weights(agent.actor)
    np.testing.assert_allclose(moved, 0.75 * before + 0.25 * weights(agent.critic), atol=1e-6)
    assert "policy" not in agent.update(batch, rng)
    assert torch.equal(weights(agent.target_critic), moved)
    assert torch.equal(weights(agent.actor), actor)


@pytest.mark.parametrize(("target", "direction"), [(-20.0, -1), (20.0, 1)])
def test_a_learned_temperature_moves_entropy_towards_its_target(batch, target, direction):
    agent = make(learn_alpha=True, alpha=0.1, lr=1e-3, target_entropy=target)
    agent.update(batch, np.random.default_rng(0))
    assert np.log(agent.alpha / 0.1) == pytest.approx(direction * 1e-3, rel=0.01)


def test_imitation_fades_to_its_floor():
    settings = SACSettings(imitation_weight=2, imitation_floor=0.01, imitation_fade=100)
    assert [settings.imitation_at(n) for n in (0, 50, 100, 999)] == pytest.approx(
        [2, 0.2, 0.02, 0.02]
    )


@pytest.mark.parametrize("fast", [False, True])
def test_a_loaded_agent_goes_on_exactly_as_the_saved_one(batch, fast):
    first, second = (make(seed, fast, learn_alpha=True) for seed in (0, 1))
    for _ in range(3):
        first.update(batch, np.random.default_rng(0))
    second.load_state(first.state())
    for agent in (first, second):
        for _ in range(3):
            agent.update(batch, np.random.default_rng(1))
    np.testing.assert_equal(first.state(), second.state())


def test_a_non_finite_loss_changes_no_weight(batch):
    agent = make()
    before = agent.state()
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        agent.update(batch._replace(returns=batch.returns * np.inf), np.random.default_rng(0))
    np.testing.assert_equal(agent.state(), before)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
)
def test_it_finds_the_best_action_of_a_bandit_without_demonstrations(device):
    rng, buffer, state = np.random.default_rng(0), ReplayBuffer(1, 2, 1000), np.ones(1, np.float32)
    settings = SACSettings(hidden=(32, 32), lr=3e-3, imitation_weight=0, actor_update_interval=1)
    agent, best = SAC(1, 2, settings, device=device), np.array([0.5, -0.3])
    for _ in range(600):
        action = agent.explore(state, rng)
        reward = -np.square(action - best).sum(keepdims=True)
        buffer.add(np.ones((2, 1)), action[None], reward, terminal=True)
        agent.update(buffer.sample(64, rng, gamma=0.9), rng)
    mean = np.mean([agent.explore(state, rng) for _ in range(100)], axis=0)
    np.testing.assert_allclose(mean, best, atol=0.12)


@pytest.mark.parametrize(("done", "rate"), [(0, 1.0), (5, 0.5), (10**6, 0.1)])
def test_the_tested_actor_is_an_average_that_keeps_close_at_first(batch, done, rate):
    agent = make(averaging=0.1, lr=0.1)
    agent.updates, before = done, weights(agent.average_actor)
    agent.update(batch, np.random.default_rng(0))
    expected = before + rate * (weights(agent.actor) - before)
    np.testing.assert_allclose(weights(agent.average_actor), expected, atol=1e-6)
    tested = agent.weights()["actor.layers.0.weight"].ravel()
    np.testing.assert_allclose(tested, expected[: len(tested)], atol=1e-6)


def first_step(agent, batch):
    """Adam's first step moves a weight by the learning rate."""
    before = weights(agent.actor)
    agent.update(batch, np.random.default_rng(0))
    return float(abs(weights(agent.actor) - before).max())


@pytest.mark.parametrize(
    ("done", "floor", "share"), [(0, 0.2, 1), (4500, 0.2, 0.5), (10**6, 0.2, 0.2), (10**6, 1, 1)]
)
def test_the_learning_rate_falls_with_practice_to_its_floor(batch, done, floor, share):
    agent = make(lr=0.01, lr_floor=floor)
    agent.load_state(agent.state() | {"counts": np.array([done, 0]), "critic.steps": done})
    assert first_step(agent, batch) == pytest.approx(0.01 * share, rel=1e-3)


@pytest.mark.parametrize("fast", [False, True])
def test_weights_from_another_run_start_at_the_full_learning_rate(batch, fast):
    agent = make(lr=0.01, fast=fast)
    agent.updates = 10**6
    assert first_step(agent, batch) == pytest.approx(0.01, rel=1e-3)


def test_the_two_backends_make_the_same_updates(batch):
    pair = [make(fast=fast, learn_alpha=True, entropy_backup=True) for fast in (False, True)]
    pair[1].load_state(pair[0].state())
    for agent in pair:
        rng = np.random.default_rng(0)
        for _ in range(6):
            agent.update(batch, rng)
    for name, expected in pair[0].state().items():
        np.testing.assert_allclose(pair[1].state()[name], expected, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("fast", [False, True])
def test_ignored_inputs_stay_ignored_unless_loaded_weights_read_them(batch, fast):
    def changed_columns(agent):
        before = agent.weights()
        agent.update(batch, np.random.default_rng(0))
        first = [name for name in before if name.endswith(".0.weight")]
        return {tuple((agent.weights()[n] != before[n]).any(axis=0)[:5].tolist()) for n in first}

    agent, again = (SAC(5, 2, make().settings, fast=fast, ignored={1, 3}) for _ in range(2))
    assert changed_columns(agent) == {(True, False, True, False, True)}
    assert not agent.weights()["actor.layers.0.weight"][:, [1, 3]].any()
    again.load_state(agent.state())
    again.updates = 0
    assert changed_columns(again) == {(True, False, True, False, True)}
    agent.load_state(make().state())
    assert changed_columns(agent) == {(True,) * 5}


def test_a_batch_of_another_width_is_refused(batch):
    with pytest.raises(ValueError, match=r"shape \(12, 5\), not \(12, 4\)"):
        make().update(batch._replace(states=batch.states[:, :4]), np.random.default_rng(0))
