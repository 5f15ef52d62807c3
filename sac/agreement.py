"""The start-up check that the fast gradients are still those of the reference."""

import numpy as np

from buffers import Batch
from sac import edits
from sac.agent import SAC
from sac.fast import FastGradients
from sac.settings import SACSettings


def fast_matches_reference(settings: SACSettings) -> bool:
    """Whether the reference's files are unedited, and the two agree on one random batch.

    The batch catches a reference that was changed at run time, by patching.
    """
    if edits.GRADIENTS_NOW != edits.GRADIENTS_AS_COPIED:
        return False
    rng, size, state_size, action_size = np.random.default_rng(0), 16, 12, 3

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    states, next_states = 3 * normal(2, size, state_size)
    actions, noise = np.tanh(normal(size, action_size)), normal(size, action_size)
    discounts = np.float32(0.9) * (np.arange(size) % 4 > 0)
    batch = Batch(states, actions, 3 * normal(size), discounts, next_states, size // 4)
    agent = SAC(state_size, action_size, settings)
    for target in agent.target_critic.parameters():  # so that mixing the two up would show
        target.mul_(1.1)

    def results(gradients: object) -> list[np.ndarray]:
        found = []
        for method, network, arguments in (
            ("of_critic", "critic", (batch, noise, 0.3)),
            ("of_actor", "actor", (batch, noise, 0.3, 0.7)),
            ("of_imitation", "actor", (batch,)),
        ):
            metrics = getattr(gradients, method)(*arguments)
            found.append(np.array([metrics[name] for name in sorted(metrics)]))
            found.append(agent.optimisers[network].gradients.numpy().copy())
        return found

    reference = results(agent.gradients)
    try:
        fast = results(FastGradients(agent.actor, agent.critic, agent.target_critic))
    except (AttributeError, IndexError, TypeError, ValueError):  # the networks have been reshaped
        return False
    return all(
        ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max()
        for ours, theirs in zip(fast, reference, strict=True)
    )
