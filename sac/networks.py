"""The actor and the twin critics."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LOG_STD_MIN, LOG_STD_MAX = -5.0, 1.0


def mlp(sizes: Sequence[int], layer_norm: bool = False) -> nn.Sequential:
    """Linear layers of the given widths, with ReLUs between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        if layer_norm:
            layers.append(nn.LayerNorm(outputs, elementwise_affine=False))
        layers.append(nn.ReLU())
    return nn.Sequential(*layers, nn.Linear(sizes[-2], sizes[-1]))


class Actor(nn.Module):
    """A Gaussian policy, squashed into (-1, 1) by tanh."""

    def __init__(self, state_size: int, action_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.layers = mlp([state_size, *hidden, 2 * action_size])

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The Gaussian's mean and log standard deviation, the latter bounded smoothly."""
        mean, spread = self.layers(states).chunk(2, dim=-1)
        return mean, LOG_STD_MIN + (LOG_STD_MAX - LOG_STD_MIN) * torch.sigmoid(spread)


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions and their log-probabilities, reparameterised by standard normal `noise`."""
    unsquashed = mean + log_std.exp() * noise
    gaussian = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
    # log(1 - tanh(u)^2), in a form that stays finite where tanh saturates
    squashing = 2.0 * (math.log(2.0) - unsquashed - F.softplus(-2.0 * unsquashed))
    return torch.tanh(unsquashed), (gaussian - squashing).sum(dim=-1)


class TwinCritic(nn.Module):
    """Two independent estimates of an action's value."""

    def __init__(
        self, state_size: int, action_size: int, hidden: Sequence[int], layer_norm: bool
    ) -> None:
        super().__init__()
        sizes = [state_size + action_size, *hidden, 1]
        self.first, self.second = mlp(sizes, layer_norm), mlp(sizes, layer_norm)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        """Values of shape (2, batch)."""
        inputs = torch.cat((states, actions), dim=-1)
        return torch.stack((self.first(inputs), self.second(inputs))).squeeze(-1)
