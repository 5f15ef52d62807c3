"""A goal's replay buffer: a ring of the controller's own experience, beside its demonstrations."""

from collections import deque
from typing import NamedTuple

import numpy as np

from brigade_errors import InputError
from buffers.augmentation import Augmentation

# A row is a state, an action and these three. The next row holds its next state.
_REWARD, _STEPS_LEFT, _CONTINUES = -3, -2, -1


class Batch(NamedTuple):
    """Float32 n-step transitions. The critic's target is `returns + discounts * Q(next_states)`."""

    states: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_states: np.ndarray
    demonstrations: int
    """How many of the leading rows are demonstrations."""


class _Ring:
    """Rows in order of arrival, the oldest dropped at `capacity`. Its memory grows as it fills."""

    def __init__(self, width: int, capacity: int) -> None:
        self.rows = np.empty((0, width), np.float32)
        self.size = 0
        self._capacity, self._added = capacity, 0
        # An episode's last state has no row. It is kept under the count of rows up to there.
        self._last_states: dict[int, np.ndarray] = {}
        self._ends: deque[int] = deque()

    def extend(self, rows: np.ndarray, last_state: np.ndarray) -> None:
        rows = rows[-self._capacity :]
        self.size = min(self.size + len(rows), self._capacity)
        if self.size > len(self.rows):
            room = min(self.size * 5 // 4, self._capacity)
            self.rows.resize((room, self.rows.shape[1]), refcheck=False)
        self.rows[(self._added + np.arange(len(rows))) % self._capacity] = rows
        self._added += len(rows)
        self._last_states[self._added] = last_state.astype(np.float32)
        self._ends.append(self._added)
        while self._ends[0] <= self._added - self.size:
            del self._last_states[self._ends.popleft()]

    def draw(
        self, count: int, n_step: int, state_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """Runs of up to `n_step` rows in an episode: first row, rewards, length, state after."""
        numbers = rng.integers(self._added - self.size, self._added, count)
        first = self.rows[numbers % self._capacity]
        steps_left = first[:, _STEPS_LEFT].astype(np.intp)
        steps, ahead = np.minimum(steps_left, n_step), np.arange(n_step + 1)
        places = (numbers[:, None] + np.minimum(ahead, steps_left[:, None] - 1)) % self._capacity
        rewards = self.rows[places[:, :-1], _REWARD] * (ahead[:-1] < steps[:, None])
        after = self.rows[places[:, -1], :state_size]
        for row in np.flatnonzero(steps == steps_left).tolist():
            after[row] = self._last_states[numbers[row] + steps[row]]
        return first, rewards, steps, after


class ReplayBuffer:
    """Holds up to `capacity` transitions, and any number of demonstrations, which stay for good."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        capacity: int,
        augmentation: Augmentation | None = None,
    ) -> None:
        if capacity < 1:
            raise InputError(f"a replay buffer's capacity must be at least 1, not {capacity}")
        self.capacity, self.augmentation = capacity, augmentation or Augmentation()
        self._state_size, width = state_size, state_size + action_size + 3
        self._own, self._shown = _Ring(width, capacity), _Ring(width, 2**62)

    def __len__(self) -> int:
        return self._own.size + self._shown.size

    @property
    def nbytes(self) -> int:
        """The memory that its rows take."""
        return self._own.rows.nbytes + self._shown.rows.nbytes

    def add(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        *,
        terminal: bool,
        demonstration: bool = False,
    ) -> None:
        """Stores an episode: T + 1 states, T actions and T rewards.

        `terminal` is false for a time-out, whose value is then bootstrapped from its last state.
        """
        if not all(np.isfinite(part).all() for part in (states, actions, rewards)):
            raise InputError("an episode with NaN or infinite values can't be stored")
        steps_left, continues = np.arange(len(actions), 0, -1), np.full(len(actions), not terminal)
        rows = np.column_stack((states[:-1], actions, rewards, steps_left, continues))
        (self._shown if demonstration else self._own).extend(rows, states[-1])

    def sample(
        self,
        size: int,
        rng: np.random.Generator,
        *,
        gamma: float,
        n_step: int = 1,
        demonstration_share: float | None = None,
    ) -> Batch:
        """Draws an augmented batch. With no `demonstration_share`, all rows are equally likely."""
        if not len(self):
            raise InputError("the replay buffer is empty; add an episode before sampling")
        if demonstration_share is None or not (self._own.size and self._shown.size):
            shown = int(rng.binomial(size, self._shown.size / len(self)))
        else:
            shown = round(size * demonstration_share)
        draws = [
            ring.draw(count, n_step, self._state_size, rng)
            for ring, count in ((self._shown, shown), (self._own, size - shown))
            if count
        ]
        first, rewards, steps, after = map(np.concatenate, zip(*draws, strict=True))
        powers = np.float32(gamma) ** np.arange(n_step + 1, dtype=np.float32)
        goes_on = np.maximum(first[:, _CONTINUES], steps < first[:, _STEPS_LEFT])
        augment = self.augmentation
        return Batch(
            states=augment.states(first[:, : self._state_size], rng),
            actions=augment.actions(first[:, self._state_size : _REWARD], rng),
            returns=augment.rewards(rewards @ powers[:-1]),
            discounts=powers[steps] * goes_on,
            next_states=augment.next_states(after, rng),
            demonstrations=shown,
        )
