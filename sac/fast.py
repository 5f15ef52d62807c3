"""The gradients of `sac.losses`, derived by hand and computed in numpy, for the CPU.

A 128 by 128 product takes about as long as autograd spends on recording it. Here the networks'
own memory is read and written through numpy views, and only what is needed is computed.
"""

import math

import numpy as np
from torch import nn

from buffers import Batch
from sac.networks import LOG_STD_MAX, LOG_STD_MIN, Actor, TwinCritic

_LOG_STD_RANGE = LOG_STD_MAX - LOG_STD_MIN
_LAYER_NORM_EPSILON = 1e-5


class _Mlp:
    """The forward and backward passes of `networks.mlp`."""

    def __init__(self, network: nn.Sequential) -> None:
        linears = [layer for layer in network if isinstance(layer, nn.Linear)]
        self._normalised = any(isinstance(layer, nn.LayerNorm) for layer in network)
        self._layers = [(a.weight.detach().numpy(), a.bias.detach().numpy()) for a in linears]
        self._gradients = [
            (a.weight.grad.numpy(), a.bias.grad.numpy())
            for a in linears
            if a.weight.grad is not None and a.bias.grad is not None
        ]
        self._constants: dict[tuple[tuple[int, ...], float], np.ndarray] = {}

    def forward(self, x: np.ndarray) -> np.ndarray:
        self._inputs, self._norms = [x], []
        for weight, bias in self._layers[:-1]:
            x = x @ weight.T
            x += bias
            if self._normalised:
                x -= (x @ self._full(bias.shape, 1 / bias.size))[:, None]
                scale = (np.vecdot(x, x) / bias.size + _LAYER_NORM_EPSILON)[:, None] ** -0.5
                x *= scale
                self._norms.append((x, scale))
            x = np.maximum(x, self._full(x.shape, 0.0))  # thrice as fast as against a scalar
            self._inputs.append(x)
        weight, bias = self._layers[-1]
        return x @ weight.T + bias

    def backward(self, d: np.ndarray) -> None:
        """Writes the weights' gradients, given the gradient `d` at the last forward's output."""
        ones = self._full((len(d),), 1.0)
        for layer in reversed(range(len(self._layers))):
            weight_gradient, bias_gradient = self._gradients[layer]
            np.matmul(d.T, self._inputs[layer], out=weight_gradient)
            np.matmul(ones, d, out=bias_gradient)
            if layer:
                d = self._back_through(layer, d, slice(None))

    def input_gradient(self, d: np.ndarray, rows: np.ndarray, last: int) -> np.ndarray:
        """The gradient at the `last` inputs, for the chosen rows of the last forward pass."""
        for layer in range(len(self._layers) - 1, 0, -1):
            d = self._back_through(layer, d, rows)
        return d @ self._layers[0][0][:, -last:]

    def _back_through(self, layer: int, d: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """From a linear layer's output back to that of the one before."""
        d = np.dot(d, self._layers[layer][0])
        d *= self._inputs[layer][rows] > 0
        if self._normalised:
            x, scale = (part[rows] for part in self._norms[layer - 1])
            width = x.shape[1]
            along = np.vecdot(d, x) / width
            d -= (d @ self._full((width,), 1 / width))[:, None]
            d -= x * along[:, None]
            d *= scale
        return d

    def _full(self, shape: tuple[int, ...], value: float) -> np.ndarray:
        if (shape, value) not in self._constants:
            self._constants[shape, value] = np.full(shape, value, np.float32)
        return self._constants[shape, value]


class FastGradients:
    """Stands in for `losses.ReferenceGradients`, method for method."""

    def __init__(self, actor: Actor, critic: TwinCritic, target_critic: TwinCritic) -> None:
        self._actor = _Mlp(actor.layers)
        self._critics = _Mlp(critic.first), _Mlp(critic.second)
        self._targets = _Mlp(target_critic.first), _Mlp(target_critic.second)

    def of_critic(self, batch: Batch, noise: np.ndarray, alpha: float) -> dict[str, float]:
        mean, log_std = self.gaussian(batch.next_states)
        unsquashed = mean + np.exp(log_std) * noise
        inputs = np.concatenate((batch.next_states, np.tanh(unsquashed)), axis=1)
        next_values = np.minimum(*(target.forward(inputs)[:, 0] for target in self._targets))
        if alpha:
            next_values -= alpha * _log_probs(unsquashed, log_std, noise)
        targets = batch.returns + batch.discounts * next_values

        inputs, metrics = np.concatenate((batch.states, batch.actions), axis=1), {}
        for name, critic in zip(("critic_1", "critic_2"), self._critics, strict=True):
            errors = critic.forward(inputs)[:, 0] - targets
            critic.backward(errors[:, None] * (2 / len(errors)))
            metrics[name] = float(errors @ errors) / len(errors)
        return metrics

    def of_actor(
        self, batch: Batch, noise: np.ndarray, alpha: float, imitation: float
    ) -> dict[str, float]:
        size, action_size = noise.shape
        mean, log_std = self.gaussian(batch.states)
        deviation = np.exp(log_std) * noise
        actions = np.tanh(mean + deviation)
        entropy = -float(_log_probs(mean + deviation, log_std, noise).mean())

        # Each row's gradient flows through the lower of its two critics only.
        inputs = np.concatenate((batch.states, actions), axis=1)
        first, second = (critic.forward(inputs)[:, 0] for critic in self._critics)
        d_actions = np.empty_like(actions)
        for critic, lower in zip(self._critics, (first <= second, ~(first <= second)), strict=True):
            rows = np.flatnonzero(lower)
            d_values = np.full((len(rows), 1), -1 / size, np.float32)
            d_actions[rows] = critic.input_gradient(d_values, rows, action_size)
        loss = -alpha * entropy - float(np.minimum(first, second).mean())

        # d(log_prob)/d(unsquashed) is 2 tanh(unsquashed), and d(log_prob)/d(log_std) is -1.
        d_mean = d_actions * (1 - actions * actions) + (2 * alpha / size) * actions
        d_log_std = d_mean * deviation - alpha / size
        if shown := batch.demonstrations:
            error, d_error = _imitation(mean[:shown], batch.actions[:shown])
            loss += imitation * error
            d_mean[:shown] += imitation * d_error
        d_spread = d_log_std * (log_std - LOG_STD_MIN) * (LOG_STD_MAX - log_std) / _LOG_STD_RANGE
        self._actor.backward(np.concatenate((d_mean, d_spread), axis=1))
        return {"policy": loss, "entropy": entropy}

    def of_imitation(self, batch: Batch) -> dict[str, float]:
        error, d_mean = _imitation(self.gaussian(batch.states)[0], batch.actions)
        self._actor.backward(np.concatenate((d_mean, np.zeros_like(d_mean)), axis=1))
        return {"imitation": error}

    def sample(self, states: np.ndarray, noise: np.ndarray) -> np.ndarray:
        mean, log_std = self.gaussian(states)
        return np.tanh(mean + np.exp(log_std) * noise)

    def gaussian(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the log standard deviation, as `Actor.forward` gives them."""
        outputs = self._actor.forward(states)
        half = outputs.shape[1] // 2
        sigmoid = 0.5 + 0.5 * np.tanh(0.5 * outputs[:, half:])
        return outputs[:, :half], LOG_STD_MIN + _LOG_STD_RANGE * sigmoid


def _log_probs(unsquashed: np.ndarray, log_std: np.ndarray, noise: np.ndarray) -> np.ndarray:
    size = np.abs(unsquashed)
    squashing = 2 * (math.log(2) - size - np.log(1 + np.exp(-2 * size)))
    return (-0.5 * noise * noise - log_std - 0.5 * math.log(2 * math.pi) - squashing).sum(axis=1)


def _imitation(mean: np.ndarray, shown: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean squared error of the most likely actions, and its gradient at `mean`."""
    likeliest = np.tanh(mean)
    errors = likeliest - shown
    gradient = errors * (1 - likeliest * likeliest) * (2 / errors.size)
    return float(np.vdot(errors, errors)) / errors.size, gradient
