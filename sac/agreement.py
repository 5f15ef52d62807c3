"""The start-up check that the fast gradients are still those of the reference."""

import sys

import numpy as np

from buffers import Batch
from sac import edits
from sac.agent import SAC
from sac.settings import SACSettings


def fast_matches_reference(settings: SACSettings) -> bool:
    """Whether the reference's files are unedited, and the two agree on one random batch.

    The batch catches a reference that was changed at run time, by patching. One that has never been
    imported can't have been.
    """
    if edits.gradients_edited():
        return False
    if "sac.networks" not in sys.modules:
        return True
    rng, size, state_size, action_size = np.random.default_rng(0), 16, 12, 3

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    states, next_states = 3 * normal(2, size, state_size)
    actions, noise = np.tanh(normal(size, action_size)), normal(size, action_size)
    discounts = np.float32(0.9) * (np.arange(size) % 4 > 0)
    batch = Batch(states, actions, 3 * normal(size), discounts, next_states, size // 4)
    reference, fast = (SAC(state_size, action_size, settings, fast=kind) for kind in (False, True))
    state = reference.state()
    state["target_critic"] *= 1.1  # so that mixing it up with the critic would show
    if any(state[name].shape != part.shape for name, part in fast.state().items()):
        return False

    def results(agent: SAC) -> list[np.ndarray]:
        agent.load_state(state)
        found = []
        for method, network, arguments in (
            ("of_critic", "critic", (batch, noise, 0.3)),
            ("of_actor", "actor", (batch, noise, 0.3, 0.7)),
            ("of_imitation", "actor", (batch,)),
        ):
            metrics = getattr(agent.gradients, method)(*arguments)
            found.append(np.array([metrics[name] for name in sorted(metrics)]))
            found.append(agent.optimisers[network].gradients.numpy().copy())
        return found

    return all(
        ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max()
        for ours, theirs in zip(results(fast), results(reference), strict=True)
    )
