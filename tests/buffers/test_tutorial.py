import numpy as np
import pytest

from buffers import Outcome
from buffers.episode import pack, unpack
from buffers.tutorial import DataError, read_tutorial, write_tutorial

TARGETS = {"slide cabinet": (0.37,), "microwave": (-0.75,)}


@pytest.fixture
def episodes(random_episode):
    return [
        random_episode(4, demonstration=True),
        random_episode(3, Outcome.TIMEOUT),
        random_episode(1, demonstration=True),
    ]


@pytest.fixture
def path(tmp_path, episodes):
    write_tutorial(tmp_path / "memory.npz", episodes, slice(31, 32), TARGETS["microwave"])
    return tmp_path / "memory.npz"


def assert_same(found, expected):
    assert [episode.goal for episode in found] == [episode.goal for episode in expected]
    np.testing.assert_equal(pack(found), pack(expected))


def test_it_writes_the_tutorial_layout(path, episodes):
    arrays = dict(np.load(path))
    assert arrays["reward"].tolist() == [0, 0, 0, 1, 0, 0, 0, 1]
    assert arrays["done"].tolist() == [True] * 3 + [False] + [True] * 3 + [False]
    seen = episodes[0].observations
    assert arrays["state"][0].tolist() == [*seen[0], seen[0, 31], -0.75]
    assert arrays["next_state"][0].tolist() == [*seen[1], seen[1, 31], -0.75]
    assert arrays["action"].shape == (8, 9)


def test_episodes_survive_the_file_and_packing(path, episodes):
    assert_same(read_tutorial(path, TARGETS), episodes)
    assert_same(unpack("microwave", pack(episodes)), episodes)


def test_other_names_and_shapes_give_the_same_episodes(path, episodes):
    a = dict(np.load(path))
    names = {"state_": a["next_state"], "actions": a["action"], "rewards": a["reward"][:, None]}
    np.savez_compressed(path, state=a["state"], done=~a["done"], **names)
    assert_same(read_tutorial(path, TARGETS), episodes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a.pop("action"), "no array 'action'"),
        (lambda a: a.update(action=a["action"][:, :7]), r"action has shape \(8, 7\)"),
        (lambda a: a["state"].__setitem__((5, 2), np.nan), "state has a NaN.*row 5"),
        (lambda a: a.update(reward=np.array([{}] * 8)), "reward is pickled"),
        (lambda a: a["state"].__setitem__((slice(None), -1), 5), "one goal's target"),
    ],
)
def test_a_wrong_file_is_explained(path, change, cause):
    arrays = dict(np.load(path))
    change(arrays)
    np.savez(path, **arrays)
    with pytest.raises(DataError, match=f"memory.npz.*{cause}"):
        read_tutorial(path, TARGETS)


@pytest.mark.parametrize("size", [0, 2000])
def test_a_truncated_file_is_explained(path, size):
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(DataError, match="cut short"):
        read_tutorial(path, TARGETS)
