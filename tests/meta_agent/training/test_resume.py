import csv
import errno
import itertools
import os
import shutil
import signal
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from checkpoints.run import Run
from meta_agent.training import loop
from meta_agent.training.callbacks import Display
from meta_agent.training.learner import Learner
from sac.agent import SAC
from wrappers.simulators import BlowUpError, MujocoSimulator

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
GOALS = ("--goals", "microwave", "kettle")


def curves(folder):
    steps = {}
    for path in sorted(folder.glob("tensorboard/*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                steps.setdefault(value.tag, []).append(event.step)
    return steps


def assert_no_doubling_back(folder):
    with (folder / "progress.csv").open() as file:
        rows = [int(row["step"]) for row in csv.DictReader(file)]
    for tag, steps in (curves(folder) | {"progress.csv": rows}).items():
        assert all(a < b for a, b in itertools.pairwise(steps)), tag
    episodes = Run(folder).latest.load().facts["totals"]["episodes"]
    assert curves(folder)["reward/train"] == list(range(1, episodes + 1))


def wait_for_practice(process):
    assert any("practising" in line for line in process.stdout), process.stderr.read()


def test_n_episodes_and_m_resumed_are_n_plus_m(brigade, tiny_flags, tmp_path, latest, monkeypatch):
    flags = [*tiny_flags, *GOALS, "--buffer-size", 150, "--learn-alpha", "--state-noise", 0.01]

    def train(name, *arguments):
        assert brigade("train", "--run-dir", tmp_path / name, *arguments)[0] == 0
        return latest(tmp_path / name)

    whole = train("whole", *flags, "--episodes", 50)
    assert whole.facts["failure_starts"] and whole.facts["totals"]["retry_steps"]
    other_seed = train("other", *flags, "--episodes", 1, "--seed", 1, "--eval-episodes", 0)
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0.2)  # when it saves must not matter either
    first = train("parts", *flags, "--episodes", 1)
    assert first.facts["random"] != other_seed.facts["random"]
    train("parts", "--resume", "--episodes", 22)
    parts = train("parts", "--resume", "--episodes", 27)
    np.testing.assert_equal(parts.arrays, whole.arrays)
    for name in ("random", "totals", "goals", "failure_starts", "validation"):
        assert parts.facts[name] == whole.facts[name]
    assert_no_doubling_back(tmp_path / "parts")


def test_tensorboard_has_the_documented_curves(small_run):
    common = ["loss/critic_1", "loss/critic_2", "loss/policy", "loss/entropy_loss"]
    common += ["reward/train", "reward/episode_steps"]
    tags = {*common, "eval/held", "eval/kettle/success", "speed/steps_per_second"}
    assert curves(small_run).keys() >= tags | {f"kettle/{tag}" for tag in common}


@posix
def test_a_killed_run_resumes_and_its_curves_do_not_double_back(run, launch, brigade, latest):
    saved = latest(run).facts
    process = launch("train", "--resume", "--run-dir", run, "--episodes", 10**6)
    wait_for_practice(process)
    while max(curves(run)["reward/train"]) < 10:  # until it has logged well past its checkpoint
        time.sleep(0.1)
    status, _, error = brigade("train", "--resume", "--run-dir", run)
    assert (status, "in use" in error) == (2, True)
    process.kill()
    process.wait()
    assert brigade("train", "--resume", "--run-dir", run, "--episodes", 2)[0] == 0
    assert latest(run).facts["totals"]["episodes"] >= saved["totals"]["episodes"] + 2
    assert_no_doubling_back(run)


def test_a_run_killed_before_its_first_save_resumes(run, brigade, latest, small_run):
    for name in ("latest", "best"):
        shutil.rmtree(run / name)
    assert brigade("train", "--resume", "--run-dir", run)[0] == 0
    np.testing.assert_equal(latest(run).arrays, latest(small_run).arrays)
    assert_no_doubling_back(run)


@posix
def test_ctrl_c_saves_and_exits_130(run, brigade, latest, monkeypatch):
    """test_pool.py sends the signals to a command with several workers."""
    monkeypatch.setattr(Display, "on_job", lambda *_: signal.raise_signal(signal.SIGINT))
    status, _, error = brigade("train", "--resume", "--run-dir", run, "--steps", 10**9)
    assert status == 130 and "--resume" in error
    assert latest(run).facts["totals"]["episodes"] > 3


@posix
@pytest.mark.parametrize(("presses", "saves"), [(2, True), (3, False)])
def test_only_a_third_ctrl_c_does_not_wait_for_the_save(
    run, brigade, latest, monkeypatch, presses, saves
):
    def press(_display, training):
        for _ in range(0 if training.interrupted.is_set() else presses):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Display, "on_job", press)
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 10**9)[0] == 130
    assert (latest(run).facts["totals"]["episodes"] > 3) == saves


def test_a_damaged_latest_falls_back_or_names_the_way_out(run, brigade, contents):
    assert brigade("train", "--resume", "--run-dir", run)[0] == 0
    max(run.glob("latest/0*/arrays.safetensors")).write_bytes(b"")
    status, output, _ = brigade("train", "--resume", "--run-dir", run)
    assert status == 0
    assert "is damaged" in output and "the save before it" in output
    assert_no_doubling_back(run)

    for path in run.glob("latest/0*/arrays.safetensors"):
        path.write_bytes(b"")
    before = contents(run)
    status, _, error = brigade("train", "--resume", "--run-dir", run)
    assert status == 2
    assert "is damaged" in error and "--init-from" in error
    assert contents(run) == before


def test_a_full_disk_is_reported_and_costs_no_checkpoint(run, brigade, contents, monkeypatch):
    before, sync = contents(run / "latest"), os.fsync
    allowed = iter(range(2))  # enough for the settings

    def filling(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        status, _, error = brigade("train", "--resume", "--run-dir", run)
    assert (status, "No space left on device" in error) == (1, True)
    assert contents(run / "latest") == before
    assert brigade("train", "--resume", "--run-dir", run)[0] == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_non_finite_loss_never_reaches_a_checkpoint(run, brigade, contents, monkeypatch):
    before, update = contents(run), SAC.update

    def poisoned(agent, batch, rng):
        return update(agent, batch._replace(returns=batch.returns + np.inf), rng)

    monkeypatch.setattr(SAC, "update", poisoned)
    status, _, error = brigade("train", "--resume", "--run-dir", run)
    assert (status, "not finite" in error) == (1, True)
    kept = {name: checksum for name, checksum in before.items() if "tensorboard" not in name}
    assert {k: v for k, v in contents(run).items() if "tensorboard" not in k} == kept


def test_a_simulation_that_blows_up_is_not_learned_from(run, brigade, monkeypatch):
    remembered = []

    def blow_up(*_):
        raise BlowUpError("the simulation blew up")

    monkeypatch.setattr(MujocoSimulator, "step", blow_up)
    monkeypatch.setattr(Learner, "learn", lambda *arguments: remembered.append(arguments))
    status, _, error = brigade("train", "--resume", "--run-dir", run, "--episodes", 100)
    assert (status, "blew up" in error, remembered) == (1, True, [])


def test_a_run_can_gain_a_goal(run, brigade, latest):
    steps = latest(run).facts["goals"]["kettle"]["steps"]
    assert brigade("train", "--resume", "--run-dir", run, *GOALS, "light_switch")[0] == 0
    goals = latest(run).facts["goals"]
    assert goals["light switch"]["scripted"] > 0 and goals["kettle"]["steps"] >= steps
    assert (
        brigade("test", run, "--goals", "light_switch", "--episodes", 1, "--max-steps", 5)[0] == 0
    )


@pytest.mark.parametrize(("flags", "refresher"), [((), 10), (("--no-teacher",), 0)])
def test_old_goals_imitate_again_only_when_the_teacher_shows_a_new_one(
    flags, refresher, small_run, brigade, tmp_path, latest
):
    run = shutil.copytree(small_run, tmp_path / "run")
    before = latest(run).facts["goals"]["kettle"]["imitation_updates"]
    common = "train", "--resume", "--run-dir", run, "--steps", 0, "--eval-episodes", 0, *flags
    for _ in range(2):
        assert brigade(*common, "--goals", "microwave", "kettle", "light_switch")[0] == 0
        assert latest(run).facts["goals"]["kettle"]["imitation_updates"] == before + refresher
