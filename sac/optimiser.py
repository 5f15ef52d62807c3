"""Adam on a network whose weights lie in one flat tensor.

At these sizes a step costs what its operations cost to launch. With flat weights Adam, a target
update and a copy are one operation each, whatever the number of layers.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adam import adam


def flatten(network: nn.Module) -> Tensor:
    """Moves the network's weights into one tensor, of which its parameters become views."""
    weights = parameters_to_vector(network.parameters()).detach()
    vector_to_parameters(weights, network.parameters())
    return weights


class FlatAdam:
    """Owns a network's flat weights and gradients; each parameter's `grad` is a view of those."""

    def __init__(self, network: nn.Module) -> None:
        self.weights = flatten(network)
        self.gradients = torch.zeros_like(self.weights)
        parameters = list(network.parameters())
        parts = self.gradients.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)
        self.mean, self.variance = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps = torch.zeros((), device=self.weights.device)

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
