"""The small imitation predictor by which demonstrations are judged.

The episodes that it is given hold features in place of their observations.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buffers import Episode
from meta_agent.studies.kernels import POLICY_PENALTY, Basis, policy_basis, solve


@dataclass(frozen=True)
class Predictor:
    """Kernel regression from states to actions."""

    basis: Basis
    weights: np.ndarray

    def errors(self, shown: Episode) -> np.ndarray:
        """The actions shown less those predicted, (T, 9)."""
        return shown.actions - self.basis(shown.observations[:-1]) @ self.weights


def basis_for(episodes: Sequence[Episode]) -> Basis:
    """Covers the successes, since only they are imitated."""
    states = np.concatenate([episode.observations[:-1] for episode in episodes if episode.success])
    return policy_basis(states)


def fit(basis: Basis, episodes: Sequence[Episode]) -> Predictor:
    """Imitates the successes among these episodes."""
    return Predictor(basis, solve(*_products(basis, episodes), POLICY_PENALTY))


def cross_validated_errors(basis: Basis, episodes: Sequence[Episode]) -> list[np.ndarray]:
    """Each episode's errors under a predictor that was fitted to all the others."""
    gram, moments = _products(basis, episodes)
    errors = []
    for episode in episodes:
        own_gram, own_moments = _products(basis, [episode])
        weights = solve(gram - own_gram, moments - own_moments, POLICY_PENALTY)
        errors.append(Predictor(basis, weights).errors(episode))
    return errors


def _products(basis: Basis, episodes: Sequence[Episode]) -> tuple[np.ndarray, np.ndarray]:
    size = basis.whitening.shape[1]
    gram, moments = np.zeros((size, size)), np.zeros((size, episodes[0].actions.shape[1]))
    for episode in episodes:
        if episode.success:
            features = basis(episode.observations[:-1])
            gram += features.T @ features
            moments += features.T @ episode.actions
    return gram, moments
