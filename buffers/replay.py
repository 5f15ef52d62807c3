"""A goal's replay buffer: a ring of the controller's own experience, beside its demonstrations."""

from typing import NamedTuple

import numpy as np

from buffers.augmentation import Augmentation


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
        self._capacity, self._end = capacity, 0

    def extend(self, rows: np.ndarray) -> None:
        rows = rows[-self._capacity :]
        self.size = min(self.size + len(rows), self._capacity)
        if self.size > len(self.rows):
            room = min(self.size * 5 // 4, self._capacity)
            self.rows.resize((room, self.rows.shape[1]), refcheck=False)
        self.rows[(self._end + np.arange(len(rows))) % self._capacity] = rows
        self._end = (self._end + len(rows)) % self._capacity

    def place(self, ages: np.ndarray) -> np.ndarray:
        """Where rows are stored, counting from the oldest."""
        return (self._end - self.size + ages) % self._capacity


class ReplayBuffer:
    """Holds up to `capacity` transitions, and any number of demonstrations, which stay for good."""

    # A row is a state, an action, the next state, and these three.
    _REWARD, _STEPS_LEFT, _CONTINUES = -3, -2, -1

    def __init__(
        self,
        state_size: int,
        action_size: int,
        capacity: int,
        augmentation: Augmentation | None = None,
    ) -> None:
        if capacity < 1:
            raise ValueError(f"a replay buffer's capacity must be at least 1, not {capacity}")
        self.capacity, self.augmentation = capacity, augmentation or Augmentation()
        self._state = slice(0, state_size)
        self._action = slice(state_size, state_size + action_size)
        self._next_state = slice(state_size + action_size, self._REWARD)
        width = 2 * state_size + action_size + 3
        self._own, self._shown = _Ring(width, capacity), _Ring(width, 2**62)

    def __len__(self) -> int:
        return self._own.size + self._shown.size

    @property
    def demonstration_steps(self) -> int:
        return self._shown.size

    @property
    def nbytes(self) -> int:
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
        steps_left = np.arange(len(actions), 0, -1)
        continues = (steps_left > 1) | (not terminal)
        rows = np.column_stack((states[:-1], actions, states[1:], rewards, steps_left, continues))
        if not np.isfinite(rows).all():
            raise ValueError("an episode with NaN or infinite values can't be stored")
        (self._shown if demonstration else self._own).extend(rows)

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
            raise ValueError("the replay buffer is empty; add an episode before sampling")
        if demonstration_share is None or not (self._own.size and self._shown.size):
            shown = int(rng.binomial(size, self._shown.size / len(self)))
        else:
            shown = round(size * demonstration_share)
        draws = [
            self._draw(ring, count, n_step, rng)
            for ring, count in ((self._shown, shown), (self._own, size - shown))
            if count
        ]
        first, last, rewards, steps = map(np.concatenate, zip(*draws, strict=True))
        powers = np.float32(gamma) ** np.arange(n_step + 1, dtype=np.float32)
        augment = self.augmentation
        return Batch(
            states=augment.states(first[:, self._state], rng),
            actions=augment.actions(first[:, self._action], rng),
            returns=augment.rewards(rewards @ powers[:-1]),
            discounts=powers[steps] * last[:, self._CONTINUES],
            next_states=augment.states(last[:, self._next_state], rng),
            demonstrations=shown,
        )

    def _draw(
        self, ring: _Ring, count: int, n_step: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """Runs of up to `n_step` rows within an episode: first, last, rewards and length."""
        ages = rng.integers(ring.size, size=count)
        first = ring.rows[ring.place(ages)]
        steps = np.minimum(first[:, self._STEPS_LEFT].astype(np.intp), n_step)
        ahead = np.arange(n_step)
        places = ring.place(ages[:, None] + np.minimum(ahead, steps[:, None] - 1))
        rewards = ring.rows[places, self._REWARD] * (ahead < steps[:, None])
        return first, ring.rows[places[:, -1]], rewards, steps
