"""Runs written by earlier releases open whole. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from checkpoints import migrations
from checkpoints.run import Run
from meta_agent import load_policy
from meta_agent.training.episode_store import EpisodeStore
from wrappers import GOALS
from wrappers.features import OBSERVATION_SETS, Features

FIXTURES = Path(__file__).parents[1] / "fixtures"


def experience(folder):
    run, store = Run(folder), EpisodeStore()
    store.chunks = run.latest.load().facts["experience"]
    return sum(len(episode) for chunk in store.episodes(run.latest) for episode in chunk)


@pytest.mark.parametrize("name", ["run-format-1", "run-format-2"])
def test_a_stored_run_acts_as_it_did_and_resumes(name, tmp_path, brigade, latest):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    for checkpoint in ("best", "latest"):
        policy = load_policy(run, checkpoint=checkpoint)
        policy.reset(["kettle"])
        action = policy.act(np.array(expected["observation"]))
        np.testing.assert_allclose(action, expected[checkpoint], atol=1e-5)
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 30, "--no-lessons")[0] == 0
    assert latest(run).facts["totals"]["steps"] == expected["steps"] + 30
    assert experience(run) == expected["experience"] + 30


@pytest.mark.parametrize("name", ["run-format-1", "run-format-2"])
def test_a_stored_run_keeps_the_settings_it_was_trained_with(name, tmp_path, brigade, latest):
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    before = json.loads((run / "config.json").read_text())["settings"]
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 1)[0] == 0
    after = latest(run).facts["settings"]
    assert {name for name in before if before[name] != after[name]} <= {"steps", "episodes"}
    newer = "filtered_imitation", "self_imitation", "overshoot", "straight_push"
    assert not any(after[name] for name in newer)


def test_a_stored_run_keeps_its_declared_goal():
    goal = load_policy(FIXTURES / "run-format-2").goal_set["slide_halfway"]
    assert (goal.target, goal.precise, goal.say) == ((0.18,), True, ("open the slide halfway",))


@pytest.fixture(params=["studies-format-1", "studies-format-2"])
def studies(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / request.param, tmp_path / "studies"))


def test_a_stored_offline_run_keeps_its_epoch_and_its_split(studies, brigade):
    assert load_policy("offline", checkpoint=1).goals == ("microwave",)
    split = Run("offline").latest.load().facts["held_out"]
    status, out, _ = brigade("train", "--resume", "--offline", "--run-dir", "offline")
    assert status == 0 and "Epoch 2" in out
    assert Run("offline").latest.load().facts["held_out"] == split


def test_a_stored_curator_scores_as_it_did(studies, brigade):
    found = json.loads(brigade("demos", "curate", "demos.npz", "--load", "curator", "--json")[1])
    expected = json.loads(Path("expected.json").read_text())
    np.testing.assert_allclose(found["scores"], expected["scores"], atol=1e-3)


def test_stored_trials_and_stages_are_not_trained_again(studies, brigade):
    flags = ["--goals", "microwave", "--hidden", 4, "--batch-size", 8, "--no-teacher"]
    flags += ["--test-episodes", 1]
    options = "--steps", 1, "--seeds", 1, "--eval-episodes", 0, "--run-dir", "sweep"
    status, _, err = brigade("sweep", *flags, *options)
    assert status == 0 and "of which 1 are finished" in err
    options = "--steps-per-goal", 1, "--eval-episodes", 1, "--run-dir", "scenario"
    status, _, err = brigade("continual", *flags, *options)
    assert status == 0 and "microwave is finished" in err
    status, _, err = brigade(
        "continual", *flags, *options, "--walk", 0.5
    )  # a setting that it lacks
    assert status == 2 and "walk is 0.0, not 0.5" in err


def test_format_1s_flat_vectors_are_cut_into_the_right_parameters():
    """Its averaged actor and its critics were stored twice: by name, and in the flat vectors."""
    arrays = Run(FIXTURES / "run-format-1").latest.load().arrays
    for name, expected in arrays["weights/kettle"].items():
        network, _, parameter = name.partition(".")
        key = "average_actor" if network == "actor" else "critic.weights"
        np.testing.assert_array_equal(arrays["state/kettle"][f"{key}:{parameter}"], expected)


@pytest.mark.parametrize("observation", OBSERVATION_SETS)
def test_format_1s_inputs_are_known_for_every_observation_set(observation):
    for goal in GOALS.values():
        found = migrations._inputs_in_1(observation, list(goal.joint_names))
        assert found == Features(observation).names(goal)
