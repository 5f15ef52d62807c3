import contextlib
import csv
import dataclasses
import json
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import Future

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from checkpoints.files import write_document
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.results import across_seeds
from meta_agent.studies.sweep import running
from meta_agent.studies.sweep.grid import expand, read_sweep_file
from meta_agent.studies.sweep.ranking import write_table
from meta_agent.studies.sweep.starts import STARTS, evaluate_starts
from meta_agent.studies.sweep.trial import RESULT, TrialError, run_trial
from wrappers import GOALS
from wrappers.goals import Grasp
from wrappers.kitchen import built_in_goals
from wrappers.scene import Kinematics

BASE = {"goals": ["microwave"], "steps": 10}


def trials_of(chosen, grids=({},), seeds=1, goal_set=GOALS):
    return expand(BASE | chosen, {}, grids, seeds, goal_set)


class Pretend:
    """A runner whose trials succeed as often as their reward says, after some failures."""

    def __init__(self, failures):
        self.failures, self.attempts = failures, Counter()

    def submit(self, trial, folder):
        future, reward = Future(), trial.settings["reward"]
        self.attempts[reward] += 1
        folder.mkdir(parents=True, exist_ok=True)
        if self.attempts[reward] <= self.failures.get(reward, 0):
            future.set_exception(TrialError("out of luck"))
            return future
        held = {"sparse": 0.5, "huber": 0.9}[reward] + trial.settings["seed"] / 10
        figures = {"held": held, "episodes": 100, "steps": 30, "kitchen": "moved kitchen"}
        starts = dict.fromkeys(STARTS, figures)
        times = dict.fromkeys(("practice_steps", "train_seconds", "test_seconds"), 1)
        write_document(folder / RESULT, {"starts": starts} | times)
        future.set_result(None)
        return future


@pytest.fixture
def pretend(monkeypatch, brigade, tmp_path):
    def run(*flags, **failures):
        runner = Pretend(failures)
        monkeypatch.setattr(
            running, "local_runner", lambda *_: contextlib.nullcontext(runner.submit)
        )
        common = "--goals", "microwave", "--steps", 1, "--run-dir", tmp_path / "sweep"
        return *brigade("sweep", *common, *flags), runner.attempts

    return run


def test_the_table_is_ranked_by_success_in_every_form(pretend, tmp_path, curves):
    flags = "--rewards", "sparse", "huber", "--seeds", 2
    status, out, _, _ = pretend(*flags, "--json")
    table = json.loads(out)
    assert status == 0 and [row["success"] for row in table["trials"]] == [1.0, 0.9, 0.6, 0.5]
    first, second = table["ranking"]
    assert (first["settings"], first["success"]) == ({"reward": "huber"}, 0.95)
    assert second["interval"] == [0.0, 1.0]
    _, text, _, attempts = pretend(*flags)
    assert text.index("95.0%") < text.index("55.0%") and not attempts
    assert "Success by kind of start, moved kitchen;" in text
    with (tmp_path / "sweep/ranking.csv").open() as file:
        assert [(r["reward"], r["success"]) for r in csv.DictReader(file)] == [
            ("huber", "0.95"),
            ("sparse", "0.55"),
        ]
    folder = tmp_path / "sweep" / table["trials"][0]["run"].replace("trials", "hparams")
    assert curves(folder)["test/success"] == [(1, 1.0)]
    content = EventAccumulator(str(folder)).Reload().PluginTagToContent("hparams")
    start = metadata.parse_session_start_info_plugin_data(content[metadata.SESSION_START_INFO_TAG])
    assert start.hparams["reward"].string_value == "huber"


def test_a_failing_trial_gets_four_retries_and_the_others_go_on(pretend):
    flags = "--rewards", "sparse", "huber", "--seeds", 1, "--json"
    status, out, err, attempts = pretend(*flags, sparse=5, huber=4)
    assert (status, attempts) == (1, {"sparse": 5, "huber": 5}) and "1 of 2 trials failed" in err
    finished, failed = json.loads(out)["trials"]
    assert (finished["status"], failed["status"], failed["error"]) == (
        "finished",
        "failed",
        "out of luck",
    )
    status, _, _, attempts = pretend(*flags)
    assert (status, attempts) == (0, {"sparse": 1})


def test_intervals_are_students_but_never_narrower_than_wilsons():
    assert across_seeds([0.4, 0.5, 0.6], 10**6) == pytest.approx([0.252, 0.748], abs=1e-3)
    assert across_seeds([1.0, 1.0, 1.0], 60) == pytest.approx([0.94, 1.0], abs=1e-3)
    assert across_seeds([0.5], 20) is None


def test_text_stays_text_in_the_csv(tmp_path):
    row = {
        "status": "failed",
        "error": "=1+1",
        "settings": {"gravity": -1.0, "steps": 5},
        "steps": None,
    }
    write_table({"trials": [row]}, tmp_path)
    assert (tmp_path / "trials.csv").read_text().splitlines() == [
        "status,error,gravity,steps_limit,steps",
        "failed,'=1+1,-1.0,5,",
    ]


def test_a_file_varies_any_setting_and_its_grids_share_trials(tmp_path):
    path, usual = tmp_path / "sweep.toml", Config().sac
    text = f"seeds = 2\nbatch-size = 8\n[[grid]]\nlr = [{usual.lr}, 0.07]\n"
    text += f"hidden = [{list(usual.hidden)}, [8]]\n"
    path.write_text(text + '[[grid]]\nrewards = ["sparse", "huber"]\n', encoding="utf-16")
    trials = trials_of(*read_sweep_file(path))
    assert len({trial.name for trial in trials}) == len(trials) == 10
    assert trials[3].varied == {"lr": 0.07, "hidden": [8], "reward": "sparse"}
    assert {(t.settings["batch_size"], t.settings["early_stop"]) for t in trials} == {(8, False)}


def test_each_trial_gets_the_recordings_of_its_own_goals(shown, saved):
    paths = [saved(shown[:1]), saved([dataclasses.replace(shown[0], goal="kettle")], "kettle.npz")]
    trials = trials_of({"demos": paths}, [{"goals": ["microwave", "Kettle"]}])
    assert [trial.settings["demos"] for trial in trials] == [[str(path)] for path in paths]


def test_any_setting_a_goals_row_or_the_scene_makes_another_trial():
    settings = trials_of({})[0].settings
    # Files count by their contents, and the rest of these have no other value in a sweep.
    fixed = {"demos", "init_from", "early_stop", "epochs"}
    others = {"goals": ["kettle"], "preset": "classic", "observation": "raw", "reward": "huber"}
    others |= {"physics": "stock", "device": "auto", "update": "reference"}
    others |= {"augmentation": "gaussian", "let_go": True, "vary_physics": 2.0}

    def another(value):
        if isinstance(value, list):
            return value * 2
        if isinstance(value, bool):
            return not value
        return value / 2 or 0.5 if isinstance(value, float) else (value or 0) + 1

    changes = [{n: others.get(n) or another(settings[n])} for n in settings.keys() - fixed]
    names = [trials_of(settings | change)[0].name for change in ({}, *changes)]
    door, layout = GOALS["microwave"], GOALS.scene.layout.copy()
    layout[-1, 0] += 0.01
    for goal_set in (
        GOALS.replacing([dataclasses.replace(door, settled=door.settled / 2)]),
        GOALS.replacing([dataclasses.replace(door, grasp=Grasp())]),
        GOALS.in_scene(GOALS.scene.laid_out(layout)),
    ):
        names.append(trials_of({}, goal_set=goal_set)[0].name)
    assert len(set(names)) == len(names) > 50 and trials_of({})[0].name == names[0]


@pytest.mark.parametrize(
    "flags",
    [
        "--goals microwave kettle",
        "--goals open_slide --gamma 0.9",
        "--goals kettle --preset classic --lr 0.01",
        "--goals open_slide --init-from pretrained-full",
        "--init-from pretrained",
    ],
)
def test_a_trial_has_the_settings_and_goals_that_train_would_have(
    flags, brigade, monkeypatch, tmp_path
):
    def stop(*arguments, **_):
        given.append(arguments)
        raise KeyboardInterrupt

    given, common = [], [*flags.split(), "--steps", 5, "--run-dir"]
    monkeypatch.setattr("meta_agent.studies.sweep.running.run_sweep", stop)
    monkeypatch.setattr("meta_agent.training.launch.train_run", stop)
    brigade("sweep", *common, tmp_path / "sweep")
    brigade("train", "--workers", 1, "--no-early-stop", *common, tmp_path / "run")
    ((trial, *_), *_), (config, goal_set, *_) = given
    folders = [str(Run.open(run).folder.resolve()) for run in config.init_from]
    assert configure(trial.settings) == configure({"init_from": folders}, config)
    assert trial.goal_set.to_table() == goal_set.to_table()


def test_a_sweep_goes_on_with_the_defaults_that_it_was_begun_with(pretend, monkeypatch, tmp_path):
    def submit(runner, trial, folder):
        gamma, row = trial.settings["gamma"], trial.goal_set["microwave"].to_row()
        submitted.append((trial.settings["seed"], gamma, row["settled"]))
        return usual(runner, trial, folder)

    submitted, usual, door = [], Pretend.submit, GOALS["microwave"]
    monkeypatch.setattr(Pretend, "submit", submit)
    with monkeypatch.context() as earlier:
        goals = built_in_goals().replacing([dataclasses.replace(door, settled=0.11)])
        earlier.setattr(running, "Config", lambda: configure({"gamma": 0.5}))
        earlier.setattr(running, "built_in_goals", lambda: goals)
        assert pretend("--seeds", 1)[0] == 0
    assert pretend("--seeds", 2)[0] == pretend("--seeds", 1, "--gamma", 0.6)[0] == 0
    shutil.rmtree(tmp_path / "sweep")
    assert pretend("--seeds", 1)[0] == 0
    today = 0, Config().replay.gamma, door.settled
    assert submitted == [(0, 0.5, 0.11), (1, 0.5, 0.11), (0, 0.6, 0.11), today]


def test_changed_recordings_make_another_trial(shown, saved):
    paths = saved(shown[:1], "a.npz"), saved(shown[1:2], "b.npz")
    paths[0].with_name("copy.npz").write_bytes(paths[0].read_bytes())
    first, other, copy = (
        trials_of({"demos": [path]})[0].name for path in (*paths, paths[0].with_name("copy.npz"))
    )
    assert first == copy != other


@pytest.mark.parametrize(
    ("flags", "toml", "message"),
    [
        ("--rewards sparse cosine", "", "reward = 'cosine'"),
        ("--observations pixels", "", "observation = 'pixels'"),
        ("--rewards huber huber", "", "'huber' twice"),
        ("--rewards sparse --reward huber", "", "--reward fixes"),
        ("--rewards huber --reward sparse", "", "--reward fixes"),
        ("", "lr = 0.1\n[grid]\nlr = [0.2]", "--lr fixes"),
        ("", "[grid]\nepochs = [1, 2]", "epochs has no effect"),
        ("--seeds 0", "", "--seeds"),
        ("--jobs 0", "", "--jobs"),
        ("--test-episodes 0", "", "--test-episodes"),
        ("--steps None", "", "needs a budget"),
        ("--demos absent.npz", "", "absent.npz"),
        ("--init-from pretrained --observations full raw", "", "observation = 'raw'"),
        ("", "[grid]\nlr = [0.001, -1]", "lr = -1"),
        ("", "[grid]\nlrate = [0.001]", "no setting 'lrate'"),
        ("", "[grid]\nlr = 0.001", "lr must be a list"),
        ("", "[grid]\nlr = []", "lr must be a list"),
        ("", "[grid]\nseed = [1, 2]", "seeds = N"),
        ("", "lr = [0.001, 0.002]", "under [grid]"),
        ("", "grid = 3", "grid must be a table"),
    ],
)
def test_a_bad_grid_is_refused_before_any_trial(flags, toml, message, pretend, tmp_path):
    (tmp_path / "sweep.toml").write_text(toml)
    status, out, err, _ = pretend("--config", tmp_path / "sweep.toml", *flags.split())
    assert (status, out) == (2, "") and message in err and not (tmp_path / "sweep").exists()


def test_randomisation_that_the_scene_cant_take_is_refused_before_any_trial(
    brigade, strongbox, tmp_path
):
    flags = "--scene", f"{strongbox}/scene.toml", "--any-heading", "--steps", 1
    status, _, err = brigade("sweep", *flags, "--run-dir", tmp_path / "sweep")
    assert status == 2 and "needs a free body" in err and not (tmp_path / "sweep").exists()


def test_a_folder_of_other_files_is_left_alone(pretend, tmp_path):
    (tmp_path / "sweep/trials").mkdir(parents=True)
    status, _, err, attempts = pretend()
    assert status == 2 and "choose another --run-dir" in err and not attempts


def test_the_kinds_of_start_differ_as_named():
    policy, starts = load_policy(), []

    class Spy:
        def reset(self, goals, order):
            policy.reset(goals, order)
            starts.append(None)

        def act(self, observation):
            starts[-1] = observation if starts[-1] is None else starts[-1]
            return policy.act(observation)

    results = evaluate_starts(Spy(), GOALS, ["microwave"], 1)
    assert tuple(results) == STARTS and results["reset"].held == results["handover"].held == 1
    (x, y, _), left, right, _ = Kinematics(GOALS.scene).poses(
        np.array(starts), GOALS["microwave"].part
    )[0]
    assert x * right[1] - y * right[0] < -0.04 < 0.04 < x * left[1] - y * left[0]  # seen from above
    assert [GOALS.reached(start) for start in starts] == [set(), set(), set(), {"bottom burner"}]


def test_a_trial_that_fails_says_why(tmp_path):
    trial = dataclasses.replace(trials_of({})[0], settings={"lr": -1})
    with pytest.raises(TrialError, match="SettingError: lr must be"):
        run_trial(trial, tmp_path / "trial", threading.Event())


def test_a_killed_sweep_resumes_and_then_repeats_its_table(
    launch, brigade, tmp_path, contents, latest
):
    flags = [
        "sweep",
        "--goals",
        "microwave",
        "--init-from",
        "pretrained",
        "--no-teacher",
        "--seeds",
        1,
    ]
    flags += [
        "--rewards",
        "sparse",
        "huber",
        "--steps",
        30,
        "--eval-episodes",
        0,
        "--test-episodes",
        1,
    ]
    flags += ["--jobs", 1, "--run-dir", tmp_path]
    process = launch(*flags)
    while not list(tmp_path.glob("trials/*huber*/config.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    process.kill()
    process.wait()
    (finished,) = (path.parent for path in tmp_path.glob(f"trials/*/{RESULT}"))
    before = contents(finished)
    status, out, err = brigade(*flags)
    assert status == 0 and "of which 1 are finished" in err and contents(finished) == before
    assert [latest(run).facts["totals"]["steps"] for run in tmp_path.glob("trials/*")] == [30, 30]
    assert brigade(*flags) == (0, out, "2 trials, of which 2 are finished.\n")
    assert brigade("test", finished, "--episodes", 1)[0] == 0


def test_a_grid_in_capitals_is_a_grid(tmp_path):
    (tmp_path / "sweep.toml").write_text("Seeds = 1\n[Grid]\nHidden = [8, 16]")
    assert read_sweep_file(tmp_path / "sweep.toml") == ({}, [{"hidden": [8, 16]}], 1)


def test_stray_files_neither_rename_a_trial_nor_go_when_it_is_tried_again(run, pretend, tmp_path):
    base = {"init_from": [run], "hidden": (16, 16)}
    name = trials_of(base)[0].name
    (run / "best/.DS_Store").write_text("clutter")
    assert trials_of(base)[0].name == name
    assert pretend("--seeds", 1, sparse=5)[0] == 1
    (notes := next(tmp_path.glob("sweep/trials/*")) / "notes.txt").write_text("mine")
    assert pretend("--seeds", 1)[0] == 0 and notes.exists()


def test_each_seed_has_its_own_episodes_and_an_interval_counts_each_episode_once(brigade, here):
    flags = "--goals", "light_on", "--init-from", "pretrained-full", "--steps", 0, "--seeds", 2
    flags += "--no-teacher", "--eval-episodes", 0, "--test-episodes", 3, "--run-dir", "s", "--json"
    table = json.loads(brigade("sweep", *flags)[1])
    assert sorted(row["test_seed"] for row in table["trials"]) == [10_000, 10_003]
    assert table["ranking"][0]["interval"] == across_seeds([1.0, 1.0], 6)
    for path in here.rglob(RESULT):  # as earlier releases left them
        result = json.loads(path.read_text())
        path.write_text(json.dumps({key: result[key] for key in result.keys() - {"test_seed"}}))
    assert json.loads(brigade("sweep", *flags)[1])["ranking"][0]["interval"] == across_seeds(
        [1, 1], 3
    )
