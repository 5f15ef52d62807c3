"""Off-policy estimators: what a policy is worth, judged from another policy's episodes.

Three estimate the discounted return from an episode's start: fitted Q evaluation, the sequential
doubly robust estimator, and weighted importance sampling. Three treat each step as a bandit
problem, and estimate the mean reward of one step taken from the logged states: the direct method,
inverse propensity scoring, and the doubly robust estimator.

This module knows arrays, and nothing of kitchens.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meta_agent.studies.kernels import Basis, solve, spread

_STATE_WIDTH, _ACTION_WIDTH = 0.5, 3.0
"""The kernel's reach, as a share of the data's spread. Q is close to linear in the action."""
_CENTRES, _PENALTY = 600, 0.03
_TOLERANCE, _MOST_ITERATIONS = 1e-5, 500
_FEWEST_EFFECTIVE, _LEAST_SHARE = 5.0, 0.1


@dataclass(frozen=True)
class Steps:
    """Logged episodes, end to end: N rows each."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminal: np.ndarray
    """Whether nothing could follow the step. After a time-out something could have."""
    time: np.ndarray
    """The step's number in its episode, from 0."""

    @cached_property
    def episodes(self) -> list[slice]:
        starts = [*np.flatnonzero(self.time == 0).tolist(), len(self.time)]
        return list(map(slice, starts, starts[1:]))


@dataclass(frozen=True)
class Estimate:
    value: float
    effective_samples: float | None = None
    """How many equally weighted samples its importance weights are worth, if it has any."""
    samples: int = 0
    unreliable: bool = False


@dataclass(frozen=True)
class Function:
    """A fitted function of state and action."""

    basis: Basis
    weights: np.ndarray
    low: float
    high: float

    def __call__(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        similarities = self.basis.similarities(np.hstack((states, actions)))
        return np.clip(similarities @ self.weights, self.low, self.high)


class Models:
    """Regressions on some steps' states and actions."""

    def __init__(self, steps: Steps) -> None:
        self._steps, inputs = steps, np.hstack((steps.states, steps.actions))
        parts = (steps.states, _STATE_WIDTH), (steps.actions, _ACTION_WIDTH)
        scale = [np.full(part.shape[1], 1 / (width * spread(part))) for part, width in parts]
        self._basis = Basis.over(inputs, np.concatenate(scale), _CENTRES)
        features = self._basis(inputs)
        self._fit = self._basis.whitening @ solve(features.T @ features, features.T, _PENALTY)
        """Takes targets to the weights of the basis's centres."""

    def reward(self) -> Function:
        """The learned reward model."""
        rewards = self._steps.rewards
        return Function(self._basis, self._fit @ rewards, min(0, rewards.min()), rewards.max())

    def q(self, next_actions: np.ndarray, gamma: np.ndarray | float) -> Function:
        """Fitted Q evaluation (Le et al., 2019) of the policy that takes `next_actions`.

        Those are (draws, N, action size): one draw for a deterministic policy, else several. Q is
        regressed on reward plus discounted next Q, again and again, until it stops changing.
        The discount may differ from step to step.
        """
        steps = self._steps
        inputs = (np.hstack((steps.next_states, draw)) for draw in next_actions)
        onward = sum(map(self._basis.similarities, inputs)) / len(next_actions)
        # Where only final steps pay, nothing is worth more than one of them.
        repeats = 1 / max(1 - np.max(gamma), 1e-3) if steps.rewards[~steps.terminal].any() else 1
        low, high = repeats * min(0, steps.rewards.min()), repeats * max(0, steps.rewards.max())
        targets, discounts = steps.rewards, gamma * ~steps.terminal
        for _ in range(_MOST_ITERATIONS):
            weights, before = self._fit @ targets, targets
            targets = steps.rewards + discounts * np.clip(onward @ weights, low, high)
            if np.abs(targets - before).max() < _TOLERANCE:
                break
        return Function(self._basis, weights, low, high)


def mean_over(function: Function, states: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Its expectation in each state, over a policy's (draws, N, action size) actions."""
    return np.mean([function(states, actions) for actions in draws], axis=0)


def fitted_q(q: Function, steps: Steps, draws: np.ndarray) -> Estimate:
    """The fitted value of the episodes' first states."""
    first = steps.time == 0
    return Estimate(float(mean_over(q, steps.states[first], draws[:, first]).mean()))


def direct_method(reward: Function, steps: Steps, draws: np.ndarray) -> Estimate:
    """The modelled reward of the policy's actions."""
    return Estimate(float(mean_over(reward, steps.states, draws).mean()))


def inverse_propensity(steps: Steps, log_ratios: np.ndarray) -> Estimate:
    """Logged rewards, each times how much likelier the policy is to take the logged action."""
    return _weighted(np.mean(_ratios(log_ratios) * steps.rewards), log_ratios)


def doubly_robust(
    reward: Function, steps: Steps, draws: np.ndarray, log_ratios: np.ndarray
) -> Estimate:
    """The direct method, corrected by the model's reweighted errors (Dudík et al., 2011)."""
    correction = _ratios(log_ratios) * (steps.rewards - reward(steps.states, steps.actions))
    return _weighted(direct_method(reward, steps, draws).value + correction.mean(), log_ratios)


def sequential_doubly_robust(
    q: Function,
    steps: Steps,
    draws: np.ndarray,
    next_draws: np.ndarray,
    log_ratios: np.ndarray,
    gamma: float,
) -> Estimate:
    """The fitted value, corrected by Q's reweighted Bellman errors (Jiang and Li, 2016)."""
    onward = gamma * ~steps.terminal * mean_over(q, steps.next_states, next_draws)
    errors = gamma**steps.time * (steps.rewards + onward - q(steps.states, steps.actions))
    corrections = [_ratios(log_ratios[part].cumsum()) @ errors[part] for part in steps.episodes]
    value = fitted_q(q, steps, draws).value + np.mean(corrections)
    return _weighted(value, _by_episode(log_ratios, steps))


def weighted_importance(steps: Steps, log_ratios: np.ndarray, gamma: float) -> Estimate:
    """The episodes' returns, averaged by how much likelier the policy is to play each."""
    returns = _by_episode(gamma**steps.time * steps.rewards, steps)
    logs = _by_episode(log_ratios, steps)
    return _weighted(np.average(returns, weights=np.exp(logs - logs.max())), logs)


def _by_episode(values: np.ndarray, steps: Steps) -> np.ndarray:
    return np.add.reduceat(values, np.flatnonzero(steps.time == 0))


def _ratios(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(logs, 50.0))  # finite, even in TensorBoard's float32


def _weighted(value: float, log_weights: np.ndarray) -> Estimate:
    """With Kish's effective sample size: unreliable if a few samples carry most of the weight."""
    weights, count = np.exp(log_weights - log_weights.max()), len(log_weights)
    effective = float(weights.sum() ** 2 / (weights @ weights))
    collapsed = effective < max(_FEWEST_EFFECTIVE, _LEAST_SHARE * count)
    return Estimate(float(value), effective, count, collapsed)


CAUTION = 0.15
_NEIGHBOURS = 16
_FOLLOWING, _FEWEST_FOLLOWED = 3.0, 2


class Support:
    """How far a policy strays from the actions that were taken near each of the next states.

    A regression happily extrapolates a high value for an action that nobody ever took. Fitted Q
    evaluation therefore counts straying as a risk of failing there and then.
    """

    def __init__(self, steps: Steps) -> None:
        self._episodes = steps.episodes
        self._near_next = steps.actions[_nearest(steps.next_states, steps.states, _NEIGHBOURS)]
        others = _nearest(steps.states, steps.states, _NEIGHBOURS + 1)[:, 1:]
        self._usual = max(float(np.median(_gaps(steps.actions[others], steps.actions))), 1e-3)

    def survival(self, next_actions: np.ndarray, caution: float) -> np.ndarray:
        """The chance of going on after each step. It is 1 up to half the usual squared gap between
        recorded actions, which is where a noiseless copy of their policy would lie."""
        return np.exp(-caution * np.maximum(self._straying(next_actions) - 0.5, 0.0))

    def covers(self, next_actions: np.ndarray) -> bool:
        """Whether the policy keeps near the recorded actions along some of the episodes."""
        straying = self._straying(next_actions)
        followed = sum(straying[part].mean() < _FOLLOWING for part in self._episodes)
        return bool(followed >= _FEWEST_FOLLOWED)

    def _straying(self, next_actions: np.ndarray) -> np.ndarray:
        return _gaps(self._near_next, next_actions) / self._usual


def _nearest(rows: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """For each row, the places of the nearest, in order."""
    lengths = np.vecdot(among, among)
    parts = np.array_split(rows, 1 + len(rows) // 500)
    return np.concatenate([np.argsort(lengths - 2 * part @ among.T)[:, :count] for part in parts])


def _gaps(neighbours: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return np.square(neighbours - actions[:, None]).mean(axis=2).min(axis=1)
