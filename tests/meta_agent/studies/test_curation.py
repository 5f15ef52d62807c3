import dataclasses
import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from buffers import Episode, Outcome
from meta_agent.control.policy import load_policy
from meta_agent.data.formats.checks import DataError
from meta_agent.data.recordings import read_recordings
from meta_agent.studies.curation import controller
from meta_agent.studies.curation.curating import Curator
from wrappers import GOALS
from wrappers.goals import GoalSet


def auroc(scores, spoiled):
    scores = np.array(scores)
    return np.mean(np.sign(np.delete(scores, spoiled)[:, None] - scores[spoiled]) + 1) / 2


def test_the_default_finds_spoiled_episodes_and_writes_the_rest(mixed, saved, brigade, tmp_path):
    episodes, spoiled = mixed
    data, out = saved(episodes), tmp_path / "kept.npz"
    status, text, _ = brigade("demos", "curate", data, "--json", "--out", out, "--keep", 0.75)
    findings = json.loads(text)
    assert status == 0 and len(findings["scores"]) == 20 and auroc(findings["scores"], spoiled) == 1
    expected = [e.actions for place, e in enumerate(episodes) if place not in spoiled]
    np.testing.assert_equal(
        [e.actions for e in read_recordings([out], GOALS)[0].episodes], expected
    )
    errors = findings["holdout"]["microwave"]
    assert errors["kept"] < min(errors["all"], errors["random"])
    status, _, err = brigade("demos", "curate", data, "--out", out)
    assert status == 2 and "exists already" in err
    rows = [line.split() for line in brigade("demos", "curate", data)[1].splitlines()]
    table = [row for row in rows if row[-1:] in (["keep"], ["drop"])]
    assert sorted(int(row[0]) for row in table[-5:] if row[-1] == "drop") == spoiled


def test_the_controller_learns_and_carries_over_to_unseen_episodes(
    mixed, shown, saved, brigade, tmp_path, monkeypatch
):
    episodes, spoiled = mixed
    monkeypatch.setattr(controller, "ROUNDS", 0)
    assert set(Curator(GOALS, "controller").curate(episodes[:15], print).scores) == {0.5}
    monkeypatch.setattr(controller, "ROUNDS", 400)
    folder = tmp_path / "curator"
    out = brigade("demos", "curate", saved(episodes[:15]), "--save", folder, "--json")[1]
    assert auroc(json.loads(out)["scores"], spoiled[:4]) >= 0.85
    unseen = saved(episodes[16:19], "unseen.npz")
    scores = json.loads(brigade("demos", "curate", unseen, "--load", folder, "--json")[1])["scores"]
    assert 0 <= scores[1] < min(scores[0], scores[2]) <= 1
    theirs = Curator(load_policy().goal_set, str(folder)).curate(episodes[16:19], print)
    assert load_policy().goal_set["microwave"].handle != GOALS["microwave"].handle
    np.testing.assert_allclose(theirs.scores, scores, atol=1e-3)
    stricter = GoalSet(GOALS.scene, [dataclasses.replace(GOALS["microwave"], tolerance=0.28)])
    with pytest.raises(DataError, match="another target or tolerance"):
        Curator(stricter, str(folder)).curate(episodes[16:19], print)
    kettle = saved([dataclasses.replace(shown[0], goal="kettle")], "kettle.npz")
    status, _, err = brigade("demos", "curate", kettle, "--load", folder)
    assert status == 2 and "knows the microwave, not the kettle" in err


def test_keeping_only_an_episode_that_was_set_aside_leaves_nothing_to_compare(shown):
    results = [Curator(GOALS, seed=seed, keep=0.2).curate(shown[:5], print) for seed in range(8)]
    assert all(result.kept.sum() == 1 for result in results)
    assert {bool(result.holdout) for result in results} == {False, True}


def test_clean_recordings_are_mostly_kept(shown):
    assert Curator(GOALS).curate(shown, print).kept.mean() >= 0.8


def test_a_minari_episode_that_reaches_no_goal_keeps_its_place(mixed, saved, brigade):
    episodes = mixed[0][:8]
    idle = Episode(
        "microwave", episodes[0].observations[:6], episodes[0].actions[:5], Outcome.TIMEOUT
    )
    plain, dataset = saved(episodes), saved([episodes[0], idle, *episodes[1:]], "set-v0", "minari")
    with h5py.File(Path(dataset, "data/main_data.hdf5"), "r+") as file:
        del file["episode_1/infos/brigade_goal"]  # as in a dataset from elsewhere
    first, second = (
        json.loads(brigade("demos", "curate", path, "--json")[1])["scores"]
        for path in (plain, dataset)
    )
    assert second == [first[0], 0.0, *first[1:]]


def test_a_goal_with_too_few_episodes_is_kept_beside_the_others(mixed):
    said, lone = [], dataclasses.replace(mixed[0][0], goal="kettle")
    curation = Curator(GOALS).curate([lone, *mixed[0]], said.append)
    assert curation.kept[0] and not curation.kept[3] and "kettle" in said[0]


def test_train_curate_takes_in_only_what_is_kept(
    mixed, saved, brigade, tiny_flags, tmp_path, latest
):
    flags = ["--goals", "microwave", "--demos", saved(mixed[0]), "--steps", 0, "--eval-episodes", 0]
    status, out, _ = brigade(
        "train", *tiny_flags, *flags, "--curate", "--run-dir", tmp_path / "run"
    )
    recorded = latest(tmp_path / "run").facts["goals"]["microwave"]["recorded"]
    assert status == 0 and 12 <= recorded <= 15 and f"kept {recorded} of 20" in out


@pytest.mark.parametrize(
    ("count", "outcome", "flags", "message"),
    [
        (4, Outcome.SUCCESS, (), "too few episodes"),
        (5, Outcome.SUCCESS, ("--method", "controller"), "too few episodes"),
        (9, Outcome.TIMEOUT, (), "no episode of the microwave is a success"),
        (9, Outcome.SUCCESS, ("--keep", 70), "--keep"),
        (9, Outcome.SUCCESS, ("--load", "nowhere"), "nowhere"),
    ],
)
def test_refusals(count, outcome, flags, message, shown, saved, brigade):
    data = saved([dataclasses.replace(episode, outcome=outcome) for episode in shown[:count]])
    status, out, err = brigade("demos", "curate", data, *flags)
    assert (status, out) == (2, "") and message in err
