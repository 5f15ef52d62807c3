import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from buffers import Outcome
from checkpoints.run import Run
from meta_agent.data.formats.tutorial import write_tutorial
from sac import losses
from wrappers import GOALS

NEW = ["train", "--run-dir", "new", "--goals"]
RESUME = ["train", "--run-dir", "run", "--resume"]


@pytest.fixture
def here(tmp_path, monkeypatch, small_run, random_episode):
    """A working directory with a run, and with things that are not."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_run, "run")
    for manifest in shutil.copytree(small_run, tmp_path / "future").glob("*/0*/manifest.json"):
        manifest.write_text(json.dumps({"format_version": 99}))
    shutil.copytree(small_run, "models", ignore=shutil.ignore_patterns("latest"))
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/cat.txt").write_text("cat")
    (tmp_path / "typo.toml").write_text("batchsize = 4")
    (tmp_path / "broken.toml").write_text("batch_size = ")
    goal = GOALS["microwave"]
    for name, outcome in ("good", Outcome.SUCCESS), ("futile", Outcome.TIMEOUT):
        write_tutorial(
            tmp_path / f"{name}.npz", [random_episode(5, outcome)], goal.observed, goal.target
        )
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*NEW, "oven"], "'oven'; the goals are bottom_burner"),
        (["train"], "--goals is required"),
        ([*NEW, "kettle", "--minutes", "0"], "--minutes must be above 0"),
        ([*NEW, "kettle", "--gamma", "1.5"], "--gamma must be above 0 and at most 1"),
        ([*NEW, "kettle", "--lr", "nan"], "--lr must be a finite number"),
        ([*NEW, "kettle", "--workers", "0"], "--workers must be at least 1"),
        ([*NEW, "kettle", "--demos", "gone.npz"], "gone.npz: No such file"),
        ([*NEW, "kettle", "--demos", "good.npz"], "recordings of the microwave, not of the kettle"),
        ([*NEW, "microwave", "--demos", "futile.npz"], "no successful episode"),
        ([*NEW, "kettle", "--config", "gone.toml"], "gone.toml: No such file"),
        ([*NEW, "kettle", "--config", "typo.toml"], "did you mean batch_size"),
        ([*NEW, "kettle", "--config", "broken.toml"], "broken.toml is not valid TOML"),
        ([*NEW, "kettle", "--init-from", "photos"], "photos is not a run"),
        ([*NEW, "top_burner", "--init-from", "run"], "none of the goals"),
        ([*NEW, "kettle", "--init-from", "run", "--hidden", "8"], "other network sizes"),
        ([*NEW, "kettle", "--resume"], "no run at new"),
        (["train", "--resume"], "--resume needs --run-dir"),
        (["train", "--run-dir", "run", "--goals", "kettle"], "add --resume"),
        (["train", "--run-dir", "photos", "--goals", "kettle"], "nor an empty folder"),
        (["train", "--run-dir", "future", "--resume"], "newer format"),
        ([*RESUME, "--hidden", "8"], "can't change its networks"),
        ([*RESUME, "--gravity", "-1"], "is from gravity -9.81"),
        (["train", "--run-dir", "models", "--resume"], "with --init-from models"),
        (["train", "--goals", "kettle", "--demos", "good.npz"], "not of the kettle"),
        ([*RESUME, "--goals", "kettle"], "leaves out microwave"),
        (["test", "run", "--goals", "top-burner"], "not trained for top-burner"),
        (["test", "run", "--episodes", "0"], "--episodes must be from 1"),
        (["test", "run", "--subset", "3"], "--subset must be from 1 to 2"),
        (["test", "photos"], "photos is not a run"),
        (["test", "future"], "newer format"),
        (["cook"], "the commands are scene, train, test"),
        pytest.param(
            [*NEW, "kettle", "--device", "cuda"],
            "no CUDA device",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is one"),
        ),
    ],
)
def test_wrong_input_exits_2_names_the_cause_and_changes_nothing(
    here, brigade, contents, arguments, cause
):
    before = contents(here), sorted(here.iterdir())
    status, _, error = brigade(*arguments)
    assert (status, error.count("\n")) == (2, 1)
    assert cause in error
    assert (contents(here), sorted(here.iterdir())) == before


def test_help_and_mistyped_flags_load_no_heavy_package():
    code = (
        "import contextlib, sys; from meta_agent.cli import main\n"
        "for words in ('train --help-all', 'test -h', 'demos -h', 'train --goalz x'):\n"
        "    with contextlib.suppress(SystemExit): main(words.split())\n"
        "sys.exit(any(name in sys.modules for name in ('torch', 'mujoco', 'gymnasium')))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--no-carry-action" in done.stdout and "--goalz" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file_and_the_file_the_stored_settings(here, brigade, encoding):
    text = "episodes = 0\r\ngamma = 0.5\r\n[sac]\r\ntau = 0.5\r\ndemo-share = [0.5, 0.1]\r\n"
    (here / "mine.toml").write_bytes(text.encode(encoding))
    assert brigade(*RESUME, "--config", "mine.toml", "--gamma", 0.97)[0] == 0
    settings = Run("run").settings()
    names = "gamma", "tau", "demo_share", "batch_size"
    assert [settings[name] for name in names] == [0.97, 0.5, [0.5, 0.1], 16]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_new_limit_replaces_the_stored_one_and_steps_are_exact(here, brigade, latest, workers):
    before = latest("run").facts["totals"]["steps"]
    assert brigade(*RESUME, "--steps", 333, "--workers", workers, "--eval-episodes", 0)[0] == 0
    assert latest("run").facts["totals"]["steps"] == before + 333


def test_minutes_end_a_run_that_has_no_other_limit(here, brigade):
    status, output, _ = brigade(*RESUME, "--minutes", 0.06)
    assert (status, "the time is up" in output) == (0, True)


def test_init_from_copies_controllers_and_leaves_the_source_alone(here, brigade, contents):
    flags = "--demonstrations", 1, "--eval-episodes", 1, "--test-episodes", 0
    before = contents(here / "run")
    assert brigade(*NEW, "kettle", *flags, "--init-from", "run", "--steps", 0)[0] == 0
    ours, theirs = (Run(name).best.load().arrays["weights/kettle"] for name in ("new", "run"))
    np.testing.assert_equal(ours, theirs)
    assert contents(here / "run") == before


def test_recordings_turn_the_teacher_off_for_their_goal_and_load_once(
    here, brigade, tiny_flags, latest
):
    flags = [*tiny_flags, "--demos", "good.npz", "--episodes", 2, "--eval-episodes", 0]
    output = brigade(*NEW, "microwave", "kettle", *flags)[1]
    assert "microwave: 1 recorded" in output and "kettle: demonstrations by the scripted" in output
    (here / "good.npz").unlink()
    assert brigade("train", "--resume", "--run-dir", "new")[0] == 0
    goals = latest("new").facts["goals"]
    assert (goals["microwave"]["recorded"], goals["microwave"]["scripted"]) == (1, 0)
    assert goals["kettle"]["scripted"] > 0


def test_the_classic_preset_trains(here, brigade, latest):
    flags = ["--demonstrations", 1, "--steps", 20, "--eval-episodes", 1, "--test-episodes", 0]
    assert brigade(*NEW, "kettle", "--preset", "classic", *flags)[0] == 0
    saved = latest("new")
    assert saved.arrays["weights/kettle"]["actor.layers.0.weight"].shape == (512, 73)
    assert [saved.facts["goals"]["kettle"][n] for n in ("updates", "imitation_updates")] == [20, 0]


def test_other_gravity_is_labelled(here, brigade, tiny_flags):
    flags = "--gravity", -1, "--steps", 0, "--test-episodes", 1
    output = brigade(*NEW, "kettle", *tiny_flags, *flags)[1]
    assert "modified kitchen (gravity -1)" in output and "stock" not in output
    figures = json.loads(brigade("test", "new", "--episodes", 1, "--json")[1])
    assert (figures["kitchen"], figures["trained_at_gravity"]) == ("stock kitchen", -1)
    assert figures["at_training_gravity"]["kitchen"] == "modified kitchen (gravity -1)"


def test_an_edited_reference_loss_is_used_and_announced(here, brigade, monkeypatch):
    calls, backward = [], losses._backward
    monkeypatch.setattr(
        losses, "_backward", lambda loss, net: calls.append(backward(2 * loss, net))
    )
    assert "using the reference" in brigade(*RESUME)[1]
    assert len(calls) > 3  # the start-up check alone makes three


def test_a_resumed_run_takes_in_only_what_was_added_to_its_recordings(
    here, brigade, tiny_flags, latest, random_episode
):
    def record(name, seed):
        goal, episodes = GOALS[name], [random_episode(5, seed=seed, goal=name)]
        write_tutorial(
            here / f"photos/{name}.npz", episodes, goal.observed, goal.target, append=True
        )

    record("microwave", 0)
    record("kettle", 1)
    sources = "--demos", "photos", "photos/microwave.npz"
    assert (
        brigade(*NEW, "microwave", *tiny_flags, *sources, "--steps", 0, "--eval-episodes", 0)[0]
        == 0
    )
    record("microwave", 2)
    assert (
        brigade("train", "--resume", "--run-dir", "new", "--goals", "microwave", "kettle")[0] == 0
    )
    assert [goal["recorded"] for goal in latest("new").facts["goals"].values()] == [2, 1]


def test_runs_begun_in_the_same_second_get_folders_of_their_own(here):
    assert len({Run.dated("kettle").folder for _ in range(3)}) == 3


def test_training_does_not_load_torch(tiny_flags, tmp_path):
    code = "import sys, meta_agent.cli as cli; sys.exit(cli.main() or 'torch' in sys.modules)"
    flags = "--goals", "kettle", "--steps", "30", "--run-dir", tmp_path / "run"
    assert (
        subprocess.run([sys.executable, "-c", code, "train", *tiny_flags, *flags]).returncode == 0
    )
