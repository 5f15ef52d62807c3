import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import av
import h5py
import minari
import numpy as np
import pyarrow.parquet
import pytest

from meta_agent.control.policy import load_policy
from meta_agent.data import generating, room
from meta_agent.data.dataset import generate_dataset
from meta_agent.data.formats import lerobot
from meta_agent.data.formats.lerobot import Statistics
from meta_agent.data.formats.tutorial import write_joined, write_tutorial
from meta_agent.data.generating import Plan
from meta_agent.data.recordings import read_recordings
from meta_agent.data.spool import Spool
from meta_agent.rollout.termination import Termination
from wrappers import GOALS, make_env
from wrappers.goals import Goal
from wrappers.kitchen import built_in_goals, with_layouts
from wrappers.phrasings import seen_phrasings
from wrappers.rendering import renderer

pytestmark = pytest.mark.usefixtures("here")
FORMATS = ["npz", "minari", "lerobot"]
KETTLE = "--policy", "pretrained", "--goals", "kettle"
FILE = "demos/controller_kettle_memory.npz"


@pytest.fixture
def generate(brigade):
    return lambda *flags: brigade("demos", "generate", "--workers", 1, *flags)


def table(folder):
    files = sorted(Path(folder).glob("*/*.parquet"))
    return [row for file in files for row in pyarrow.parquet.read_table(file).to_pylist()]


def limit_attempts(monkeypatch, *steps):
    """Gives the next attempts so many steps, and each one after those a single step."""
    limits = iter(steps)
    monkeypatch.setattr(
        generating, "Termination", lambda *rules: Termination(*rules[:-1], next(limits, 1))
    )


def actions_in(form):
    """Every action of the dataset `demos`, by episode."""
    if form != "lerobot":
        return [one.actions for file in read_recordings(["demos"], GOALS) for one in file.episodes]
    rows, episodes = table("demos/data"), table("demos/meta/episodes")
    parts = (rows[one["dataset_from_index"] : one["dataset_to_index"]] for one in episodes)
    return [np.float32([row["action"] for row in part]) for part in parts]


def test_an_npz_replays_bit_for_bit_with_its_pictures(opengl, generate):
    goals = "--goals", "open_microwave", "close_microwave"
    assert generate(*goals, "--episodes", 2, "--cameras", "wrist", "--size", 32)[0] == 0
    file = np.load("demos/controller_close_microwave_memory.npz")
    env, row = make_env("close_microwave", cameras=["wrist"], size=32), 0
    for steps, seed in zip(file["episode_steps"], file["episode_seed"], strict=True):
        shown, _ = env.reset(seed=seed, options={"state": file["simulator_state"][row]})
        for _ in range(steps):
            difference = shown["pixels"]["wrist"].astype(int) - file["pixels/wrist"][row]
            assert np.abs(difference).mean() < 0.1  # it was drawn from float32 numbers
            shown, _, success, _, info = env.step(file["action"][row])
            assert np.array_equal(np.float32(info["observation"]), file["next_state"][row, :59])
            row += 1
        assert success
    assert row == len(file["action"]) == len(file["pixels/wrist"])
    assert set(file["episode_instruction"]) <= set(
        seen_phrasings(built_in_goals()["close_microwave"])
    )
    assert "the scripted teacher played them" in str(file["card"])


def test_minari_loads_pictures_and_replays_from_its_own_metadata(opengl, generate):
    look = "--cameras", "front", "--size", 40, 32
    assert generate(*KETTLE, "--episodes", 2, *look, "--format", "minari")[0] == 0
    dataset = minari.MinariDataset("demos/data")
    env, episode = dataset.recover_environment(), dataset[1]
    (about,) = dataset.storage.get_episode_metadata([1])
    assert env.observation_space == dataset.observation_space
    shown = [env.reset(seed=about["seed"], options=about["options"])[0]]
    shown += [env.step(action)[0] for action in episode.actions]
    seen = np.float32([one["observation"] for one in shown])
    np.testing.assert_array_equal(seen, episode.observations["observation"])
    pictures = np.array([one["pixels"]["front"] for one in shown], int)
    assert np.abs(pictures - episode.observations["pixels"]["front"]).mean() < 0.1
    assert about["instruction"] in seen_phrasings(GOALS["kettle"])
    assert len(actions_in("minari")) == 2
    assert load_policy().provenance["digest"][:12] in Path("demos/README.md").read_text()


@pytest.mark.parametrize("size", [64, 63])
def test_lerobots_tables_lead_to_each_frames_picture_and_task(opengl, generate, monkeypatch, size):
    monkeypatch.setattr(lerobot, "EPISODES_A_FILE", 3)
    flags = *KETTLE, "microwave", "--episodes", 2, "--cameras", "wrist", "--size", size
    assert generate(*flags, "--format", "lerobot")[0] == 0
    info, key = json.loads(Path("demos/meta/info.json").read_text()), "observation.images.wrist"
    rows, episodes = table("demos/data"), table("demos/meta/episodes")
    tasks = pyarrow.parquet.read_table("demos/meta/tasks.parquet")["task"].to_pylist()
    assert [row["index"] for row in rows] == list(range(info["total_frames"]))
    assert set(info["features"]) == {key, *rows[0]} and info["total_episodes"] == len(episodes) == 4
    lens = renderer.Renderer(GOALS.scene, size, size)
    for episode in episodes:
        own = rows[episode["dataset_from_index"] : episode["dataset_to_index"]]
        assert {row["episode_index"] for row in own} == {episode["episode_index"]}
        assert tasks[own[0]["task_index"]] in seen_phrasings(GOALS[episode["goal"]])
        assert {row["goal"] for row in own} == {episode["goal"]}
        assert episode[f"stats/{key}/count"] == [len(own)]
        place = {name: episode[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
        with av.open("demos/" + info["video_path"].format(video_key=key, **place)) as video:
            frames = {round(f.time * 12, 2): f.to_ndarray(format="rgb24") for f in video.decode()}
        drawn = [
            lens.render(np.r_[row["observation.state"], row["simulator.objects"]], "wrist")
            for row in own
        ]
        for step in (1, len(own) - 1):
            moment = round(
                (episode[f"videos/{key}/from_timestamp"] + own[step]["timestamp"]) * 12, 2
            )
            errors = np.abs(np.array(drawn, int) - frames[moment]).mean(axis=(1, 2, 3))
            assert errors.argmin() == step and errors.min() < 6
    stats = json.loads(Path("demos/meta/stats.json").read_text())
    np.testing.assert_allclose(stats["action"]["std"], np.std([r["action"] for r in rows], axis=0))
    assert np.shape(stats[key]["mean"]) == (3, 1, 1) and stats[key]["count"] == [len(rows)]
    assert (
        repr(info["fps"]) == "12" and "step of 0.08 seconds" in Path("demos/README.md").read_text()
    )
    assert len(list(Path("demos/meta/episodes").rglob("*.parquet"))) == 1
    assert {episode["meta/episodes/file_index"] for episode in episodes} == {0}


def test_workers_and_jitter_leave_the_episodes_as_they_are(opengl, generate):
    flags = *KETTLE, "--episodes", 3, "--cameras", "front", "--size", 32
    for out, more in {"one": [], "two": ["--workers", 2], "moved": ["--jitter", 0.05]}.items():
        assert generate(*flags, *more, "--out", f"{out}.npz")[0] == 0
    one, two, moved = (dict(np.load(f"{out}.npz")) for out in ("one", "two", "moved"))
    np.testing.assert_equal(one, two)
    np.testing.assert_equal(one["action"], moved["action"])
    assert np.abs(one["pixels/front"].astype(int) - moved["pixels/front"]).mean() > 5


def test_a_policy_acts_without_noise_unless_asked(generate):
    act = load_policy().controllers["kettle"]
    for noise, flags in ((0, []), (0.05, ["--noise", 0.05])):
        assert generate(*KETTLE, "--episodes", 2, "--out", f"{noise}.npz", *flags)[0] == 0
        file = np.load(f"{noise}.npz")
        error = file["action"] - [act(state[:59]) for state in file["state"]]
        assert error.std() == pytest.approx(noise, rel=0.4, abs=1e-4)


def test_failures_are_counted_and_left_out_or_kept_and_marked(generate, monkeypatch):
    limit_attempts(monkeypatch, 3, 100, 3, 100)
    for out, flags in (("a", []), ("b", ["--keep-failures"])):
        assert (
            generate(*KETTLE, "--episodes", 1, "--format", "lerobot", "--out", out, *flags)[0] == 0
        )
        assert re.search(r"`kettle` \| 1 \| \d+ \| 1 \|", Path(out, "README.md").read_text())
    assert [one["success"] for one in table("a/meta/episodes")] == [True]
    assert [one["success"] for one in table("b/meta/episodes")] == [False, True]
    ends = [row["next.success"] for row in table("b/data") if row["next.done"]]
    assert ends == [False, True] and "observation.environment_state" in table("b/data")[0]


def test_a_goal_that_keeps_failing_is_named(generate, monkeypatch):
    limit_attempts(monkeypatch)
    status, _, error = generate(*KETTLE, "--out", "new/demos")
    assert (status, "keeps failing at the kettle" in error, [*Path().iterdir()]) == (2, True, [])


def test_hand_overs_are_among_the_starts_unless_chains_are_of_one(generate):
    def after_the_microwave(*flags):
        out = f"length{len(flags)}"
        assert generate(*KETTLE, "microwave", "--episodes", 6, "--out", out, *flags)[0] == 0
        (file,) = read_recordings([f"{out}/controller_kettle_memory.npz"], GOALS)
        return {GOALS["microwave"].reached(one.observations[0]) for one in file.episodes}

    assert after_the_microwave() == {False, True}
    assert after_the_microwave("--chain-length", 1) == {False}


def test_a_built_in_goal_of_an_old_run_has_words_and_any_other_has_its_name():
    stored = load_policy(Path(__file__).parents[2] / "fixtures/run-format-1").goal_set
    assert seen_phrasings(stored["kettle"])[:2] == GOALS["kettle"].say
    own = Goal.usual("door_ajar", GOALS["microwave"].part, (-0.4,), 0.1)
    assert seen_phrasings(own) == ("door ajar",)


def interrupt_after_one(form):
    plan = Plan(GOALS, ("kettle",))
    stopping = lambda: any(Path().rglob("round.json"))  # noqa: E731
    assert generate_dataset(plan, 3, Path("demos"), form, stopping=stopping)[1] == 1


@pytest.mark.parametrize("form", FORMATS)
def test_an_interrupted_dataset_is_valid_and_goes_on_to_the_same_end(generate, here, form):
    flags = "--goals", "kettle", "--episodes", 3, "--format", form
    interrupt_after_one(form)
    (first,) = actions_in(form)
    assert generate(*flags, "--resume")[0] == 0
    resumed = actions_in(form)
    assert not list(here.rglob(".*"))
    Path("demos").rename("resumed")
    assert generate(*flags)[0] == 0
    np.testing.assert_equal(resumed, actions_in(form))
    np.testing.assert_equal(resumed[0], first)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "unfinished; go on with --resume"),
        (["--resume", "--seed", 1], "begun with seed 0"),
        (["--resume", "--policy", "pretrained"], "begun with policy scripted teacher"),
        (["--resume"], "may have changed since it was written"),
    ],
)
def test_going_on_neither_mixes_plans_nor_replaces_a_users_work(generate, contents, flags, cause):
    interrupt_after_one("lerobot")
    Path("demos/notes.txt").write_text("mine")
    before = contents(Path())
    status, _, error = generate("--goals", "kettle", "--format", "lerobot", *flags)
    assert (status, cause in error, contents(Path())) == (2, True, before)


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_loses_no_finished_episode(launch, generate, name):
    process = launch("demos", "generate", *KETTLE, "--episodes", 5000, "--workers", 2)
    while not all(Path(f"demos/.{Path(FILE).name}.episodes/{n}").exists() for n in range(3)):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(getattr(signal, name))
    _, error = process.communicate(timeout=30)  # its workers hold the pipes until they end too
    if name == "SIGINT":
        assert process.returncode == 130 and "go on with --resume" in error
        assert len(actions_in("npz")) >= 3
    status, _, error = generate(*KETTLE, "--episodes", 2, "--resume")
    held = int(re.search(r"--episodes must be at least (\d+), not 2", error)[1])
    assert (status, generate(*KETTLE, "--episodes", held, "--resume")[0]) == (2, 0)
    assert len(actions_in("npz")) == held


def test_a_goal_that_is_given_up_says_how_to_keep_the_episodes_before(generate, monkeypatch):
    limit_attempts(monkeypatch, 100, 100)
    assert "--resume, and add --episodes 2 to finish" in generate(*KETTLE)[2]
    assert generate(*KETTLE, "--resume", "--episodes", 2)[0] == 0 and len(actions_in("npz")) == 2


@pytest.mark.parametrize("form", ["npz", "lerobot"])
def test_a_kill_while_the_dataset_is_written_leaves_nothing_in_the_way(generate, form):
    code = (
        "import os; from meta_agent.data.formats import lerobot; from meta_agent.cli import main;"
        "from meta_agent.data import dataset_layouts as layouts; write = layouts.write_joined;"
        "lerobot._Writer.finish = lambda *_: os._exit(9);"
        "layouts.write_joined = lambda p, *a: write(p, *a) if 'kettle' in p.name else os._exit(9);"
        "main()"
    )
    flags = *KETTLE, "microwave", "--episodes", "1", "--format", form, "--workers", "1"
    assert subprocess.call([sys.executable, "-c", code, "demos", "generate", *flags]) == 9
    assert generate(*flags, "--resume")[0] == 0
    assert len(actions_in(form)) == 2 and not list(Path().rglob(".*"))


def test_the_card_owns_up_to_episodes_that_are_appended(generate):
    assert generate(*KETTLE, "--episodes", 1)[0] == 0
    goal, episodes = GOALS["kettle"], read_recordings([FILE], GOALS)[0].episodes
    for _ in range(2):
        write_tutorial(Path(FILE), episodes, goal.observed, goal.target, append=True)
    assert str(np.load(FILE)["card"]).count("added later") == 1 and len(actions_in("npz")) == 3


@pytest.mark.skipif(os.name != "posix", reason="the limit on a file's size stands in for the disk")
@pytest.mark.parametrize("form", FORMATS)
def test_a_full_disk_keeps_the_episodes(generate, monkeypatch, form):
    import resource

    flags = *KETTLE, "--episodes", 6, "--format", form
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, usual[1]))
    try:
        status, _, error = generate(*flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    advice = "The episodes so far are kept; go on with --resume"
    assert error.startswith(f"brigade: demos: {os.strerror(errno.EFBIG)}. {advice}")
    (folder,) = Path().rglob(".*.episodes")
    assert status == 1 and len(list(Spool(folder, Plan(GOALS, ("kettle",))).episodes())) == 6
    assert generate(*flags, "--resume")[0] == 0 and len(actions_in(form)) == 6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cameras", "top"], "unknown camera 'top'; the cameras are front, side, wrist"),
        (["--cameras", "front"], "apt install libosmesa6"),
        (["--format", "lerobot", "--out", "mine"], "mine exists already"),
        (["--format", "minari", "--out", "mine", "--resume"], "mine exists already"),
        (["--goals", "open_slide"], "not trained for open_slide"),
        (["--policy", "nowhere"], "nowhere"),
        (["--noise", -1], "--noise must be at least 0"),
        (["--jitter", 2], "--jitter must be from 0 to 0.5"),
        (["--jitter", 0.01], "--size, --jitter and --vary-looks need --cameras"),
        (["--size", 5], "--size must be from 16 to 4096"),
        (["--chain-length", 0], "--chain-length must be at least 1"),
        (["--workers", 0], "--workers must be at least 1"),
    ],
)
def test_wrong_input_is_named_before_anything_is_made(generate, monkeypatch, flags, cause):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr("wrappers.rendering.opengl._works", lambda backend: False)
    Path("mine").mkdir()
    status, _, error = generate(*KETTLE, *flags)
    assert (status, cause in error, list(Path().rglob("*"))) == (2, True, [Path("mine")])


def test_a_large_npz_is_written_in_little_memory():
    def parts():
        for number in range(40):
            yield {
                "big": np.full((10, 100_000), number, np.uint8),
                "text": np.array(["x" * number]),
            }

    tracemalloc.start()
    write_joined(Path("big.npz"), parts, {"card": "é"})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    file = np.load("big.npz")
    assert peak < 5e6 and file["big"][::10, 0].tolist() == list(range(40))
    assert (file["text"][-1], file["card"]) == ("x" * 39, "é")


def test_statistics_of_more_rows_than_are_kept():
    rows, found = np.random.default_rng(0).normal(1e4, 2, (100_000, 2)), Statistics()
    for part in np.split(np.sort(rows, axis=0), 100):
        found.add(part)
    figures = found.figures(100_000)
    np.testing.assert_allclose([figures["mean"], figures["std"]], [rows.mean(0), rows.std(0)])
    np.testing.assert_allclose(figures["q10"], np.quantile(rows, 0.1, axis=0), rtol=0, atol=0.1)
    assert figures["count"] == [100_000] and len(found._sample) <= 20_000


@pytest.mark.parametrize("named", [False, True])
def test_episodes_are_appended_to_a_file_that_names_its_goal_or_does_not(random_episode, named):
    goal, path = GOALS["kettle"], Path("kettle.npz")
    episodes = [random_episode(steps, goal="kettle") for steps in (4, 6)]
    write_tutorial(path, episodes[:1], goal.observed, goal.target)
    arrays = dict(np.load(path))
    assert arrays.pop("goal") == "kettle"
    if not named:
        np.savez(path, **arrays)
    write_tutorial(path, episodes[1:], goal.observed, goal.target, append=True)
    found = read_recordings([path], GOALS)[0].episodes
    assert [one.goal for one in found] == ["kettle"] * 2
    np.testing.assert_equal([one.actions for one in found], [one.actions for one in episodes])


def test_datasets_that_minari_has_combined_keep_their_goals_and_words(generate, here, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(here))
    flags = "--policy", "pretrained-full", "--goals", "close_microwave", "--episodes", 1
    for seed in (1, 2):
        assert (
            generate(*flags, "--seed", seed, "--format", "minari", "--out", f"d{seed}-v0")[0] == 0
        )
    both = minari.combine_datasets([minari.load_dataset(f"d{n}-v0") for n in (1, 2)], "both-v0")
    (read,) = read_recordings(["both-v0"], GOALS)
    assert [(one.goal, one.success) for one in read.episodes] == [("close_microwave", True)] * 2
    assert both[1].infos["instruction"][0].decode() in seen_phrasings(
        built_in_goals()["close_microwave"]
    )


@pytest.mark.parametrize("with_infos", [True, False], ids=["today", "format 2"])
def test_a_kept_failure_is_read_as_one_although_it_passed_the_threshold(generate, with_infos):
    assert generate(*KETTLE, "--episodes", 2, "--format", "minari")[0] == 0
    with h5py.File("demos/data/main_data.hdf5", "r+") as file:
        file["episode_0/terminations"][-1], file["episode_0/truncations"][-1] = False, True
        for episode in () if with_infos else file.values():
            del episode["infos/brigade_goal"]
    assert [one.success for one in read_recordings(["demos"], GOALS)[0].episodes] == [False, True]


def test_going_on_keeps_an_edit_that_left_the_size_as_it_was(generate, contents):
    interrupt_after_one("minari")
    with h5py.File("demos/data/main_data.hdf5", "r+") as file:
        file["episode_0/rewards"][0] = 0.5
    before = contents(Path())
    status, _, error = generate("--goals", "kettle", "--format", "minari", "--resume")
    assert (status, "move it away" in error, contents(Path())) == (2, True, before)


@pytest.mark.parametrize("form", FORMATS)
def test_a_dataset_is_begun_only_if_it_fits_the_disk(opengl, generate, monkeypatch, form):
    flags = *KETTLE, "--episodes", 8, "--cameras", "wrist", "--size", 64, "--format", form
    with monkeypatch.context() as patch:
        patch.setattr(Spool, "remove", lambda _: None)
        assert generate(*flags, "--out", "first/d")[0] == 0
    peak = sum(file.stat().st_size for file in Path("first").rglob("*") if file.is_file())
    monkeypatch.setattr(room.shutil, "disk_usage", lambda _: SimpleNamespace(free=peak // 2))
    status, _, error = generate(*flags, "--out", "second/d")
    assert status == 2 and "of the disk, which has" in error and not Path("second").exists()
    monkeypatch.setattr(room.shutil, "disk_usage", lambda _: SimpleNamespace(free=peak * 2))
    assert generate(*flags, "--out", "second/d")[0] == 0


def test_the_advice_after_a_full_disk_says_how_much_room_to_make(generate, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("meta_agent.data.dataset.write_dataset", fill)
        error = generate(*KETTLE, "--episodes", 4)[2]
    kilobytes = float(re.search(r"--episodes 4 to finish.* about ([\d.]+) kB more", error)[1])
    assert generate(*KETTLE, "--episodes", 4, "--resume")[0] == 0
    assert 1000 * kilobytes == pytest.approx(Path(FILE).stat().st_size, rel=0.5)


def test_an_episode_that_a_mishap_terminated_is_read_as_a_failure(generate):
    flags = "--policy", "pretrained-full", "--goals", "light_on", "--episodes", 2
    assert generate(*flags, "--format", "minari")[0] == 0
    with h5py.File("demos/data/main_data.hdf5", "r+") as file:
        seen = file["episode_0/observations/observation"]
        seen[-1], file["episode_0/rewards"][-1] = seen[0], -0.1
    assert [one.success for one in read_recordings(["demos"], GOALS)[0].episodes] == [False, True]


def test_varied_looks_change_the_pictures_and_not_the_episodes(opengl, generate):
    flags = *KETTLE, "--episodes", 2, "--cameras", "front", "--size", 32
    assert generate(*flags, "--out", "plain.npz")[0] == 0
    assert generate(*flags, "--vary-looks", 0.5, "--out", "varied.npz")[0] == 0
    plain, varied = np.load("plain.npz"), np.load("varied.npz")
    np.testing.assert_array_equal(plain["state"], varied["state"])
    firsts = [0, plain["episode_steps"][0]]
    tints = (varied["pixels/front"][firsts] - plain["pixels/front"][firsts].astype(int)).mean(
        (1, 2)
    )
    assert np.abs(tints).max(axis=1).min() > 2 and np.abs(tints[0] - tints[1]).max() > 2


def test_the_kitchens_layout_can_vary_and_such_an_episode_replays(generate, brigade):
    flags = "--policy", "pretrained-full", "--goals", "light_on", "--layouts", "varied"
    assert generate(*flags, "--episodes", 4, "--out", "varied.npz")[0] == 0
    file, goals = np.load("varied.npz"), built_in_goals()
    varied = goals.in_scene(with_layouts(goals.scene))
    layouts = np.unique(file["simulator_state"][:, varied.scene.placed], axis=0)
    assert len(layouts) == 4 and layouts.all(axis=0).sum() == 7
    assert "ranges x1" in str(file["card"])
    env = make_env("light_on", scene=varied)
    env.reset(seed=file["episode_seed"][0], options={"state": file["simulator_state"][0]})
    *_, info = [env.step(action) for action in file["action"][: file["episode_steps"][0]]][-1]
    last = file["next_state"][file["episode_steps"][0] - 1]
    np.testing.assert_array_equal(info["observation"].astype(np.float32), last[:67])
    status, _, err = brigade("demos", "inspect", "varied.npz")
    assert status == 2 and "varied layouts" in err
    assert generate(*flags, "--episodes", 1, "--format", "minari", "--out", "varied-v0")[0] == 0
    dataset = minari.MinariDataset("varied-v0/data")
    assert dataset[0].observations["observation"].shape[1] == 67 and dataset.env_spec is None
