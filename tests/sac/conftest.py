import numpy as np
import pytest

from buffers import Batch


@pytest.fixture
def batch():
    rng = np.random.default_rng(1)
    states, next_states = rng.standard_normal((2, 12, 5), np.float32)
    actions = rng.uniform(-1, 1, (12, 2)).astype(np.float32)
    discounts = np.array([0.0, 0.9, 0.729] * 4, np.float32)
    return Batch(states, actions, rng.random(12, np.float32), discounts, next_states, 3)


@pytest.fixture
def noise():
    return np.random.default_rng(2).standard_normal((12, 2), np.float32)
