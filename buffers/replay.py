"""A goal's replay buffer: a ring of the controller's own experience, beside its demonstrations.
Augmentation happens at sampling, so stored data stays as it was."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from brigade_errors import InputError
from brigade_numba import compiled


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

    def __call__(self, batch: "Batch", rng: np.random.Generator) -> "Batch":
        states = self._jittered(batch.states, self.state_noise, rng)
        actions, after = self._jittered(batch.actions, self.action_noise, rng), batch.next_states
        if not self.gaussian:
            actions = actions.clip(-1.0, 1.0) if self.action_noise else actions
            after = self._jittered(after, self.state_noise, rng)
        returns = batch.returns * self.reward_scale
        return batch._replace(states=states, actions=actions, returns=returns, next_states=after)

    def _jittered(self, values: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
        if not size:
            return values
        if self.gaussian:
            deviation = size * float(np.abs(values).mean())
            return values + rng.standard_normal(values.shape, np.float32) * deviation
        return values + (rng.random(values.shape, np.float32) - 0.5) * (2.0 * size)


# A row is a state, an action and these three. The next row holds its next state.
_REWARD, _STEPS_LEFT, _CONTINUES = -3, -2, -1
_ROWS_AT_ONCE = 1280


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
        self,
        tables: tuple[np.ndarray, ...],
        places: np.ndarray,
        gamma: float,
        n_step: int,
        rng: np.random.Generator,
    ) -> None:
        """Fills these rows of a batch's five arrays, from runs of up to `n_step` transitions."""
        numbers = rng.integers(self._added - self.size, self._added, len(places))
        ends = _gather(self.rows, self._capacity, numbers, gamma, n_step, places, tables)
        if len(ended := np.flatnonzero(ends)):
            tables[-1][places[ended]] = [self._last_states[end] for end in ends[ended].tolist()]


@compiled
def _gather(
    rows: np.ndarray,
    capacity: int,
    numbers: np.ndarray,
    gamma: float,
    n_step: int,
    places: np.ndarray,
    tables: tuple[np.ndarray, ...],
) -> np.ndarray:
    """Writes the runs that begin at the rows with these `numbers` to their places in the tables.

    For a run that ends its episode it returns the key of that episode's last state; for others, 0.
    """
    states, actions, returns, discounts, next_states = tables
    width, ends = states.shape[1], np.zeros_like(numbers)
    for draw, number in enumerate(numbers):
        place, first = places[draw], number % capacity
        steps = min(n_step, int(rows[first, _STEPS_LEFT]))
        total, discount, after = 0.0, 1.0, (number + steps) % capacity
        for step in range(steps):
            total += discount * rows[(number + step) % capacity, _REWARD]
            discount *= gamma
        if steps == rows[first, _STEPS_LEFT]:
            after, ends[draw], discount = first, number + steps, discount * rows[first, _CONTINUES]
        returns[place], discounts[place] = total, discount
        _copy(rows[first], states[place])
        _copy(rows[first, width:], actions[place])
        _copy(rows[after], next_states[place])
    return ends


@functools.partial(compiled, inline="always")
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Fills `target` from the start of `source`. Numba's slice assignment is much slower."""
    for i in range(len(target)):
        target[i] = source[i]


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
        self._state_size, self._action_size = state_size, action_size
        width = state_size + action_size + 3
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

    def sample(self, size: int, rng: np.random.Generator, **options: Any) -> Batch:
        """One batch, with the options of `batches`."""
        return next(self.batches(1, size, rng, **options))

    def batches(
        self,
        count: int,
        size: int,
        rng: np.random.Generator,
        *,
        gamma: float,
        n_step: int = 1,
        demonstration_share: float | None = None,
    ) -> Iterator[Batch]:
        """So many augmented batches. With no `demonstration_share`, all rows are equally likely."""
        if not len(self):
            raise InputError("the replay buffer is empty; add an episode before sampling")
        if n_step < 1 or not 0 <= (demonstration_share or 0) <= 1:
            raise InputError("n_step must be at least 1, and demonstration_share from 0 to 1")
        state, action = (self._state_size,), (self._action_size,)
        at_once = max(1, _ROWS_AT_ONCE // size)  # drawing several at once is twice as quick
        for batches in (min(left, at_once) for left in range(count, 0, -at_once)):
            if demonstration_share is None or not (self._own.size and self._shown.size):
                shown = int(rng.binomial(size, self._shown.size / len(self)))
            else:
                shown = round(size * demonstration_share)
            shapes = state, action, (), (), state
            tables = tuple(np.empty((batches * size, *shape), np.float32) for shape in shapes)
            places = np.arange(batches * size).reshape(batches, size)
            for ring, own in ((self._shown, places[:, :shown]), (self._own, places[:, shown:])):
                if own.size:
                    ring.draw(tables, own.ravel(), float(gamma), n_step, rng)
            for first in range(0, batches * size, size):
                batch = Batch._make([*(table[first : first + size] for table in tables), shown])
                yield self.augmentation(batch, rng)
