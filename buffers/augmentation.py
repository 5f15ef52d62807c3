"""Augmentation at sampling time. It returns new arrays, so stored data stays as it was."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Augmentation:
    """Uniform noise of the given half-widths on states and actions, and a factor on rewards."""

    state_noise: float = 0.0
    action_noise: float = 0.0
    reward_scale: float = 1.0

    def states(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _jittered(states, self.state_noise, rng)

    def actions(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.action_noise:
            return actions
        return np.clip(_jittered(actions, self.action_noise, rng), -1.0, 1.0)

    def rewards(self, rewards: np.ndarray) -> np.ndarray:
        return rewards * self.reward_scale


def _jittered(values: np.ndarray, half_width: float, rng: np.random.Generator) -> np.ndarray:
    if not half_width:
        return values
    return values + (rng.random(values.shape, np.float32) - 0.5) * (2.0 * half_width)
