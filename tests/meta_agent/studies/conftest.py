import dataclasses

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from meta_agent.data.generating import generate
from meta_agent.data.writing import write_episodes
from wrappers import GOALS


@pytest.fixture(scope="session")
def shown():
    """Twenty scripted demonstrations of the microwave."""
    return generate(GOALS, ["microwave"], 20, seed=7, gravity=-9.81)


@pytest.fixture(scope="session")
def mixed(shown):
    """The same, with the actions of some spoiled; and which those are."""
    rng, episodes = np.random.default_rng(0), list(shown)
    faults = {
        2: lambda actions: actions + rng.normal(0, 0.4, actions.shape),
        5: lambda actions: actions[np.maximum(0, np.arange(len(actions)) - 5)],
        8: lambda actions: actions * np.r_[np.ones(7), -1, -1],
        11: lambda actions: rng.normal(0, 0.2, actions.shape).cumsum(axis=0),
        17: lambda actions: actions[:, ::-1],
    }
    for place, fault in faults.items():
        actions = np.clip(fault(shown[place].actions), -1, 1)
        episodes[place] = dataclasses.replace(shown[place], actions=actions)
    return episodes, sorted(faults)


@pytest.fixture
def saved(tmp_path):
    def save(episodes, name="demos.npz", form="npz"):
        return write_episodes(episodes, GOALS, tmp_path / name, form, "For a test", gravity=-9.81)[
            0
        ]

    return save


@pytest.fixture
def curves():
    """A folder's TensorBoard scalars, as (step, value) by tag."""

    def read(folder):
        events = EventAccumulator(str(folder)).Reload()
        tags = events.Tags()["scalars"]
        return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags}

    return read
