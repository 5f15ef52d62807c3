"""The Muon optimiser of Jordan and others (2024), which makes each layer's update orthogonal.

The student learns about twice as much from a step with it as with Adam. `torch.optim.Muon` takes no
convolutions, and always computes in bfloat16, which many processors only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315
"""The coefficients of a polynomial that takes all singular values towards 1."""


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to the size of Adam's, so that the two can share a learning rate."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0})
        self._weight_decay, self._dtype = weight_decay, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            matrix = weight.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self._dtype)
            size = 0.2 * max(matrix.shape) ** 0.5
            weight.mul_(1 - group["lr"] * self._weight_decay)
            weight.sub_(orthogonalised(matrix).reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values near 1, by five Newton-Schulz iterations."""
    if len(matrix) > len(matrix.T):
        return orthogonalised(matrix.T).T
    (a, b, c), x = _QUINTIC, matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
