"""Minari datasets as Minari's own users meet them: listed, recovered, and recorded."""

import dataclasses
import errno
import os
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer
from minari.namespace import create_namespace, get_namespace_metadata, list_local_namespaces

from buffers.episode import pack
from meta_agent.data.formats import checks
from meta_agent.data.formats.checks import DataError
from meta_agent.data.generating import generate
from meta_agent.data.recordings import read_recordings
from meta_agent.data.writing import write_episodes
from wrappers import GOALS
from wrappers.goals.features import OBSERVATION_SETS, Features
from wrappers.kitchen.stock import StockSimulator

TO_MINARI = "--format", "minari", "--out"


@pytest.fixture(scope="module")
def shown():
    return generate(GOALS, ["microwave"], 2, 0, -9.81)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch, shown):
    """Minari's folder, which does not exist yet, beside `stock.npz` in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))
    write_episodes(shown, GOALS, Path("stock.npz"), "npz", "")
    return tmp_path / "root"


def episodes_of(source):
    return read_recordings([source], GOALS)[0].episodes


def gravity_in(name):
    return minari.load_dataset(name).env_spec.kwargs["gravity"]


def everything():
    return sorted(Path().rglob("*"))


@pytest.mark.parametrize("gravity", [-9.81, -4])
def test_the_recovered_kitchen_replays_the_dataset(brigade, root, gravity):
    flags = "--goals", "microwave", "--episodes", 1, "--gravity", gravity
    assert brigade("demos", "generate", *flags, *TO_MINARI, root / "mine/door-v0")[0] == 0
    dataset = minari.load_dataset("mine/door-v0")
    env, episode = dataset.recover_environment(), dataset[0]
    assert env.unwrapped.model.opt.gravity[2] == gravity
    assert (dataset.total_episodes, dataset.total_steps) == (1, len(episode))
    env.reset(seed=0)
    start = episode.observations["observation"][0]
    StockSimulator(GOALS.scene, env.unwrapped).set_state(GOALS.scene.state(start))
    seen, rewards, ended, _, _ = zip(*map(env.step, episode.actions), strict=True)
    arm = np.array([moment["observation"][:7] for moment in seen])
    assert np.abs(arm - episode.observations["observation"][1:, :7])[:10].max() < 0.01
    assert (rewards[:10], ended[:10]) == (tuple(episode.rewards[:10]), (False,) * 10)


def test_a_dataset_of_format_2_recovers_its_kitchen_and_cameras(opengl, pytestconfig):
    dataset = minari.MinariDataset(pytestconfig.rootpath / "tests/fixtures/minari-format-2/data")
    spec, (about,) = dataset.env_spec, dataset.storage.get_episode_metadata([0])
    assert [one.entry_point for one in (spec, *spec.additional_wrappers)] == [
        "wrappers.stock:StockKitchen",
        "wrappers.screen:AddCameras",
    ]
    with dataset.recover_environment() as env:
        assert env.observation_space == dataset.observation_space
        assert env.unwrapped.model.opt.gravity[2] == -9
        env.reset(seed=about["seed"], options=about["options"])
        shown, stored = env.step(dataset[0].actions[0])[0], dataset[0].observations
    np.testing.assert_allclose(shown["observation"], stored["observation"][1], atol=1e-4)
    assert np.abs(shown["pixels"]["front"].astype(int) - stored["pixels"]["front"][1]).mean() < 5


def test_every_step_is_in_the_recovered_kitchens_spaces(root):
    episodes = generate(GOALS, ["kettle", "microwave"], 1, 0, -9.81)
    write_episodes(episodes, GOALS, root / "two-v0", "minari", "Two goals", gravity=-9.81)
    dataset = minari.load_dataset("two-v0")
    env = dataset.recover_environment()
    assert dataset.observation_space == env.observation_space
    assert dataset.action_space == env.action_space
    for episode in dataset:
        for step, action in enumerate(episode.actions, 1):
            moment = {"observation": episode.observations["observation"][step]}
            for part in ("achieved_goal", "desired_goal"):
                moment[part] = {k: rows[step] for k, rows in episode.observations[part].items()}
            assert moment in env.observation_space and action in env.action_space
            distances = [
                np.linalg.norm(moment["achieved_goal"][task] - target)
                for task, target in env.unwrapped.goal.items()
            ]
            assert episode.rewards[step - 1] == sum(distance < 0.3 for distance in distances)
    assert not env.unwrapped.remove_task_when_completed


def test_converting_and_curating_keep_the_gravity(brigade, root):
    write_episodes(generate(GOALS, ["microwave"], 3, 0, -1), GOALS, Path("low.npz"), "npz", "")
    write_episodes(generate(GOALS, ["microwave"], 6, 0, -5), GOALS, Path("odd.npz"), "npz", "")
    commands = {
        "low-v0": (["convert", "low.npz"], -1),
        "tracked-v0": (["convert", "low.npz", "--gravity", -9.81], -9.81),
        "told-v0": (["convert", "odd.npz", "--gravity", -5], -5),
        "copied-v0": (["convert", "told-v0"], -5),
        "curated-v0": (["curate", "told-v0"], -5),
    }
    for name, (command, gravity) in commands.items():
        assert brigade("demos", *command, *TO_MINARI, root / name)[0] == 0
        assert gravity_in(name) == gravity
    for out in ([*TO_MINARI, "both-v0"], ["--out", "both.npz"]):
        status, _, error = brigade("demos", "curate", "low.npz", "stock.npz", *out)
        assert (status, "different gravities" in error) == (2, True)


@pytest.mark.parametrize("flags", [[], ["--gravity", -9.81], ["stock.npz"]])
def test_actions_that_fit_no_kitchen_get_no_spec(brigade, root, shown, flags):
    odd = [dataclasses.replace(episode, actions=-episode.actions) for episode in shown]
    write_episodes(odd[:1], GOALS, Path("odd.npz"), "npz", "")
    status, _, error = brigade("demos", "convert", "odd.npz", *flags, *TO_MINARI, root / "odd-v0")
    assert (status, "no environment spec" in error) == (0, True)
    assert minari.load_dataset("odd-v0").env_spec is None


def test_datasets_and_namespaces_are_listed(root, shown, tmp_path):
    create_namespace("lab", "Ours")
    (tmp_path / "disk").mkdir()
    (root / "linked").symlink_to(tmp_path / "disk")
    names = ["plain-v0", "lab/arm/x/door-v12", "linked/door-v0"]
    for name in names:
        write_episodes(shown, GOALS, root / name, "minari", "", gravity=-9.81)
    assert list(minari.list_local_datasets()) == names
    assert list_local_namespaces() == ["lab", "lab/arm", "lab/arm/x", "linked"]
    assert get_namespace_metadata("lab") == {"description": "Ours"}
    assert minari.combine_datasets(list(map(minari.load_dataset, names)), "all-v0").total_steps == (
        3 * sum(map(len, shown))
    )


@pytest.mark.parametrize(
    "name",
    ["kitchen", "x/a-v0", "a b-v0", "a.b/c-v0", "a-v01", "data/a-v0", "old-v0/a-v0", "."],
)
def test_an_id_that_minari_cannot_list_is_refused_before_any_work(brigade, monkeypatch, root, name):
    (root / "old-v0/data").mkdir(parents=True)
    monkeypatch.setattr("meta_agent.data.dataset.record_rounds", pytest.fail)
    before = everything()
    for command in (["generate", "--goals", "kettle"], ["convert", "no.npz"], ["curate", "no.npz"]):
        status, _, error = brigade("demos", *command, *TO_MINARI, root / name)
        assert (status, "Minari can't list" in error, everything()) == (2, True, before)


@pytest.mark.parametrize(
    ("out", "name"), [("kitchen", "kitchen-v0"), ("x/data/my set.1", "my_set_1-v0")]
)
def test_any_path_outside_minaris_folder_will_do(brigade, shown, out, name):
    assert brigade("demos", "convert", "stock.npz", *TO_MINARI, out)[0] == 0
    assert minari.MinariDataset(Path(out, "data")).id == name
    np.testing.assert_equal(pack(episodes_of(out)), pack(shown))


@pytest.mark.skipif(os.name != "posix", reason="the limit on a file's size stands in for the disk")
@pytest.mark.parametrize(("form", "limit"), [("minari", 100), ("minari", 20_000), ("npz", 20_000)])
def test_a_full_disk_is_exit_1_and_leaves_nothing(root, form, limit):
    code = (
        "import resource, sys; from meta_agent.cli import main;"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); sys.exit(main())"
    )
    out, before = root / "mine/door-v0", everything()
    arguments = "demos", "convert", "stock.npz", "--format", form, "--out", out
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, f"brigade: {out}: {os.strerror(errno.EFBIG)}\n")
    assert everything() == before


@pytest.mark.parametrize(("form", "writes"), [("npz", 1), ("minari", 1)])
def test_a_late_failure_takes_back_what_was_written(root, shown, monkeypatch, form, writes):
    def replace(path, target):
        written.append(target)
        if len(written) > writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.rename(target)

    written, before = [], everything()
    monkeypatch.setattr(Path, "replace", replace)
    episodes = [shown[0], dataclasses.replace(shown[1], goal="kettle")]
    with pytest.raises(OSError, match="No space"):
        write_episodes(episodes, GOALS, root / "lab/arm/two-v0", form, "", gravity=-9.81)
    assert everything() == before


def record(episodes, observe, infos=None):
    """Has Minari write `own-v0` in its collector's layout. `infos` says which moments get one."""
    buffers = [
        EpisodeBuffer(
            observations=observe(episode.observations),
            actions=episode.actions,
            rewards=np.zeros(len(episode)),
            terminations=np.zeros(len(episode), bool),
            truncations=np.zeros(len(episode), bool),
            infos={"observation": episode.observations[infos]} if infos else {},
        )
        for episode in episodes
    ]
    spaces = {
        "observation_space": gym.spaces.Box(-np.inf, np.inf, buffers[0].observations.shape[1:]),
        "action_space": gym.spaces.Box(-1, 1, (9,)),
    }
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers("own-v0", buffers, **spaces)


def features(name):
    return lambda seen: Features(GOALS.scene, name)(seen, GOALS["microwave"])


@pytest.mark.parametrize(
    ("observe", "infos"),
    [
        *((features(name), slice(None)) for name in OBSERVATION_SETS),
        (features("raw"), None),
        (lambda seen: seen, None),
    ],
)
def test_a_recording_of_make_env_is_read(shown, observe, infos):
    record(shown, observe, infos)
    np.testing.assert_equal(pack(episodes_of("own-v0")), pack(shown))


@pytest.mark.parametrize(
    ("observe", "infos"),
    [
        *((features(name), None) for name in OBSERVATION_SETS if name != "raw"),
        (lambda seen: 2 * features("raw")(seen), None),
        (features("full"), slice(1, None)),
    ],
)
def test_without_the_observed_numbers_it_says_how_to_record_them(brigade, shown, observe, infos):
    record(shown, observe, infos)
    status, _, error = brigade("demos", "inspect", "own-v0")
    assert (status, "record_infos=True" in error, 'observation="raw"' in error) == (2, True, True)


@pytest.mark.parametrize(
    "key", ["observations", "obs", "episode_0/observations", "episode_0/observations/observation"]
)
def test_sixty_numbers_are_named_as_the_relay_layout(key):
    with h5py.File("old.hdf5", "w") as file:
        file[key] = np.ones((5, 60))
        file["episode_0/actions" if "episode" in key else "actions"] = np.ones((5, 9))
    with pytest.raises(DataError, match=r"old.hdf5.*relay-policy-learning.*minari download D4RL"):
        episodes_of("old.hdf5")


@pytest.mark.parametrize(
    ("options", "rows"),
    [({}, 0), ({"chunks": True}, 0), ({"chunks": (8, 59), "compression": "gzip"}, 10)],
)
def test_an_array_that_declares_more_than_it_holds_is_refused(options, rows):
    with h5py.File("hollow.hdf5", "w") as file:
        seen = file.create_dataset("episode_0/observations/observation", (99, 59), "f4", **options)
        seen[:rows] = 1
        file["episode_0/actions"] = np.ones((99, 9))
    with pytest.raises(DataError, match=r"observation declares shape \(99, 59\), more than it"):
        episodes_of("hollow.hdf5")


def test_a_compressed_dataset_is_read_if_it_fits_into_memory(shown, monkeypatch):
    with h5py.File("packed.hdf5", "w") as file:
        for number, episode in enumerate(shown):
            arrays = {"observations/observation": episode.observations, "actions": episode.actions}
            for key, array in arrays.items():
                name = f"episode_{number}/{key}"
                file.create_dataset(name, data=array, chunks=(7, 4), compression="gzip")
    np.testing.assert_equal(pack(episodes_of("packed.hdf5")), pack(shown))
    monkeypatch.setattr(checks, "free_memory", lambda: 10_000)
    monkeypatch.setattr(h5py.Dataset, "__getitem__", pytest.fail)
    with pytest.raises(DataError, match=r"packed.hdf5 needs about .* GB of memory"):
        episodes_of("packed.hdf5")
