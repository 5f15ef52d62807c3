"""The reference backend: a controller's numbers in torch, on any device, trained by autograd.

At these sizes a step costs what its operations cost to launch. With flat weights Adam, a target
update and a copy are one operation each, whatever the number of layers.
"""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam

from sac.losses import ReferenceGradients
from sac.networks import Actor, TwinCritic
from sac.settings import FIRST_SPREAD, SACSettings

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
PARTS = ("weights", "gradients", "mean", "variance", "steps")
"""The tensors of a `FlatAdam`."""


def flatten(network: nn.Module, weights: Tensor | None = None) -> Tensor:
    """Makes the network's parameters views of one tensor: of `weights`, or of a copy of its own."""
    if weights is None:
        weights = parameters_to_vector(network.parameters()).detach()
    vector_to_parameters(weights, network.parameters())
    return weights


class FlatAdam:
    """Owns a network's flat weights and gradients; each parameter's `grad` is a view of those.

    It works in the tensors of `given`, if there are any, which are named as in `PARTS`.
    """

    def __init__(self, network: nn.Module, given: Mapping[str, Tensor] | None = None) -> None:
        given = given or {}
        self.weights = flatten(network, given.get("weights"))
        self.gradients, self.mean, self.variance = (
            given.get(part, torch.zeros_like(self.weights))
            for part in ("gradients", "mean", "variance")
        )
        self.steps = given.get("steps", torch.zeros((), device=self.weights.device))
        parameters = list(network.parameters())
        parts = self.gradients.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)

    def step(self, lr: float) -> None:
        """Applies the gradients."""
        # The moments of idle weights decay into subnormal floats, on which processors crawl.
        torch.set_flush_denormal(True)
        tensors = [self.weights], [self.gradients], [self.mean], [self.variance]
        adam(*tensors, [], [self.steps], lr=lr, fused=True, amsgrad=False, maximize=False, **_ADAM)
        torch.set_flush_denormal(False)


class ReferenceBackend:
    """Holds the networks and their optimisers. Given `shared`, which are the `vectors` of a fast
    backend, it is a view of that one's memory."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        settings: SACSettings,
        seed: int,
        device: str = "cpu",
        shared: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.actor = Actor(state_size, action_size, settings.hidden).to(device)
            sizes = state_size, action_size, settings.hidden
            self.critic = TwinCritic(*sizes, settings.layer_norm).to(device)
        if settings.imitation_weight:
            nn.init.constant_(list(self.actor.parameters())[-1][action_size:], FIRST_SPREAD)
        self.average_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        temperature = nn.ParameterList([torch.tensor([math.log(settings.alpha)], device=device)])
        networks = {"actor": self.actor, "critic": self.critic, "log_alpha": temperature}

        given = {name: torch.from_numpy(vector) for name, vector in (shared or {}).items()}
        self.vectors: dict[str, Tensor] = {
            "average_actor": flatten(self.average_actor, given.get("average_actor")),
            "target_critic": flatten(self.target_critic, given.get("target_critic")),
        }
        """All that learning changes, as flat vectors, of which the parameters are views."""
        self.optimisers = {}
        for name, network in networks.items():
            own = {part: given[f"{name}.{part}"] for part in PARTS if given}
            self.optimisers[name] = optimiser = FlatAdam(network, own)
            self.vectors |= {f"{name}.{part}": getattr(optimiser, part) for part in PARTS}
        self.shapes = {
            name: {label: tuple(part.shape) for label, part in networks[name].named_parameters()}
            for name in ("actor", "critic")
        }
        """Each network's parameters, in the order in which its vectors hold them."""
        judges = self.critic, self.target_critic
        self.gradients = ReferenceGradients(self.actor, *judges, settings.filtered_weights)

    def read(self, name: str) -> np.ndarray:
        """A copy of one of the vectors."""
        return self.vectors[name].cpu().numpy().copy()

    def write(self, name: str, values: np.ndarray) -> None:
        """Overwrites one of the vectors."""
        self.vectors[name].copy_(torch.tensor(values))

    def step(self, network: str, lr: float) -> None:
        """Applies a network's gradients, by Adam."""
        self.optimisers[network].step(lr)

    def follow(self, follower: str, network: str, rate: float) -> None:
        """Moves a vector by this share of the way to a network's weights."""
        self.vectors[follower].lerp_(self.optimisers[network].weights, rate)
