"""A controller that learns, by reinforcement, how amenable each sample is to imitation.

It scores samples from 0 to 1, and each is kept with that probability. A predictor is fitted to
what is kept. The reward is how far that predictor's score-weighted performance on validation
episodes exceeds its recent average. No label says which samples are bad.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from buffers import Episode
from checkpoints.migrations import Arrays
from meta_agent.studies.curation.predictor import Predictor, basis_for, cross_validated_errors, fit
from meta_agent.studies.kernels import POLICY_PENALTY, Basis, ridge
from sac.networks import mlp

ROUNDS = 1500
_HIDDEN, _LEARNING_RATE, _MEMORY = 32, 3e-3, 20
_KEPT, _THRIFT = 0.7, 20.0
_WINDOW = 9
_MOST_SAMPLES = 3000
"""The samples in a round. If there are more, it learns from a random part of them."""


@dataclass(frozen=True)
class SampleScorer:
    """One goal's controller. It scores a sample by its `cues`, which rest on the predictor."""

    predictor: Predictor
    network: nn.Sequential
    centre: np.ndarray
    scale: np.ndarray

    def score(self, episode: Episode, errors: np.ndarray | None = None) -> float:
        """The mean score of its samples. For an episode that the predictor was fitted to, give
        cross-validated `errors`."""
        errors = self.predictor.errors(episode) if errors is None else errors
        with torch.no_grad():
            return float(self.logits(cues(episode, errors)).sigmoid().mean())

    def logits(self, rows: np.ndarray) -> torch.Tensor:
        inputs = torch.as_tensor((rows - self.centre) / self.scale, dtype=torch.float32)
        return self.network(inputs)[:, 0]

    def arrays(self, goal: str) -> Arrays:
        """As a checkpoint stores it, under this goal's name."""
        own = {"weights": self.predictor.weights, "centre": self.centre, "scale": self.scale}
        network = {name: part.numpy() for name, part in self.network.state_dict().items()}
        basis = vars(self.predictor.basis)
        return {f"{goal}/own": own, f"{goal}/basis": basis, f"{goal}/network": network}

    @classmethod
    def from_arrays(cls, arrays: Arrays, goal: str) -> "SampleScorer":
        own, basis, weights = (arrays[f"{goal}/{group}"] for group in ("own", "basis", "network"))
        network = mlp([len(own["centre"]), len(weights["0.bias"]), 1])
        network.load_state_dict({name: torch.tensor(part) for name, part in weights.items()})
        return cls(Predictor(Basis(**basis), own["weights"]), network, own["centre"], own["scale"])


def cues(episode: Episode, errors: np.ndarray) -> np.ndarray:
    """For each sample, the logarithms of how far its action lies from the predicted one, and from
    the action before; and of how far it lies from the prediction on average, and persistently."""

    def around(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, ((_WINDOW // 2,) * 2, (0, 0)), mode="edge")
        return np.lib.stride_tricks.sliding_window_view(padded, _WINDOW, axis=0).mean(axis=2)

    jerks = np.diff(episode.actions, axis=0, prepend=episode.actions[:1])
    parts = errors**2, jerks**2, around(errors**2), around(errors) ** 2
    sizes = [size for part in parts for size in (part.mean(axis=1), part.max(axis=1))]
    return np.log(np.column_stack(sizes) + 1e-3)


def train_controller(
    episodes: Sequence[Episode], validation: np.ndarray, seed: int
) -> tuple[SampleScorer, list[float]]:
    """REINFORCE on these episodes, of which `validation` marks some. Also gives their scores."""
    rng, basis = np.random.default_rng(seed), basis_for(episodes)
    errors = cross_validated_errors(basis, episodes)
    rows = np.concatenate([cues(*pair) for pair in zip(episodes, errors, strict=True)])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = mlp([rows.shape[1], _HIDDEN, 1])
    for last in list(network.parameters())[-2:]:
        nn.init.zeros_(last)  # it starts with no preference
    controller = SampleScorer(fit(basis, episodes), network, rows.mean(0), rows.std(0) + 1e-6)

    lengths = [len(episode) for episode in episodes]
    judging = np.repeat(validation, lengths)
    usable = np.repeat([episode.success for episode in episodes], lengths)
    chosen = rng.permutation(np.flatnonzero(usable))[:_MOST_SAMPLES]
    states = np.concatenate([episode.observations[:-1] for episode in episodes])[chosen]
    actions = np.concatenate([episode.actions for episode in episodes])[chosen]
    _reinforce(controller, rows[chosen], basis(states), actions, judging[chosen], rng)
    return controller, [controller.score(*pair) for pair in zip(episodes, errors, strict=True)]


def _reinforce(
    controller: SampleScorer,
    rows: np.ndarray,
    features: np.ndarray,
    actions: np.ndarray,
    judging: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """The scores move the reward in two ways: through what is kept, whose gradient REINFORCE
    estimates, and as the validation weights, whose gradient is exact.

    Left alone they would fall to zero for all but the easiest samples, so their mean is held up.
    """
    optimiser = torch.optim.Adam(controller.network.parameters(), _LEARNING_RATE)
    features, average = features.astype(np.float32), None
    for _ in range(ROUNDS):
        logits = controller.logits(rows)
        scores = logits.sigmoid()
        kept = (rng.random(len(rows)) < scores.detach().numpy()) & ~judging
        weights = ridge(features[kept], actions[kept], POLICY_PENALTY)
        losses = np.square(features[judging] @ weights - actions[judging]).mean(axis=1)
        shares = (scores[judging] + 1e-6) / (scores[judging] + 1e-6).sum()
        performance = -torch.log(shares @ torch.as_tensor(losses, dtype=shares.dtype) + 1e-9)
        average = performance.item() if average is None else average
        reward = performance.item() - average
        average += reward / _MEMORY

        choices = torch.distributions.Bernoulli(logits=logits[~judging], validate_args=False)
        log_probability = choices.log_prob(torch.as_tensor(kept[~judging]).float()).sum()
        shortfall = torch.relu(_KEPT - scores.mean())
        optimiser.zero_grad()
        (_THRIFT * shortfall**2 - reward * log_probability - performance).backward()
        optimiser.step()
