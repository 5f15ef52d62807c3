"""Soft actor-critic (Haarnoja et al., 2018), with a fading imitation term."""

import copy
import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from brigade_errors import DivergedError
from buffers import Batch
from sac import edits
from sac.fast import FastGradients
from sac.losses import ReferenceGradients
from sac.networks import Actor, TwinCritic
from sac.optimiser import FlatAdam, flatten
from sac.settings import SACSettings

FIRST_SPREAD = 0.2
"""The bias that starts the actor's standard deviation at about 0.18."""
_PULL = 0.15
"""The error in an action beyond which the offline imitation term grows only linearly."""


class SAC:
    """One controller. It holds no random state: whatever draws noise is handed a generator.

    `fast` chooses the hand-written CPU gradients over the autograd reference, unless that has been
    edited.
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
    ) -> None:
        self.settings = settings = settings or SACSettings()
        self.state_size, self.action_size, self.device = state_size, action_size, device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.actor = Actor(state_size, action_size, settings.hidden).to(device)
            sizes = state_size, action_size, settings.hidden
            self.critic = TwinCritic(*sizes, settings.layer_norm).to(device)
        if settings.imitation_weight:  # explore near what was imitated
            nn.init.constant_(list(self.actor.parameters())[-1][action_size:], FIRST_SPREAD)
        self.average_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self._average_weights = flatten(self.average_actor)
        self._target_weights = flatten(self.target_critic)
        temperature = nn.ParameterList([torch.tensor([math.log(settings.alpha)], device=device)])
        self.optimisers = {
            "actor": FlatAdam(self.actor),
            "critic": FlatAdam(self.critic),
            "log_alpha": FlatAdam(temperature),
        }
        kind = (
            FastGradients
            if fast and edits.GRADIENTS_NOW == edits.GRADIENTS_AS_COPIED
            else ReferenceGradients
        )
        self.gradients = kind(self.actor, self.critic, self.target_critic)
        self.updates = 0
        self.imitation_updates = 0
        self.actor_penalty: Callable[[Tensor], Tensor] | None = None
        """Gives the gradient of a further term in the actor's losses, from its flat weights."""

    @property
    def alpha(self) -> float:
        """The temperature."""
        if self.settings.learn_alpha:
            return math.exp(self.optimisers["log_alpha"].weights.item())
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

    improve = offline_update
    """Another name for `offline_update`."""

    def state(self) -> dict[str, np.ndarray]:
        """A copy of everything that learning changes."""
        arrays = {name: part.cpu().numpy().copy() for name, part in self._tensors().items()}
        return arrays | {"counts": np.array([self.updates, self.imitation_updates], np.int64)}

    def load_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `state`."""
        for name, part in self._tensors().items():
            part.copy_(torch.tensor(arrays[name]))
        self.updates, self.imitation_updates = arrays["counts"].tolist()

    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the critics, and of the averaged actor, which is the one to test and deploy."""
        networks = nn.ModuleDict({"actor": self.average_actor, "critic": self.critic})
        return {name: part.cpu().numpy().copy() for name, part in networks.state_dict().items()}

    def load_weights(
        self, weights: Mapping[str, np.ndarray], target: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Takes up what `weights` gave, or a part of it; and other target critics, if given."""
        for actor, critic, source in (
            (self.actor, self.critic, weights),
            (self.average_actor, self.target_critic, {**weights, **(target or {})}),
        ):
            tensors = {name: torch.tensor(part) for name, part in source.items()}
            nn.ModuleDict({"actor": actor, "critic": critic}).load_state_dict(tensors, strict=False)

    def _average(self, updates: int) -> None:
        """While there have been few updates, the average keeps close behind them."""
        rate = max(self.settings.averaging, 30 / (updates + 30))
        self._average_weights.lerp_(self.optimisers["actor"].weights, rate)

    def _step_critic(self, batch: Batch, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        noise = rng.standard_normal(batch.actions.shape, np.float32)
        metrics = self.gradients.of_critic(batch, noise, self.alpha * settings.entropy_backup)
        self._apply("critic", metrics)
        if self.updates % settings.target_update_interval == 0:
            self._target_weights.lerp_(self.optimisers["critic"].weights, settings.tau)
        return metrics

    def _step_temperature(self, entropy: float) -> dict[str, float]:
        """The loss is log(alpha) * (entropy - target): alpha falls while entropy is in excess."""
        if not self.settings.learn_alpha:
            return {"entropy_loss": 0.0}
        excess = entropy - self.settings.target_entropy
        metrics = {"entropy_loss": math.log(self.alpha) * excess}
        self.optimisers["log_alpha"].gradients.fill_(excess)
        self._apply("log_alpha", metrics)
        return metrics

    def _apply(self, name: str, metrics: dict[str, float]) -> None:
        if not math.isfinite(sum(metrics.values())):
            raise DivergedError(f"the {name}'s loss is not finite")
        optimiser = self.optimisers[name]
        if name == "actor" and self.actor_penalty:
            optimiser.gradients += self.actor_penalty(optimiser.weights)
        optimiser.step(self.settings.lr)

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {"average_actor": self._average_weights, "target_critic": self._target_weights}
        for name, optimiser in self.optimisers.items():
            for part in ("weights", "mean", "variance", "steps"):
                tensors[f"{name}.{part}"] = getattr(optimiser, part)
        return tensors
