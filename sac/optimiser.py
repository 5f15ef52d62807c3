"""Adam on a network whose weights lie in one flat tensor.

At these sizes a step costs what its operations cost to launch. With flat weights Adam, a target
update and a copy are one operation each, whatever the number of layers.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam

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
        adam(
            [self.weights],
            [self.gradients],
            [self.mean],
            [self.variance],
            [],
            [self.steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        torch.set_flush_denormal(False)
