"""Putting the estimators to work on a goal's recordings and a checkpoint's actor."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from buffers import Episode, Outcome
from meta_agent.control.weights import PolicyWeights
from meta_agent.studies.kernels import POLICY_PENALTY, policy_basis, ridge
from meta_agent.studies.offline import estimators
from meta_agent.studies.offline.estimators import CAUTION, Estimate, Models, Steps, Support
from wrappers.goals import Goal, GoalSet
from wrappers.goals.features import Features
from wrappers.goals.reward import Reward
from wrappers.kitchen.stock import MAX_STEPS
from wrappers.scene import Scene

SPREAD = 0.1
"""Importance weights need a density, so all but `fqe` judge the policy with this much noise."""
_DRAWS = 4
_MOST_STEPS = 5000
"""The steps used of each part of a goal's data. Beyond it, whole episodes are drawn at random."""


class Assessor:
    """Its models are fitted to one goal's `fitted`; the estimates are averages over `judged`."""

    def __init__(
        self,
        goal_set: GoalSet,
        fitted: Sequence[Episode],
        judged: Sequence[Episode],
        gamma: float,
        caution: float = CAUTION,
    ) -> None:
        scene, goal = goal_set.scene, goal_set[judged[0].goal]
        self._scene, self._name, self._gamma, self._caution = scene, goal.name, gamma, caution
        fitted, judged = _limited(fitted), _limited(judged)
        steps, self._judged = _steps(scene, goal, fitted), _steps(scene, goal, judged)
        self._observations = [
            np.concatenate([episode.observations[part] for episode in episodes])
            for episodes, part in ((fitted, np.s_[1:]), (judged, np.s_[:-1]), (judged, np.s_[1:]))
        ]
        self._features: dict[str, list[np.ndarray]] = {}
        self._models, self._support = Models(steps), Support(steps)
        self._reward = self._models.reward()
        self._behaviour = _fitted_log_probs(steps, self._judged)
        self.recorded = sum(episode.log_probs is not None for episode in judged) / len(judged)
        """The share of episodes whose action probabilities come from the data."""
        for episode, rows in zip(judged, self._judged.episodes, strict=True):
            if episode.log_probs is not None:
                self._behaviour[rows] = episode.log_probs

    def assess(self, weights: PolicyWeights) -> dict[str, Estimate]:
        actor = weights.actor(self._name)
        actions = [actor(rows) for rows in self._inputs(weights)]
        rng = np.random.default_rng(0)
        noisy = (rng.normal(mean, SPREAD, (_DRAWS, *mean.shape)) for mean in actions)
        fitted_next, draws, next_draws = (drawn.clip(-1, 1) for drawn in noisy)
        steps, gamma, reward = self._judged, self._gamma, self._reward
        discounts = gamma * self._support.survival(actions[0], self._caution)
        q = self._models.q(actions[0][None], discounts)
        noisy_q = self._models.q(fitted_next, discounts)
        ratios = clipped_log_density(steps.actions, actions[1], SPREAD) - self._behaviour
        value = estimators.fitted_q(q, steps, actions[1][None]).value
        return {
            "fqe": Estimate(value, unreliable=not self._support.covers(actions[0])),
            "sequential_doubly_robust": estimators.sequential_doubly_robust(
                noisy_q, steps, draws, next_draws, ratios, gamma
            ),
            "weighted_importance": estimators.weighted_importance(steps, ratios, gamma),
            "direct_method": estimators.direct_method(reward, steps, draws),
            "inverse_propensity": estimators.inverse_propensity(steps, ratios),
            "doubly_robust": estimators.doubly_robust(reward, steps, draws, ratios),
        }

    def _inputs(self, weights: PolicyWeights) -> list[np.ndarray]:
        """What an actor reads after each fitted step, and before and after each judged one.

        Features follow the goal as that run has it, since each run may have found its own handle.
        """
        goal, names = weights.goal_set[self._name], weights.controllers[self._name].inputs
        if (key := repr((goal.to_row(), names))) not in self._features:
            features = Features(self._scene, weights.observation)
            self._features[key] = [features(x, goal, names) for x in self._observations]
        return self._features[key]


def assess(assessors: Mapping[str, Assessor], weights: PolicyWeights) -> dict[str, Estimate]:
    """Each estimate's mean over the goals, with the sample size of the goal where it is worst."""
    by_goal = [assessor.assess(weights) for assessor in assessors.values()]
    combined = {}
    for name in by_goal[0]:
        parts = [estimates[name] for estimates in by_goal]
        worst = min(parts, key=lambda part: (not part.unreliable, part.effective_samples or 0))
        value = float(np.mean([part.value for part in parts]))
        combined[name] = dataclasses.replace(worst, value=value)
    return combined


def clipped_log_density(
    actions: np.ndarray, mean: np.ndarray, deviation: np.ndarray | float
) -> np.ndarray:
    """Under Gaussian noise clipped to [-1, 1], where a bound holds all the mass beyond it."""
    z = (actions.astype(np.float64) - mean) / deviation
    inside = -0.5 * z**2 - np.log(deviation) - 0.5 * math.log(2 * math.pi)
    beyond = torch.special.log_ndtr(torch.as_tensor(-np.sign(actions) * z)).numpy()
    return np.where(np.abs(actions) < 1, inside, beyond).sum(axis=1)


def _fitted_log_probs(fitted: Steps, judged: Steps) -> np.ndarray:
    """Under a behaviour policy that is a regression on the state, plus clipped noise."""
    basis = policy_basis(fitted.states)
    mean = basis(judged.states) @ ridge(basis(fitted.states), fitted.actions, POLICY_PENALTY)
    deviation = np.sqrt(np.square(judged.actions - mean).mean(axis=0)) + 1e-3
    return clipped_log_density(judged.actions, mean, deviation)


def _limited(episodes: Sequence[Episode]) -> list[Episode]:
    """About `_MOST_STEPS` of the episodes, a success among them, each cut to the step limit."""
    order = np.random.default_rng(0).permutation(len(episodes)).tolist()
    first_success = next((place for place in order if episodes[place].success), order[0])
    order.insert(0, order.pop(order.index(first_success)))
    kept, total = [], 0
    for episode in (episodes[place] for place in order):
        if total < _MOST_STEPS:
            kept.append(episode.part(np.arange(len(episode) + 1)[-MAX_STEPS - 1 :]))
            total += len(kept[-1])
    return kept


def _steps(scene: Scene, goal: Goal, episodes: Sequence[Episode]) -> Steps:
    """The episodes as transitions: in `full` features whatever the policy reads, and unshaped."""
    features, parts = Features(scene), []
    for episode in episodes:
        states, time = features(episode.observations, goal), np.arange(len(episode))
        ending = {"success": episode.success, "failure": episode.failure}
        rewards = Reward().of_attempt(goal, episode.observations, **ending)
        terminal = (time == time[-1]) & (episode.outcome != Outcome.TIMEOUT)
        parts.append((states[:-1], episode.actions, rewards, states[1:], terminal, time))
    return Steps(*map(np.concatenate, zip(*parts, strict=True)))
