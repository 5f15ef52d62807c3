"""Augmentation at sampling time. It returns new arrays, so stored data stays as it was."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Augmentation:
    """Noise on states and actions, and a factor on rewards.

    By default the noise is uniform, with the given half-widths, and actions stay within [-1, 1].
    With `gaussian` it is the tutorials' noise: its standard deviation is the given ratio times the
    batch's mean absolute value, next states get none, and actions are not clipped.
    """

    state_noise: float = 0.0
    action_noise: float = 0.0
    reward_scale: float = 1.0
    gaussian: bool = False

    def states(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._jittered(states, self.state_noise, rng)

    def next_states(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return states if self.gaussian else self.states(states, rng)

    def actions(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        jittered = self._jittered(actions, self.action_noise, rng)
        return np.clip(jittered, -1.0, 1.0) if self.action_noise and not self.gaussian else jittered

    def rewards(self, rewards: np.ndarray) -> np.ndarray:
        return rewards * self.reward_scale

    def _jittered(self, values: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
        if not size:
            return values
        if self.gaussian:
            deviation = size * float(np.abs(values).mean())
            return values + rng.standard_normal(values.shape, np.float32) * deviation
        return values + (rng.random(values.shape, np.float32) - 0.5) * (2.0 * size)
