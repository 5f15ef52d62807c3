import dataclasses
import json
import shutil
import signal

import mujoco
import numpy as np
import pytest

from buffers import Outcome
from checkpoints.run import Run
from meta_agent.cli import main
from meta_agent.control.policy import load_policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.recordings import read_recordings
from meta_agent.data.writing import write_episodes
from meta_agent.evaluation.protocol import evaluate
from meta_agent.studies.offline import training
from meta_agent.studies.offline.estimators import Estimate
from meta_agent.studies.splitting import hold_out
from meta_agent.training.learner import Learner
from wrappers import GOALS
from wrappers.goals import GoalSet

SMALL = ("--offline", "--hidden", 16, "--epoch-updates", 20, "--test-episodes", 0)


def failed(episodes):
    return [dataclasses.replace(e, outcome=Outcome.TIMEOUT, demonstration=False) for e in episodes]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, shown):
    """A run whose first epoch is a single update, and whose second is 1,500; and its data."""
    folder = tmp_path_factory.mktemp("offline")
    (data,) = write_episodes(shown, GOALS, folder / "demos.npz", "npz", "")
    flags = ["train", "--offline", "--run-dir", str(folder / "run"), "--test-episodes", "0"]
    assert main([*flags, "--demos", str(data), "--epochs", "1", "--epoch-updates", "1"]) == 0
    assert main([*flags, "--resume", "--epoch-updates", "1500"]) == 0
    return folder / "run", data


def test_it_learns_the_microwave_and_keeps_each_epoch(trained, brigade, curves):
    run, _ = trained
    assert evaluate(load_policy(run), ["microwave"], episodes=5).held >= 0.8
    status, out, _ = brigade("test", run, "--checkpoint", 1, "--episodes", 1, "--json")
    assert (status, json.loads(out)["held"]) == (0, 0.0)
    status, _, err = brigade("test", run, "--checkpoint", 3)
    assert status == 2 and "an epoch from 1 to 2" in err
    logged = curves(run / "tensorboard")
    assert sum(tag.startswith("estimate/") for tag in logged) == 6
    (first, poor), (second, good) = logged["estimate/fqe"]
    assert (first, second) == (1, 2) and poor < good
    assert len(logged["effective_samples/weighted_importance"]) == 2


def test_it_learns_from_four_fifths_and_never_simulates(
    shown, saved, brigade, tmp_path, monkeypatch
):
    remembered, remember = [], Learner.remember

    def spy(learner, episode):
        monkeypatch.delattr(mujoco, "mj_step", raising=False)  # the files have been checked by now
        remembered.append(episode)
        remember(learner, episode)

    monkeypatch.setattr(Learner, "remember", spy)
    data = saved(shown[:10] + failed(shown[10:15]))
    assert (
        brigade("train", *SMALL, "--demos", data, "--epochs", 2, "--run-dir", tmp_path / "r")[0]
        == 0
    )
    assert sorted(episode.success for episode in remembered) == [False] * 4 + [True] * 8


def test_best_is_the_epoch_with_the_highest_estimate(shown, saved, brigade, tmp_path, monkeypatch):
    values = iter([0.1, 0.3, 0.2])
    monkeypatch.setattr(training, "assess", lambda *_: {"fqe": Estimate(next(values))})
    run = tmp_path / "run"
    assert (
        brigade("train", *SMALL, "--demos", saved(shown[:5]), "--epochs", 3, "--run-dir", run)[0]
        == 0
    )
    best, *epochs = (
        PolicyWeights.load(run, name)
        .controllers["microwave"]
        .weights["actor.layers.0.bias"]
        .tolist()
        for name in ("best", 1, 2, 3)
    )
    assert [best == epoch for epoch in epochs] == [False, True, False]


def test_resuming_offline_equals_not_stopping(shown, saved, brigade, tmp_path, latest, curves):
    known = [dataclasses.replace(e, log_probs=np.full(len(e), 5.0)) for e in shown[3:8]]
    data = saved(failed(shown[:2]) + shown[2:3] + known)
    for name, epochs in (("whole", 2), ("parts", 1)):
        brigade("train", *SMALL, "--demos", data, "--epochs", epochs, "--run-dir", tmp_path / name)
    assert brigade("train", "--resume", "--offline", "--run-dir", tmp_path / "parts")[0] == 0
    whole, parts = (latest(tmp_path / n).arrays["state/microwave"] for n in ("whole", "parts"))
    np.testing.assert_equal(parts, whole)
    assert curves(tmp_path / "parts/tensorboard") == curves(tmp_path / "whole/tensorboard")


def test_episodes_stay_on_their_side_of_the_split(shown, saved, brigade, tmp_path, latest):
    run = tmp_path / "run"
    brigade("train", *SMALL, "--demos", saved(shown[:10]), "--epochs", 1, "--run-dir", run)
    before = latest(run).facts["held_out"]
    flags = "--demos", saved(shown[10:15], "more.npz"), "--seed", 5, "--run-dir", run
    assert "12 episodes to train on, 3 to" in brigade("train", "--resume", "--offline", *flags)[1]
    assert len(before) == 10 and before.items() < latest(run).facts["held_out"].items()


def test_a_signal_saves_the_epoch_so_far(shown, saved, brigade, tmp_path, monkeypatch):
    learn = Learner.learn_offline

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return learn(*arguments)

    monkeypatch.setattr(Learner, "learn_offline", interrupted)
    status, _, err = brigade(
        "train", *SMALL, "--demos", saved(shown[:5]), "--run-dir", tmp_path / "r"
    )
    assert status == 130 and "--resume --offline" in err and Run(tmp_path / "r").epochs() == [1]


def test_resume_goes_on_with_practice_and_no_teacher(trained, brigade, tmp_path, latest):
    run = shutil.copytree(trained[0], tmp_path / "run")
    status, out, _ = brigade(
        "train", "--resume", "--run-dir", run, "--steps", 60, "--eval-episodes", 2
    )
    record = latest(run).facts["goals"]["microwave"]
    assert (status, record["steps"], record["scripted"], record["recorded"]) == (0, 60, 0, 20)
    assert "imitating" not in out and "step 0: 100%" in out
    assert Run(run).epochs() == [1, 2]
    status, _, err = brigade("train", "--resume", "--offline", "--run-dir", run)
    assert status == 2 and "--init-from" in err


@pytest.mark.parametrize(
    ("choose", "flags", "message"),
    [
        (lambda shown: shown[:4], (), "too few episodes of the microwave"),
        (lambda shown: shown[:1] + failed(shown[1:9]), (), "has 9, with 1"),
        (failed, (), "no successful episode"),
        (list, ("--goals", "microwave", "kettle"), "needs recordings of the kettle"),
        (list, ("--steps", 100), "--epochs or --minutes"),
    ],
)
def test_unusable_data_is_refused(choose, flags, message, shown, saved, brigade, tmp_path):
    data = saved(choose(shown))
    status, _, err = brigade(
        "train", "--offline", "--demos", data, *flags, "--run-dir", tmp_path / "r"
    )
    assert status == 2 and message in err and not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--offline"], "--demos"), (["--curate"], "--demos"), (["--epochs", 2], "--offline")],
)
def test_flags_that_need_another_say_so(flags, message, brigade):
    status, _, err = brigade("train", "--goals", "kettle", *flags)
    assert status == 2 and message in err


def test_the_split_is_by_seed_and_leaves_successes_on_both_sides(shown):
    episodes = shown[:2] + failed(shown[2:])
    splits = [hold_out(episodes, seed, "this") for seed in range(5)]
    assert all(held.sum() == 4 and held[:2].sum() == 1 for held in splits)
    assert len({held.tobytes() for held in splits}) > 1


def test_rank_orders_epochs_without_a_simulator(trained, brigade, monkeypatch):
    run, data = trained
    monkeypatch.delattr(mujoco, "mj_step")
    status, out, _ = brigade("rank", run, "--demos", data, "--json")
    good, poor = json.loads(out)["checkpoints"]
    assert (status, good["checkpoint"], poor["checkpoint"]) == (0, "2", "1")
    assert poor["fqe"]["value"] < good["fqe"]["value"] / 10
    plain = json.loads(brigade("rank", run, "--demos", data, "--caution", 0, "--json")[1])
    (value,) = (row["fqe"]["value"] for row in plain["checkpoints"] if row["checkpoint"] == "2")
    assert good["fqe"]["value"] < value and 0.2 < value < 0.5  # it takes about 36 steps
    assert poor["weighted_importance"]["unreliable"]
    assert poor["fqe"]["unreliable"] and not good["fqe"]["unreliable"]
    out = brigade("rank", run, "pretrained", "--demos", data)[1]
    assert "* unreliable" in out and " of 20" in out and "from a fitted policy" in out


def test_each_run_is_ranked_on_its_own_features_in_any_order(trained, shown, saved, brigade):
    run, data = trained[0], saved(shown[:5])
    handles = {load_policy(one).goal_set["microwave"].handle for one in (run, "pretrained")}
    assert len(handles) == 2

    def value(*runs):
        rows = json.loads(brigade("rank", *runs, "--demos", data, "--json")[1])["checkpoints"]
        return next(row["fqe"]["value"] for row in rows if row["checkpoint"] == "2")

    assert value("pretrained", run) == value(run, "pretrained")
    assert value("pretrained", run) == pytest.approx(value(run), rel=0.2)


def test_runs_that_mean_different_goals_by_one_name_are_not_ranked_together(
    trained, brigade, tmp_path
):
    run, data = trained
    weights, other = PolicyWeights.load(run), Run(shutil.copytree(run, tmp_path / "other"))
    stricter = dataclasses.replace(weights.goal_set["microwave"], tolerance=0.28)
    changed = dataclasses.replace(weights, goal_set=GoalSet(weights.scene, [stricter]))
    changed.write(other.checkpoint("2"))
    status, _, err = brigade("rank", run, other.folder, "--demos", data)
    assert status == 2 and "different goals by microwave" in err


@pytest.mark.parametrize(("name", "form"), [("demos.npz", "npz"), ("dataset-v0", "minari")])
def test_recorded_probabilities_are_used(name, form, trained, shown, saved, brigade):
    found = []
    for copy, level in (("a", 5.0), ("b", 6.0)):
        episodes = [dataclasses.replace(e, log_probs=np.full(len(e), level)) for e in shown[:5]]
        data = saved(episodes, copy + name, form)
        results = json.loads(brigade("rank", trained[0], "--demos", data, "--json")[1])
        assert results["recorded_probabilities"] == {"microwave": 1.0}
        found.append(results["checkpoints"][0]["inverse_propensity"]["value"])
    assert found[0] / found[1] == pytest.approx(np.e)


@pytest.mark.parametrize(
    ("odd", "known"),
    [
        (lambda rows: np.zeros((rows - 1, 1)), [True, False]),
        (lambda rows: np.r_[np.nan, np.zeros(rows - 1)], [False, True]),
        (lambda rows: np.zeros((rows, 9)), [False, False]),
        (lambda rows: np.array([None] * rows), [False, False]),
    ],
)
def test_odd_probabilities_never_keep_a_file_from_opening(odd, known, shown, saved):
    path = saved(shown[:2])
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays, log_prob=odd(len(arrays["done"])))
    assert [e.log_probs is not None for e in read_recordings([path], GOALS)[0].episodes] == known


def test_rank_refuses_what_it_cannot_judge(trained, shown, saved, brigade):
    for arguments, message in (
        (["--demos", saved(shown[:3], "few.npz")], "too few episodes"),
        (["--demos", saved(failed(shown), "failed.npz")], "no successful episode"),
        (
            ["--demos", trained[1], "--goals", "kettle"],
            "not trained for kettle; its goals are microwave",
        ),
        (["--demos", trained[1], "--caution", -1], "--caution"),
    ):
        status, out, err = brigade("rank", trained[0], *arguments)
        assert (status, out) == (2, "") and message in err


def test_a_damaged_epoch_or_best_leaves_the_rest_usable(trained, brigade, tmp_path, spoil):
    run = shutil.copytree(trained[0], tmp_path / "run")
    spoil(run / "epochs/1")
    spoil(run / "best", every=True)
    status, out, err = brigade("rank", run, "--demos", trained[1], "--json")
    assert [row["checkpoint"] for row in json.loads(out)["checkpoints"]] == ["2"]
    assert status == 0 and err.count("left out") == 2
    status, out, _ = brigade(
        "train", "--resume", "--offline", "--run-dir", run, "--epoch-updates", 5
    )
    assert status == 0 and "replaces it" in out
    assert PolicyWeights.load(run).digest == PolicyWeights.load(run, 3).digest


def test_rank_tells_checkpoints_of_one_step_apart_by_their_weights(trained, brigade, tmp_path):
    run = shutil.copytree(trained[0], tmp_path / "run")
    more = "--steps", 0, "--pretrain-updates", 4020, "--eval-episodes", 0
    assert brigade("train", "--resume", "--run-dir", run, *more)[0] == 0
    rows = json.loads(brigade("rank", run, "--demos", trained[1], "--json")[1])["checkpoints"]
    assert sorted(row["checkpoint"] for row in rows) == ["1", "2", "best"]
    assert len({row["weights"]["digest"] for row in rows}) == 3


def test_latest_is_saved_with_each_epoch_so_that_none_is_trained_twice(
    shown, saved, brigade, tmp_path, latest, monkeypatch
):
    learn, run, seen = Learner.learn_offline, tmp_path / "run", []

    def watched(*arguments):
        seen.append(latest(run).facts["totals"]["epochs"] if Run(run).latest.exists() else 0)
        return learn(*arguments)

    monkeypatch.setattr(Learner, "learn_offline", watched)
    brigade("train", *SMALL, "--demos", saved(shown[:5]), "--epochs", 3, "--run-dir", run)
    assert seen == [0, 1, 2]
