"""Soft actor-critic (Haarnoja et al., 2018), with a fading imitation term."""

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from brigade_errors import DivergedError, InputError
from buffers import Batch
from sac import edits
from sac.fast import FastBackend
from sac.settings import SACSettings

if TYPE_CHECKING:
    from torch import Tensor

    from sac.reference import ReferenceBackend

_PULL = 0.15
"""The error in an action beyond which the offline imitation term grows only linearly."""
_FOLLOWERS = {"actor": "average_actor", "critic": "target_critic"}


class SAC:
    """One controller. It holds no random state: whatever draws noise is handed a generator.

    A backend holds its numbers and computes its gradients. `fast` chooses the compiled one for the
    CPU over the autograd reference, unless that has been edited.

    The networks start with zero weights on the `ignored` places of a state, and keep them at zero.
    Loaded weights that do read those places go on learning from them. `inputs` names each
    number of a state, for whoever makes the states.
    """

    def __init__(
        self,
        state_size: int,
        action_size: int,
        settings: SACSettings | None = None,
        *,
        seed: int = 0,
        device: str = "cpu",
        fast: bool = False,
        ignored: Collection[int] = (),
        inputs: Sequence[str] = (),
    ) -> None:
        self.inputs = tuple(inputs)
        self.settings = settings = settings or SACSettings()
        self.state_size, self.action_size, self.device = state_size, action_size, device
        self._seed, self._fast = seed, None
        if fast and device == "cpu" and not edits.gradients_edited():
            self._fast = FastBackend(state_size, action_size, settings, seed)
        self._backend = self._fast or self._reference
        self.gradients = self._backend.gradients
        self.updates = 0
        self.imitation_updates = 0
        self.actor_penalty: Callable[[Tensor], Tensor] | None = None
        """Gives the gradient of a further term in the actor's losses, from its flat weights."""
        self._ignored = {name: self._weights_on(name, sorted(ignored)) for name in _FOLLOWERS}
        for network, follower in _FOLLOWERS.items():
            for name in (f"{network}.weights", follower):
                self._backend.vectors[name][self._ignored[network]] = 0.0
        self._frozen = dict(self._ignored)

    # These are torch's modules and optimisers, whichever backend does the work.
    actor = property(lambda self: self._reference.actor)
    critic = property(lambda self: self._reference.critic)
    average_actor = property(lambda self: self._reference.average_actor)
    target_critic = property(lambda self: self._reference.target_critic)
    optimisers = property(lambda self: self._reference.optimisers)

    @property
    def alpha(self) -> float:
        """The temperature."""
        if self.settings.learn_alpha:
            return math.exp(float(self._backend.vectors["log_alpha.weights"][0]))
        return self.settings.alpha

    def explore(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An action drawn from the trained actor."""
        noise = rng.standard_normal((1, self.action_size), np.float32)
        return self.gradients.sample(state[None], noise)[0]

    def update(self, batch: Batch, rng: np.random.Generator) -> dict[str, float]:
        """A critic step and, when they are due, actor and temperature steps. Returns the losses."""
        settings = self.settings
        metrics = self._step_critic(batch, rng)
        if self.updates % settings.actor_update_interval == 0:
            noise = rng.standard_normal(batch.actions.shape, np.float32)
            imitation = settings.imitation_at(self.updates)
            metrics |= self.gradients.of_actor(batch, noise, self.alpha, imitation)
            self._apply("actor", metrics)
            self._average(self.updates)
            metrics |= self._step_temperature(metrics["entropy"])
        self.updates += 1
        return metrics

    def imitate(self, batch: Batch, rng: np.random.Generator, *, critic: bool) -> dict[str, float]:
        """A step of behaviour cloning. With `critic`, the critics learn the batch's values too."""
        metrics = self.gradients.of_imitation(batch)
        self._apply("actor", metrics)
        self._average(self.imitation_updates)
        self.imitation_updates += 1
        return metrics | self._step_critic(batch, rng) if critic else metrics

    def offline_update(
        self, batch: Batch, rng: np.random.Generator, imitation: float
    ) -> dict[str, float]:
        """A behaviour-regularised step, for frozen data: the imitation term keeps this weight.

        That term is Huber's loss here, by way of targets that lie no further than `_PULL` from the
        actor's own action: a minority of wrong actions then can't drag it off the majority's.
        The step counts as imitation, so the term's fading begins only with practice.
        """
        metrics = self._step_critic(batch, rng)
        own = self.gradients.sample(batch.states, np.zeros_like(batch.actions))
        batch = batch._replace(actions=np.clip(batch.actions, own - _PULL, own + _PULL))
        noise = rng.standard_normal(batch.actions.shape, np.float32)
        metrics |= self.gradients.of_actor(batch, noise, self.alpha, imitation)
        self._apply("actor", metrics)
        self._average(self.imitation_updates)
        self.imitation_updates += 1
        return metrics

    def state(self) -> dict[str, np.ndarray]:
        """A copy of everything that learning changes."""
        arrays = {name: self._backend.read(name) for name in self._kept}
        return arrays | {"counts": np.array([self.updates, self.imitation_updates], np.int64)}

    def load_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `state`."""
        for name in self._kept:
            self._backend.write(name, arrays[name])
        self.updates, self.imitation_updates = arrays["counts"].tolist()
        self._freeze_if_zero()

    def parameters_in(self, network: str, vector: np.ndarray) -> dict[str, np.ndarray]:
        """Views of the named parameters in a flat vector of the `actor` or the `critic`."""
        shapes = self._backend.shapes[network]
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}

    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the critics, and of the averaged actor, which is the one to test and deploy."""
        return {
            f"{network}.{name}": part
            for network, vector in (("actor", "average_actor"), ("critic", "critic.weights"))
            for name, part in self.parameters_in(network, self._backend.read(vector)).items()
        }

    def load_weights(
        self, weights: Mapping[str, np.ndarray], target: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Takes up what `weights` gave, or a part of it; and other target critics, if given."""
        followed = {**weights, **(target or {})}
        for network, name, source in (
            ("actor", "actor.weights", weights),
            ("critic", "critic.weights", weights),
            ("actor", "average_actor", followed),
            ("critic", "target_critic", followed),
        ):
            vector = self._backend.read(name)
            for label, part in self.parameters_in(network, vector).items():
                given = source.get(f"{network}.{label}", part)
                if given.shape != part.shape:
                    raise InputError(f"{network}.{label} has shape {given.shape}, not {part.shape}")
                part[...] = given
            self._backend.write(name, vector)
        self._freeze_if_zero()

    @functools.cached_property
    def _reference(self) -> "ReferenceBackend":
        """The torch backend. Beside the fast one it is only a view, made when first asked for."""
        from sac.reference import ReferenceBackend

        sizes, shared = (self.state_size, self.action_size), self._fast and self._fast.vectors
        return ReferenceBackend(*sizes, self.settings, self._seed, self.device, shared or None)

    @property
    def _kept(self) -> list[str]:
        return [name for name in self._backend.vectors if not name.endswith("gradients")]

    def _weights_on(self, network: str, inputs: list[int]) -> np.ndarray:
        """Where a network's flat vector has the first layers' weights on these inputs."""
        places = np.arange(len(self._backend.vectors[f"{network}.weights"]))
        width = self.state_size + (self.action_size if network == "critic" else 0)
        found = [
            part[:, inputs].ravel()
            for name, part in self.parameters_in(network, places).items()
            if name.endswith(".0.weight") and part.shape[1:] == (width,)
        ]
        return np.concatenate([places[:0], *found])

    def _freeze_if_zero(self) -> None:
        self._frozen = {
            network: places[self._backend.read(f"{network}.weights")[places] == 0]
            for network, places in self._ignored.items()
        }

    def _average(self, updates: int) -> None:
        self._backend.follow("average_actor", "actor", self.settings.averaging_at(updates))

    def _step_critic(self, batch: Batch, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        noise = rng.standard_normal(batch.actions.shape, np.float32)
        metrics = self.gradients.of_critic(batch, noise, self.alpha * settings.entropy_backup)
        self._apply("critic", metrics)
        if self.updates % settings.target_update_interval == 0:
            self._backend.follow("target_critic", "critic", settings.tau)
        return metrics

    def _step_temperature(self, entropy: float) -> dict[str, float]:
        """The loss is log(alpha) * (entropy - target): alpha falls while entropy is in excess."""
        if not self.settings.learn_alpha:
            return {"entropy_loss": 0.0}
        excess = entropy - self.settings.target_entropy
        metrics = {"entropy_loss": math.log(self.alpha) * excess}
        self._backend.vectors["log_alpha.gradients"][0] = excess
        self._apply("log_alpha", metrics)
        return metrics

    def _apply(self, name: str, metrics: dict[str, float]) -> None:
        if not math.isfinite(sum(metrics.values())):
            raise DivergedError(f"the {name}'s loss is not finite")
        if name == "actor" and self.actor_penalty:
            optimiser = self.optimisers[name]
            optimiser.gradients += self.actor_penalty(optimiser.weights)
        if len(self._frozen.get(name, ())):
            self._backend.vectors[f"{name}.gradients"][self._frozen[name]] = 0.0
        # Weights from another run bring their count of updates, but not Adam's. They have something
        # new to learn, so their learning rate starts afresh.
        in_this_run = min(self.updates, int(self._backend.vectors["critic.steps"]))
        self._backend.step(name, self.settings.lr_at(in_this_run))
