import json
import shutil
import warnings

import h5py
import minari
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer

from buffers import Episode, Outcome
from buffers.episode import pack
from meta_agent.config import extras
from meta_agent.data.formats.checks import MAX_ROWS
from meta_agent.data.formats.minari import Trajectory
from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.data.generating import generate
from meta_agent.data.preparing import LONGEST_DEMONSTRATION, episodes_for_training
from meta_agent.data.recordings import cut_by_command, cut_by_task, read_recordings
from meta_agent.data.replaying import gravity_of
from meta_agent.teacher.scripted import Teacher
from wrappers import GOALS
from wrappers.kitchen import built_in_goals
from wrappers.kitchen.stock import stock_kitchen

CHAIN = ["kettle", "microwave"]
DOOR = GOALS["microwave"].observed, GOALS["microwave"].target


def chained(env, seed):
    """The teacher does both goals in one episode."""
    teacher, seen, steps = Teacher(GOALS.scene), [env.reset(seed=seed)[0]], []
    for goal in map(GOALS.get, CHAIN):
        teacher.begin(goal, goal.grasp)
        while not goal.reached(seen[-1]["observation"]):
            action = teacher.act(seen[-1]["observation"])
            observed, reward, terminated, truncated, _ = env.step(action)
            assert not truncated
            seen.append(observed)
            steps.append((action, reward, terminated, truncated))
    observations = {
        part: {goal: np.array([moment[part][goal] for moment in seen]) for goal in CHAIN}
        for part in ("achieved_goal", "desired_goal")
    }
    observations["observation"] = np.array([moment["observation"] for moment in seen])
    columns = map(np.array, zip(*steps, strict=True))
    fields = dict(zip(("actions", "rewards", "terminations", "truncations"), columns, strict=True))
    return EpisodeBuffer(id=seed, observations=observations, **fields)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Tutorial files made at both gravities, and a dataset written by the Minari library."""
    folder = tmp_path_factory.mktemp("library")
    for name, gravity in (("stock", -9.81), ("floaty", -1)):
        write_tutorial(folder / f"{name}.npz", generate(GOALS, ["microwave"], 3, 0, gravity), *DOOR)
    env = stock_kitchen(CHAIN)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))
        minari.create_dataset_from_buffers("kitchen/two-v0", [chained(env, n) for n in (0, 1)], env)
    return folder


@pytest.fixture(autouse=True)
def here(library, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(library, tmp_path / "here"))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "here/minari"))
    return tmp_path / "here"


HDF5 = "minari/kitchen/two-v0/data/main_data.hdf5"


def episodes_of(*sources):
    return [episode for found in read_recordings(sources, GOALS) for episode in found.episodes]


def replace(name, change):
    with h5py.File(HDF5, "r+") as file:
        file[name] = change(file.pop(name)[()])


def test_a_dataset_is_the_same_by_id_folder_or_file_and_needs_no_spec(here):
    clean = episodes_of("kitchen/two-v0")
    assert [episode.goal for episode in clean] == CHAIN * 2
    assert np.array_equal(clean[0].observations[-1], clean[1].observations[0])
    (here / HDF5).with_name("metadata.json").write_text('{"env_spec": "autoreset"}')
    replace("episode_0/actions", lambda actions: actions.astype(np.float32))
    for source in ("minari/kitchen/two-v0", HDF5, shutil.copy(HDF5, "renamed.bin")):
        np.testing.assert_equal(pack(episodes_of(source)), pack(clean))


def test_a_missing_last_observation_is_simulated():
    clean = pack(episodes_of(HDF5))
    for number in range(2):
        replace(f"episode_{number}/observations/observation", lambda seen: seen[:-1])
    found = pack(episodes_of(HDF5))
    differs = (found.pop("observations") != clean.pop("observations")).any(axis=1)
    assert differs.sum() == 2
    np.testing.assert_equal(found, clean)


@given(st.lists(st.integers(0, 12) | st.none(), min_size=7, max_size=7))
def test_cutting_gives_each_newly_reached_goal_the_steps_that_led_to_it(moments):
    seen, reached_at = np.zeros((13, 59)), dict(zip(GOALS, moments, strict=True))
    seen[:, 0] = np.arange(13)
    for name, moment in reached_at.items():
        if moment is not None:
            seen[moment:, GOALS[name].observed] = GOALS[name].target
    episodes = cut_by_task(Trajectory(seen, np.zeros((12, 9))), GOALS)
    assert {e.goal: e.observations[-1, 0] for e in episodes} == {
        g: m for g, m in reached_at.items() if m
    }
    stretches = sorted({tuple(episode.observations[:-1, 0]) for episode in episodes})
    assert [step for part in stretches for step in part] == list(
        range(max(m or 0 for m in moments))
    )


def test_a_folder_is_read_whole_and_its_clutter_is_not(here):
    (here / "stock.npz").rename("no_suffix")
    (here / "._floaty.npz").write_bytes(b"\0\5\26\7")
    (here / "notes.txt").write_text("PK is not a zip file")
    assert len(episodes_of(here, "floaty.npz")) == 3 + 3 + 4


def test_inspect_counts_and_tells_the_gravity(brigade):
    findings = json.loads(brigade("demos", "inspect", ".", "--json")[1])
    assert {goal: counts["successes"] for goal, counts in findings["goals"].items()} == {
        "microwave": 8,
        "kettle": 2,
    }
    assert [file["gravity"] for file in findings["files"]] == [-1, -9.81, -9.81]
    assert (findings["goals"]["microwave"]["replays"], findings["goals"]["kettle"]["replays"]) == (
        False,
        True,
    )
    assert "train with --gravity -1" in brigade("demos", "inspect", "floaty.npz")[1]


def test_low_gravity_is_carried_over_or_kept_as_asked(here):
    said = []
    write_tutorial(here / "many.npz", generate(GOALS, ["microwave"], 20, 0, -1), *DOOR)
    carried = episodes_for_training(["many.npz"], GOALS, ["microwave"], said.append)
    assert len(carried) >= 18  # now and then a tracked path doesn't open the door
    assert all(GOALS["microwave"].reached(e.observations[-1]) for e in carried)
    assert gravity_of(GOALS.scene, carried) == -9.81
    assert "recorded at gravity -1" in said[0]
    said.clear()
    kept = episodes_for_training(["floaty.npz"], GOALS.at_gravity(-1), ["microwave"], said.append)
    np.testing.assert_equal(pack(kept), pack(episodes_of("floaty.npz")))
    assert not said


def test_actions_that_never_replay_get_a_warning_and_no_repair():
    arrays, said = dict(np.load("stock.npz")), []
    np.savez("odd.npz", **arrays | {"action": -arrays["action"]})
    kept = episodes_for_training(["odd.npz"], GOALS, ["microwave"], said.append)
    np.testing.assert_equal(pack(kept), pack(episodes_of("odd.npz")))
    assert "replay at neither" in said[0]


@pytest.mark.parametrize(("padding", "lengths"), [("pause", [0]), ("wander", [300, 0])])
def test_pauses_are_dropped_and_long_wandering_is_not_imitated(here, padding, lengths):
    shown = episodes_of("stock.npz")[0]
    lead_in = np.repeat(shown.observations[:1], 300, axis=0)
    lead_in[:, 0] += np.linspace(9, 0, 300) * (padding == "wander")
    parts = np.vstack((lead_in, shown.observations)), np.vstack((np.zeros((300, 9)), shown.actions))
    write_tutorial(here / "long.npz", [Episode("microwave", *parts, Outcome.SUCCESS)], *DOOR)
    found = episodes_for_training(["long.npz"], GOALS, ["microwave"], print)
    assert sum(map(len, found)) == len(shown) + sum(lengths)
    assert [episode.demonstration for episode in found] == [False] * (len(lengths) - 1) + [True]
    assert len(found[-1]) <= LONGEST_DEMONSTRATION


def test_convert_goes_both_ways_and_minari_loads_the_result(brigade, contents, here):
    to_minari = (
        "demos",
        "convert",
        "stock.npz",
        "--format",
        "minari",
        "--out",
        "minari/mine/door-v0",
    )
    assert brigade(*to_minari)[0] == 0
    dataset = minari.load_dataset("mine/door-v0")
    assert (dataset.id, dataset.total_episodes) == ("mine/door-v0", 3)
    assert dataset[0].observations["observation"].shape == (len(dataset[0].actions) + 1, 59)
    assert brigade("demos", "convert", "mine/door-v0", "--out", "back.npz")[0] == 0
    np.testing.assert_equal(pack(episodes_of("back.npz")), pack(episodes_of("stock.npz")))
    before = contents(here)
    status, _, error = brigade(*to_minari)
    assert (status, "exists already" in error, contents(here)) == (2, True, before)


def test_convert_mixes_gravities_only_by_re_deriving(brigade):
    command = "demos", "convert", "stock.npz", "floaty.npz", "--out", "both.npz"
    status, _, error = brigade(*command)
    assert (status, "different gravities" in error) == (2, True)
    assert brigade(*command, "--gravity", -9.81)[0] == 0
    assert gravity_of(GOALS.scene, episodes_of("both.npz")[3:]) == -9.81


def test_generate_writes_a_tutorial_file_for_each_goal(brigade, here):
    assert brigade("demos", "generate", "--goals", "kettle", "top_burner", "--episodes", 2)[0] == 0
    for goal in ("kettle", "top_burner"):
        episodes = episodes_of(here / f"demos/controller_{goal}_memory.npz")
        assert [(e.goal.replace(" ", "_"), e.success) for e in episodes] == [(goal, True)] * 2


def d4rl():
    with h5py.File(HDF5, "w") as file:
        file["observations"], file["actions"] = np.zeros((5, 60)), np.zeros((5, 9))


def vast():
    with h5py.File(HDF5, "w") as file:
        for name in ("episode_0", "episode_1"):
            file.create_dataset(
                f"{name}/observations/observation", (MAX_ROWS, 59), "f4", chunks=True
            )
            file.create_dataset(f"{name}/actions", (MAX_ROWS, 9), "f4", chunks=True)


def cut_to(size):
    with open(HDF5, "r+b") as file:  # noqa: PTH123
        file.truncate(size)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (d4rl, "is an original D4RL file"),
        (vast, "declares 20,000,000 rows"),
        (lambda: cut_to(0), "is empty"),
        (lambda: cut_to(9000), "is cut short or damaged"),
        (lambda: replace("episode_1/actions", lambda a: a * np.nan), "episode_1/actions has a NaN"),
        (lambda: replace("episode_1/actions", lambda a: a[:, :4]), "episode_1/actions has shape"),
        (lambda: replace("episode_1/actions", lambda a: a[:4]), "observations for 4 actions"),
    ],
)
def test_a_wrong_dataset_exits_2_with_file_and_cause(brigade, spoil, cause):
    spoil()
    for command in (["demos", "inspect"], ["train", "--goals", "kettle", "--demos"]):
        status, _, error = brigade(*command, "kitchen/two-v0")
        assert (status, "main_data.hdf5" in error, cause in error) == (2, True, True)


def test_a_missing_extra_is_named(brigade, monkeypatch):
    monkeypatch.setitem(extras._MODULES, "data", ("no_such_package",))
    status, _, error = brigade("demos", "inspect", HDF5)
    assert (status, 'pip install ".[data]"' in error) == (2, True)


def test_a_trajectory_is_cut_at_each_command_that_it_does():
    opening, closing = built_in_goals()["open_slide"], built_in_goals()["close_slide"]
    seen = np.zeros((9, 59))
    seen[:, opening.observed[0]] = 0, 0.2, 0.37, 0.37, 0.2, 0, 0.04, 0, 0.37
    seen[2, opening.part.observed_velocity] = 1.0
    episodes = cut_by_command(Trajectory(seen, np.zeros((8, 9))), [opening, closing])
    found = [(episode.goal, len(episode)) for episode in episodes]
    assert found == [("open_slide", 3), ("close_slide", 2), ("open_slide", 3)]
