"""Runs written by earlier releases open whole. The fixtures are never regenerated."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from checkpoints import migrations
from checkpoints.run import SHIPPED, Run
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.training.state import EpisodeStore
from wrappers import GOALS
from wrappers.goals import GoalSet
from wrappers.goals.features import OBSERVATION_SETS, Features
from wrappers.kitchen import built_in_goals

FIXTURES = Path(__file__).parents[1] / "fixtures"


def experience(folder):
    run, store = Run(folder), EpisodeStore()
    store.chunks = run.latest.load().facts["experience"]
    return sum(len(episode) for chunk in store.episodes(run.latest) for episode in chunk)


@pytest.mark.parametrize("name", [f"run-format-{number}" for number in (1, 2, 3, 4, 5, 6, 8)])
def test_a_stored_run_acts_as_it_did_and_resumes(name, tmp_path, brigade, latest, strongbox):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    for checkpoint in ("best", "latest"):
        policy = load_policy(run, checkpoint=checkpoint)
        policy.reset([expected.get("goal", "kettle")])
        action = policy.act(np.array(expected["observation"]))
        np.testing.assert_allclose(action, expected[checkpoint], atol=1e-5)
    flags = ["--simulator", f"{strongbox}/with_button.py:Strongbox"] * bool(policy.scene.actions)
    flags += ["--resume", "--run-dir", run, "--steps", 30, "--no-lessons"]
    assert brigade("train", *flags)[0] == 0
    assert latest(run).facts["totals"]["steps"] == expected["steps"] + 30
    assert experience(run) == expected["experience"] + 30


@pytest.mark.parametrize("name", ["run-format-1", "run-format-2"])
def test_a_stored_run_keeps_the_settings_it_was_trained_with(name, tmp_path, brigade, latest):
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    before = json.loads((run / "config.json").read_text())["settings"]
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 1)[0] == 0
    after = latest(run).facts["settings"]
    assert not (before.pop("overshoot", 0) or before.pop("straight_push", False))
    assert {name for name in before if before[name] != after[name]} <= {"steps", "episodes"}
    assert not (after["filtered_imitation"] or after["self_imitation"])
    goals = GoalSet.from_table(Run(run).goal_table())
    assert (goals["top burner"].overshoot, goals["kettle"].course) == (0, math.inf)
    assert goals.scene.model == GOALS.scene.model


@pytest.mark.parametrize("number", [2, 6])
def test_a_stored_run_keeps_its_constant_learning_rate_and_its_short_average(number, tmp_path):
    run = Run(shutil.copytree(FIXTURES / f"run-format-{number}", tmp_path / "run"))
    former = {"lr_floor": 1, "averaging_span": 1 / 30}.items()
    assert former <= run.settings().items()
    (run.folder / "config.json").write_text("{")
    with pytest.warns(UserWarning, match="using the settings saved in `latest`"):
        assert former <= run.settings().items()


def test_a_stored_run_keeps_its_changed_kitchen_and_its_choices():
    run = Run(FIXTURES / "run-format-3")
    assert load_policy(run.folder).scene.label() == "modified kitchen (microwave moved)"
    assert "hidden" in run.chosen_settings() and "gamma" not in run.chosen_settings()


def test_a_stored_run_keeps_its_declared_goal():
    goal = load_policy(FIXTURES / "run-format-2").goal_set["slide_halfway"]
    assert (goal.target, goal.speed, goal.say) == (
        (0.18,),
        4 * goal.tolerance,
        ("open the slide halfway",),
    )


def test_a_stored_run_keeps_its_latch_and_its_conditions():
    goals = load_policy(FIXTURES / "run-format-5").goal_set
    assert goals.scene.model.latches == {"unlocked": "button"}
    assert goals["draw_bolt"].blockers == (((0.0,), "unlocked", (0.0,)),)


@pytest.fixture(params=[1, 2, 3])
def studies(request, tmp_path, monkeypatch):
    stored = FIXTURES / f"studies-format-{request.param}"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "studies"))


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


@pytest.mark.parametrize("studies", [1, 2, 3, 4, 7], indirect=True)
def test_stored_trials_and_stages_are_not_trained_again(studies, brigade):
    flags = ["--goals", "microwave", "--hidden", 4, "--batch-size", 8, "--no-teacher"]
    flags += ["--test-episodes", 1]
    options = "--steps", 1, "--seeds", 1, "--eval-episodes", 0, "--run-dir", "sweep"
    status, _, err = brigade("sweep", *flags, *options)
    assert status == 0 and "of which 1 are finished" in err
    options = "--steps-per-goal", 1, "--eval-episodes", 1, "--run-dir", "scenario"
    status, _, err = brigade("continual", *flags, *options)
    assert status == 0 and "microwave is finished" in err
    assert Run("scenario").settings()["lr_floor"] == 1
    stored = Run("scenario").settings()["walk"]  # format 1 lacks this setting
    status, _, err = brigade("continual", *flags, *options, "--walk", 0.25)
    assert status == 2 and stored in (0.0, 0.5, 0.7) and f"walk is {stored}, not 0.25" in err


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
        found = migrations._inputs_in_1(observation, [joint.name for joint in goal.joints])
        today = Features(GOALS.scene, observation).names(goal)
        assert tuple(found) == (today if observation == "raw" else today[:-17])


def described(folder, **settings):
    """The settings and goals of a format 2 run that was trained with these settings."""
    document = json.loads((FIXTURES / "run-format-2/config.json").read_text())
    document["settings"] |= settings
    (folder / "config.json").write_text(json.dumps(document))
    run = Run(folder)
    return configure(run.settings()), GoalSet.from_table(run.goal_table())


def test_a_straight_push_and_an_overshoot_become_numbers_in_the_rows(tmp_path):
    _, plain = described(tmp_path, straight_push=False, overshoot=0.0)
    _, goals = described(tmp_path, straight_push=True, overshoot=0.3)
    assert (plain["kettle"].course, plain["kettle"].grasp.yaw) == (math.inf, -0.489)
    assert (goals["kettle"].course, goals["kettle"].grasp.yaw) == (0.15, -0.541)
    assert not any(goal.overshoot for goal in plain.values())
    overshoots = {name: goal.overshoot for name, goal in goals.items() if goal.overshoot}
    assert overshoots == {"bottom burner": 0.3, "top burner": 0.3}
    assert [name for name, goal in goals.items() if goal.course < math.inf] == ["kettle"]


@pytest.mark.parametrize("let_go", [False, True])
def test_only_declared_goals_let_go_as_they_did(tmp_path, let_go):
    _, goals = described(tmp_path, let_go=let_go)
    expected = (0.16, 0.35) if let_go else (0, math.inf)
    assert (goals["slide_halfway"].clear, goals["slide_halfway"].square) == expected
    assert not any(goals[name].clear for name in GOALS)


def test_each_goal_keeps_the_rules_that_it_was_practised_by(tmp_path):
    config, stock = described(tmp_path, goals=["kettle"], walk=0.5)
    kettle = stock["kettle"]
    assert kettle == GOALS["kettle"] and kettle.starts == (kettle.part.rest,)
    assert (kettle.resting, kettle.overrun, kettle.slack) == (0.12, 0.06, 1)
    assert (kettle.leeway, config.chains.walk) == (math.inf, 0)
    config, mixed = described(tmp_path, goals=["kettle", "slide_halfway"], walk=0.5)
    assert (mixed["kettle"].leeway, config.chains.walk) == (1, 0)
    config, own = described(tmp_path, goals=["slide_halfway"], walk=0.5)
    slide = own["slide_halfway"]
    assert (slide.starts, slide.slack, slide.leeway, config.chains.walk) == ((), 1.8, 1, 0.5)
    assert slide.resting == pytest.approx(0.9 * slide.speed)


def test_another_gravity_becomes_part_of_the_scene(tmp_path):
    config, goals = described(tmp_path, gravity=-1)
    assert config.world.gravity == goals.scene.gravity == -1
    assert goals.scene.label() == "modified kitchen (gravity -1)"
    assert goals.scene.model == GOALS.scene.with_gravity(-1).model


@pytest.mark.parametrize(("name", "inputs"), [("pretrained", 78), ("pretrained-full", 95)])
def test_a_shipped_run_is_given_the_inputs_that_it_stored(name, inputs):
    policy, stored = load_policy(name), Run(SHIPPED[name]).best.load()
    observation = policy.scene.reset_state.observation
    assert policy.scene.label() == "stock kitchen" and len(policy.goals) in (7, 20)
    for goal in map(policy.goal_set.find, policy.goals):
        assert goal == built_in_goals()[goal.name]
        assert bool(goal.clear) == (name == "pretrained-full")
        names = stored.facts["policy"]["networks"][goal.name]["inputs"]
        assert tuple(names) == policy.features.names(goal)[:inputs]
        weights, x = stored.arrays[f"weights/{goal.name}"], policy.features(observation, goal)
        x = x[:inputs]
        for layer in sorted({key.rpartition(".")[0] for key in weights if "actor" in key}):
            mean = weights[f"{layer}.weight"] @ x + weights[f"{layer}.bias"]
            x = np.maximum(mean, 0)
        action = policy.controllers[goal.name](observation)
        np.testing.assert_allclose(action, np.tanh(mean[:9]), atol=1e-5)


def test_a_stored_student_acts_as_it_did_and_resumes(opengl, tmp_path, brigade, latest):
    expected = json.loads((FIXTURES / "run-format-7.json").read_text())
    run = shutil.copytree(FIXTURES / "run-format-7", tmp_path / "run")
    picture = (np.arange(16 * 16 * 3) % 251).astype(np.uint8).reshape(16, 16, 3)
    observation = expected["observation"] | {"pixels": {"wrist": picture}}
    for checkpoint in ("best", "latest"):
        action = load_policy(run, checkpoint=checkpoint).act(observation)
        np.testing.assert_allclose(action, expected["action"], atol=1e-5)
    flags = "--resume", "--run-dir", run, "--steps", 60
    assert brigade("distil", FIXTURES / "run-format-4", *flags)[0] == 0
    totals = latest(run).facts["totals"]
    assert totals["steps"] >= expected["steps"] + 60 and totals["updates"] > expected["updates"]
