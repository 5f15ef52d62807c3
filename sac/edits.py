"""Telling whether sac/losses.py or sac/networks.py has been edited.

Two things copy those files by hand: the gradients in sac/fast.py, and the numpy actor that tests
and exports run. Neither copy is used once its original differs from the text that it was made from.
Whoever changes an original and its copy together should update the digests here.
"""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from sac import losses, networks

GRADIENTS_AS_COPIED = "80eadd2d32ec"
ACTOR_AS_COPIED = "de4e2dbeef44"


def _digest(*code: Any) -> str:
    return hashlib.sha256("".join(map(inspect.getsource, code)).encode()).hexdigest()[:12]


GRADIENTS_NOW = _digest(losses, networks)
ACTOR_NOW = _digest(networks.mlp, networks.Actor, networks.squashed_sample)


def torch_actor(
    weights: Mapping[str, np.ndarray], inputs: int, outputs: int, hidden: Sequence[int]
) -> Callable[[np.ndarray], np.ndarray]:
    """The likeliest action of an actor with these weights, by sac/networks.py as it stands."""
    with torch.random.fork_rng(devices=[]):
        actor = networks.Actor(inputs, outputs, hidden).eval().requires_grad_(False)
    own = {name: part for name, part in weights.items() if name.startswith("actor.")}
    actor.load_state_dict({n.removeprefix("actor."): torch.tensor(p) for n, p in own.items()})

    def act(features: np.ndarray) -> np.ndarray:
        mean, log_std = actor(torch.as_tensor(features).reshape(-1, inputs))
        actions, _ = networks.squashed_sample(mean, log_std, torch.zeros_like(mean))
        return actions.double().numpy().reshape(*features.shape[:-1], outputs)

    return act
