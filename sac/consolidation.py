"""Elastic weight consolidation (Kirkpatrick et al., 2017) for an actor."""

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, jacrev
from torch.nn.utils import parameters_to_vector

from sac.networks import Actor


class Consolidation:
    """The penalty `strength * importance * (weight - anchor)^2`, summed over weights and tasks.

    A sum of such quadratics is one quadratic, so its memory does not grow with the tasks.
    """

    def __init__(self, strength: float) -> None:
        self._strength = strength
        self._importance = self._pull = torch.zeros(())
        self.size = 0
        """How many numbers it keeps."""

    def add(self, actor: Actor, states: np.ndarray) -> None:
        """Anchors the actor's weights as they are, by how much they matter in these states."""
        anchor, task = parameters_to_vector(actor.parameters()).detach(), importance(actor, states)
        self._importance, self._pull = self._importance + task, self._pull + task * anchor
        self.size = 2 * len(anchor)

    def gradient(self, weights: Tensor) -> Tensor:
        """The penalty's gradient at these flat weights."""
        return 2 * self._strength * (self._importance * weights - self._pull)


def importance(actor: Actor, states: np.ndarray) -> Tensor:
    """Each weight's mean squared effect on the likeliest action.

    That is the diagonal of the Fisher information of a policy with a fixed spread, and it puts the
    penalty in the units of the imitation loss.
    """
    weights = {name: part.detach() for name, part in actor.named_parameters()}

    def action(weights: dict[str, Tensor], state: Tensor) -> Tensor:
        return torch.tanh(functional_call(actor, weights, state)[0])

    total = torch.zeros_like(parameters_to_vector(weights.values()))
    for state in torch.as_tensor(states, device=total.device):
        effects = jacrev(action)(weights, state).values()
        total += torch.cat([effect.square().mean(dim=0).flatten() for effect in effects])
    return total / len(states)
