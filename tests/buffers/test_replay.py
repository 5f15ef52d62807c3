import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from buffers import Augmentation, ReplayBuffer

EPISODES = st.lists(
    st.tuples(st.integers(1, 12), st.booleans(), st.booleans()), min_size=1, max_size=12
)


def filled(episodes, capacity, augmentation=None):
    """A buffer whose states are (episode, step), and whose rewards are 1 + step."""
    buffer = ReplayBuffer(2, 1, capacity, augmentation)
    for number, (length, terminal, demonstration) in enumerate(episodes):
        states = np.array([(number, step) for step in range(length + 1)])
        rewards = 1.0 + np.arange(length)
        buffer.add(
            states, np.zeros((length, 1)), rewards, terminal=terminal, demonstration=demonstration
        )
    return buffer


def sample(buffer, size=1500, **options):
    return buffer.sample(size, np.random.default_rng(0), **{"gamma": 0.5} | options)


@given(EPISODES, st.integers(1, 30))
def test_it_holds_every_demonstration_and_the_newest_of_the_rest(episodes, capacity):
    rows = {True: [], False: []}
    for number, (length, _, demonstration) in enumerate(episodes):
        rows[demonstration] += [(number, step) for step in range(length)]
    expected = {*rows[True], *rows[False][-capacity:]}
    buffer = filled(episodes, capacity)
    assert len(buffer) == len(expected)
    assert set(map(tuple, sample(buffer, 4000).states.tolist())) == expected


@given(EPISODES, st.integers(1, 30), st.integers(1, 5))
def test_n_step_returns_stay_within_their_episode(episodes, capacity, n_step):
    batch = sample(filled(episodes, capacity), 100, n_step=n_step)
    for row, (number, step) in enumerate(batch.states.astype(int).tolist()):
        length, terminal, _ = episodes[number]
        end = min(step + n_step, length)
        expected = sum(0.5 ** (later - step) * (1 + later) for later in range(step, end))
        assert batch.returns[row] == pytest.approx(expected)
        assert batch.next_states[row].tolist() == [number, end]
        assert batch.discounts[row] == (0 if terminal and end == length else 0.5 ** (end - step))


@given(st.floats(0, 1), st.integers(1, 64))
def test_demonstrations_fill_their_share_of_a_batch(share, size):
    buffer = filled([(2, True, True), (12, False, False)], 100)
    batch = sample(buffer, size, demonstration_share=share)
    shown = round(share * size)
    assert batch.demonstrations == shown
    assert batch.states[:, 0].tolist() == [0] * shown + [1] * (size - shown)
    assert {part.dtype for part in batch[:5]} == {np.dtype(np.float32)}


def test_sampling_does_not_depend_on_where_the_ring_has_turned_to():
    wrapped, straight = ReplayBuffer(1, 1, 10), ReplayBuffer(1, 1, 10)
    for start in (0, 7, 14):
        for buffer in [wrapped, straight][: 1 + bool(start)]:
            states = start + np.arange(8.0)[:, None]
            buffer.add(states, np.zeros((7, 1)), np.zeros(7), terminal=True)
    assert np.array_equal(sample(wrapped).states, sample(straight).states)


def test_memory_grows_with_what_it_holds():
    small, large = (filled([(10, True, False)] * count, 10**9) for count in (1, 100))
    row = 4 * (2 + 1 + 3)
    assert small.nbytes <= 1.25 * 10 * row
    assert 1000 * row <= large.nbytes <= 1.25 * 1000 * row


def test_augmentation_changes_batches_and_not_the_store():
    episodes = [(6, True, False)]
    buffer = filled(episodes, 10, Augmentation(state_noise=0.1, action_noise=0.2, reward_scale=100))
    clean, noisy = sample(filled(episodes, 10)), sample(buffer)
    for part, width in (("states", 0.1), ("next_states", 0.1), ("actions", 0.2)):
        assert (
            0.9 * width < np.abs(getattr(noisy, part) - getattr(clean, part)).max() < 1.01 * width
        )
    assert np.array_equal(noisy.returns, 100 * clean.returns)
    buffer.augmentation = Augmentation()
    assert all(map(np.array_equal, sample(buffer), clean))


def test_non_finite_episodes_are_refused():
    buffer = ReplayBuffer(1, 1, 10)
    with pytest.raises(ValueError, match="NaN"):
        buffer.add(np.array([[0.0], [np.nan]]), np.zeros((1, 1)), np.zeros(1), terminal=True)
    assert len(buffer) == 0


def test_the_tutorials_noise_is_gaussian_and_scales_with_the_batch():
    episodes = [(12, True, False)]
    clean = sample(filled(episodes, 20), 5000)
    noisy = sample(filled(episodes, 20, Augmentation(0.1, 0.1, gaussian=True)), 5000)
    noise = noisy.states - clean.states
    assert noise.std() == pytest.approx(0.1 * np.abs(clean.states).mean(), rel=0.03)
    assert np.abs(noise).max() > 3 * noise.std(), "uniform noise ends at 1.7 deviations"
    assert np.array_equal(noisy.next_states, clean.next_states)
    assert noisy.states.dtype == np.float32
