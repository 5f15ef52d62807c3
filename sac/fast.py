"""The fast backend: a controller's numbers as numpy vectors, which sac/kernels.py works on.

It needs no torch, which would double a worker's memory and its time to start.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from brigade_errors import InputError
from buffers import Batch
from sac import kernels
from sac.settings import ADVANTAGE_RAMP, FIRST_SPREAD, LEAST_ADVANTAGE, SACSettings


class FastBackend:
    """Stands in for `reference.ReferenceBackend`, member for member."""

    def __init__(self, state_size: int, action_size: int, settings: SACSettings, seed: int) -> None:
        actor = state_size, *settings.hidden, 2 * action_size
        critic = state_size + action_size, *settings.hidden, 1
        stride = 3 if settings.layer_norm else 2
        self.shapes = {
            "actor": _shapes("layers", actor, 2),
            "critic": _shapes("first", critic, stride) | _shapes("second", critic, stride),
        }
        rng = np.random.default_rng(seed)
        weights = {
            "actor": _initial(actor, rng),
            "critic": np.concatenate((_initial(critic, rng), _initial(critic, rng))),
            "log_alpha": np.array([math.log(settings.alpha)], np.float32),
        }
        if settings.imitation_weight:
            weights["actor"][-action_size:] = FIRST_SPREAD
        self.vectors = {
            "average_actor": weights["actor"].copy(),
            "target_critic": weights["critic"].copy(),
        }
        for name, vector in weights.items():
            self.vectors |= {f"{name}.weights": vector, f"{name}.steps": np.zeros((), np.float32)}
            for part in ("gradients", "mean", "variance"):
                self.vectors[f"{name}.{part}"] = np.zeros_like(vector)
        widths = np.array(actor), np.array(critic)
        options = settings.layer_norm, settings.filtered_weights
        self.gradients = FastGradients(self.vectors, *widths, *options)

    def read(self, name: str) -> np.ndarray:
        return self.vectors[name].copy()

    def write(self, name: str, values: np.ndarray) -> None:
        self.vectors[name][...] = values

    def step(self, network: str, lr: float) -> None:
        vectors, steps = self.vectors, self.vectors[f"{network}.steps"]
        steps[()] = count = float(steps) + 1
        parts = [vectors[f"{network}.{p}"] for p in ("weights", "gradients", "mean", "variance")]
        kernels.adam(parts[0], parts[1], parts[2], parts[3], count, float(lr))

    def follow(self, follower: str, network: str, rate: float) -> None:
        kernels.follow(self.vectors[follower], self.vectors[f"{network}.weights"], float(rate))


@dataclass
class FastGradients:
    """Stands in for `losses.ReferenceGradients`, method for method."""

    vectors: dict[str, np.ndarray]
    actor_widths: np.ndarray
    critic_widths: np.ndarray
    layer_norm: bool
    filtered_weights: tuple[float, float] = (0.0, 0.0)
    _judged: tuple[Batch, np.ndarray, np.ndarray, np.ndarray] | None = None
    """The critics' last batch, with its checked states and actions, and its targets."""
    _workspace: tuple[int, np.ndarray] | None = None

    def of_critic(self, batch: Batch, noise: np.ndarray, alpha: float) -> dict[str, float]:
        states, actions, returns, discounts, next_states = self._arrays(batch)
        first, second, targets = kernels.critic_gradients(
            self.vectors["actor.weights"],
            self.actor_widths,
            self.vectors["critic.weights"],
            self.vectors["target_critic"],
            self.critic_widths,
            self.layer_norm,
            (states, actions, returns, discounts, next_states),
            _dense(noise, actions.shape),
            float(alpha),
            self.vectors["critic.gradients"],
            self._traces(len(states)),
        )
        self._judged = batch, states, actions, targets
        return {"critic_1": first, "critic_2": second}

    def of_actor(
        self, batch: Batch, noise: np.ndarray, alpha: float, imitation: float
    ) -> dict[str, float]:
        if self._judged and self._judged[0] is batch:
            _, states, actions, targets = self._judged
        else:
            states, actions, *_ = self._arrays(batch)
            targets = np.full(len(states), -np.inf, np.float32)  # no action has an advantage
        loss, entropy = kernels.actor_gradients(
            self.vectors["actor.weights"],
            self.actor_widths,
            self.vectors["critic.weights"],
            self.critic_widths,
            self.layer_norm,
            (states, actions, targets, int(batch.demonstrations)),
            _dense(noise, actions.shape),
            float(alpha),
            (float(imitation), *self.filtered_weights),
            (LEAST_ADVANTAGE, ADVANTAGE_RAMP),
            self.vectors["actor.gradients"],
            self._traces(len(states)),
        )
        return {"policy": loss, "entropy": entropy}

    def of_imitation(self, batch: Batch) -> dict[str, float]:
        states, actions, *_ = self._arrays(batch)
        actor, out = self.vectors["actor.weights"], self.vectors["actor.gradients"]
        traces = self._traces(len(states))
        loss = kernels.imitation_gradients(actor, self.actor_widths, states, actions, out, traces)
        return {"imitation": loss}

    def sample(self, states: np.ndarray, noise: np.ndarray) -> np.ndarray:
        state, action = self._table_shapes(len(states))
        actor, widths = self.vectors["actor.weights"], self.actor_widths
        traces = kernels.workspace(1, len(states), widths)
        return kernels.sample(actor, widths, _dense(states, state), _dense(noise, action), traces)

    def _traces(self, rows: int) -> np.ndarray:
        """The kernels' workspace for a batch of this size, which is kept for the next one."""
        if self._workspace is None or self._workspace[0] != rows:
            widths = np.maximum(self.actor_widths, self.critic_widths)
            self._workspace = rows, kernels.workspace(3, rows, widths)
        return self._workspace[1]

    def _arrays(self, batch: Batch) -> list[np.ndarray]:
        size = len(batch.states)
        state, action = self._table_shapes(size)
        return list(map(_dense, batch[:5], (state, action, (size,), (size,), state)))

    def _table_shapes(self, rows: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The shapes of so many states, and of so many actions."""
        return (rows, int(self.actor_widths[0])), (rows, int(self.actor_widths[-1]) // 2)


def _dense(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An array in the one form that the kernels are compiled for. They don't check its bounds."""
    if values.shape != shape:
        raise InputError(f"this controller needs an array of shape {shape}, not {values.shape}")
    return np.ascontiguousarray(values, np.float32)


def _shapes(prefix: str, widths: tuple[int, ...], stride: int) -> dict[str, tuple[int, ...]]:
    """The parameters of `networks.mlp`, in which every `stride`-th module is a linear layer."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        name = f"{prefix}.{stride * layer}"
        shapes |= {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}
    return shapes


def _initial(widths: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Weights and biases from the distribution that `torch.nn.Linear` starts with."""
    layers = [
        rng.uniform(-1.0, 1.0, (inputs + 1) * outputs) / math.sqrt(inputs)
        for inputs, outputs in itertools.pairwise(widths)
    ]
    return np.concatenate(layers, dtype=np.float32)
