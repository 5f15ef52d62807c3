"""How far a policy strays from what the recordings tried.

A regression happily extrapolates a high value for an action that nobody ever took. Fitted Q
evaluation therefore counts straying as a risk of failing there and then.
"""

import numpy as np

from meta_agent.studies.offline.estimators import Steps

CAUTION = 0.15
_NEIGHBOURS = 16
_FOLLOWING, _FEWEST_FOLLOWED = 3.0, 2


class Support:
    """Knows the actions that were taken near each of the steps' next states."""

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
