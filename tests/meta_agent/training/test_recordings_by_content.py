import dataclasses
import shutil

import numpy as np
import pytest

from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.data.preparing import SeenRecordings
from wrappers import GOALS

DOOR = GOALS["microwave"].observed, GOALS["microwave"].target


@pytest.fixture
def record(here, random_episode):
    def write(path, *seeds):
        write_tutorial(here / path, [random_episode(5, seed=seed) for seed in seeds], *DOOR)

    return write


def test_moved_copied_reordered_and_replaced_files_count_each_episode_once(
    here, record, brigade, tiny_flags, latest
):
    def recorded(*flags):
        assert brigade("train", "--run-dir", "run", "--eval-episodes", 0, *flags)[0] == 0
        return latest("run").facts["goals"]["microwave"]["recorded"]

    record("first.npz", 0, 1, 1)
    shutil.copy("first.npz", "copy.npz")
    sources = "--demos", "first.npz", "copy.npz"
    assert recorded(*tiny_flags, "--goals", "microwave", "--steps", 0, *sources) == 3
    shutil.move("first.npz", "moved.npz")
    assert recorded("--resume") == recorded("--resume", "--demos", "moved.npz") == 3
    record("moved.npz", 2, 1, 0)
    assert recorded("--resume") == 4
    record("moved.npz", 3)
    assert recorded("--resume") == 5


@pytest.mark.parametrize(
    ("name", "seeds", "new"),
    [("d.npz", (0, 1, 2, 3), [3]), ("renamed.npz", (2, 3, 0), [3]), ("d.npz", (4, 5), [4, 5])],
)
def test_a_run_in_format_1_knows_its_recordings_by_what_it_stored(
    name, seeds, new, tmp_path, random_episode
):
    """It was offered three. Curation dropped one, and it re-derived the others' actions."""
    episodes = [random_episode(5, seed=seed) for seed in range(6)]
    seen = SeenRecordings(counted={"/elsewhere/d.npz": {"microwave": 3}})
    seen.recall(dataclasses.replace(episodes[n], actions=np.zeros((5, 9))) for n in (0, 2))
    offered = [[episodes[seed]] for seed in seeds]
    assert list(map(id, seen.take_new(tmp_path / name, offered))) == [id(episodes[n]) for n in new]
    assert seen.take_new(tmp_path / name, offered) == []
