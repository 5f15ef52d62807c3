"""The defaults that a run of three or more stock goals starts from."""

import pytest

from checkpoints.run import Run
from meta_agent import MetaAgent

THREE = ("microwave", "kettle", "top burner")
NO_TRAINING = ("--steps", 0, "--eval-episodes", 0, "--test-episodes", 0, "--workers", 1)
NO_TEACHING = ("--demonstrations", 0, "--pretrain-updates", 0)
ON, OFF = (True, 0.1), (False, 0.0)


def train(brigade, folder, *flags):
    status, _, error = brigade("train", "--run-dir", folder, *NO_TRAINING, *NO_TEACHING, *flags)
    assert status == 0, error
    stored = Run(folder).settings()
    return stored["straight_push"], stored["overshoot"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--goals", "all"), ON),
        (("--goals", *THREE), ON),
        (("--goals", *THREE, "--no-straight-push", "--overshoot", 0), OFF),
        (("--goals", *THREE[:2]), OFF),
        (("--goals", *THREE[:2], "--straight-push", "--overshoot", 0.1), ON),
        (("--goals", *THREE, "--chain-length", 1, 2), OFF),
        (("--goals", *THREE, "--reset-between-goals"), OFF),
        (("--goals", *THREE, "--no-teacher"), OFF),
        (("--goals", *THREE, "--init-from", "pretrained"), OFF),
        (("--goals", *THREE, "--preset", "classic"), OFF),
    ],
)
def test_only_a_long_chain_that_is_taught_from_scratch_gets_them(
    brigade, tmp_path, flags, expected
):
    assert train(brigade, tmp_path / "run", *flags) == expected


def test_a_run_keeps_its_own_when_it_gains_a_third_goal(brigade, tmp_path):
    train(brigade, tmp_path / "run", "--goals", *THREE[:2])
    assert train(brigade, tmp_path / "run", "--resume", "--goals", *THREE) == OFF


@pytest.mark.parametrize(
    ("goals", "settings", "expected"),
    [
        (THREE, {}, ON),
        (THREE, {"overshoot": 0.3}, (True, 0.3)),
        (THREE[:2], {}, OFF),
        (THREE, {"init_from": ["pretrained"]}, OFF),
    ],
)
def test_a_meta_agent_has_the_same(tmp_path, monkeypatch, goals, settings, expected):
    monkeypatch.chdir(tmp_path)
    chains = MetaAgent(goal_list=goals, **settings)._config.chains
    assert (chains.straight_push, chains.overshoot) == expected


@pytest.mark.parametrize(("saved", "straight"), [("kettle", False), ("light switch", True)])
def test_a_meta_agent_heeds_only_saved_controllers_of_its_own_goals(
    tmp_path, monkeypatch, saved, straight
):
    monkeypatch.chdir(tmp_path)
    earlier = MetaAgent(goal_list=[saved], init_from=["pretrained"])
    earlier.initialize_agents()
    earlier.save_models()
    assert MetaAgent(goal_list=THREE)._config.chains.straight_push == straight


def test_a_tutorials_weights_count_as_inherited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "actor_kettle").touch()
    assert not MetaAgent(goal_list=THREE)._config.chains.straight_push
