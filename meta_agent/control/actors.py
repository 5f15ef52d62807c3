"""The actor of sac/networks.py in numpy, so that a trained policy runs without torch."""

from collections.abc import Mapping, Sequence

import numpy as np

Layers = Sequence[tuple[np.ndarray, np.ndarray]]


def actor_layers(weights: Mapping[str, np.ndarray]) -> Layers:
    """The actor's weights and biases, in order."""
    numbers = sorted({int(name.split(".")[2]) for name in weights if name.startswith("actor.")})
    return [
        (weights[f"actor.layers.{number}.weight"], weights[f"actor.layers.{number}.bias"])
        for number in numbers
    ]


def likeliest_action(layers: Layers, x: np.ndarray) -> np.ndarray:
    """What an actor does when tested, from one row of features or many."""
    *hidden, (last_weight, last_bias) = layers
    for weight, bias in hidden:
        x = np.maximum(x @ weight.T + bias, 0.0)
    return np.tanh(x @ last_weight.T + last_bias)[..., : len(last_bias) // 2].astype(np.float64)


def hidden_widths(weights: Mapping[str, np.ndarray]) -> tuple[int, ...]:
    """The widths of the actor's hidden layers."""
    return tuple(len(bias) for _, bias in actor_layers(weights)[:-1])
