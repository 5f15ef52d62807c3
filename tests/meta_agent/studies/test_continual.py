import dataclasses
import functools
import json
import shutil
import sys

import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import evaluate
from meta_agent.studies.continual import Method, Scenario, Stage, Task, run_scenario, training
from meta_agent.studies.continual.methods import Clone, Ewc
from meta_agent.studies.continual.scenario import area, summarise
from meta_agent.training.controllers import make_controller
from meta_agent.training.state import TrainingState
from wrappers import GOALS
from wrappers.kitchen import built_in_goals

SCENARIO = Scenario([Task("microwave", 20), Task("Light_Switch", 12)])


@pytest.fixture
def hurried(monkeypatch, tiny):
    """Settings for stages that learn nothing, with test episodes cut to two steps."""
    monkeypatch.setattr(training, "evaluate", functools.partial(evaluate, max_steps=2))
    monkeypatch.setattr("meta_agent.studies.continual.stages._SAMPLED_STATES", 8)
    return tiny | {"test_episodes": 1, "lessons": False}


def actor(run, goal):
    return PolicyWeights.load(run).controllers[goal].weights["actor.layers.0.weight"].tolist()


def test_the_figures_follow_their_definitions():
    assert area([[0, 0.0], [10, 1.0], [40, 0.5]]) == pytest.approx((5 + 22.5) / 40)
    stages = [
        {"goal": "a", "success": {"a": 0.9, "b": 0.0, "c": 0.0}, "auc": 0.5, "scratch_auc": 0.5},
        {"goal": "b", "success": {"a": 0.3, "b": 0.8, "c": 0.1}, "auc": 0.7, "scratch_auc": 0.6},
    ]
    assert summarise(stages) == {
        "average_success": 0.4,
        "forgetting": 0.3,
        "forward_transfer": 0.125,
    }
    assert summarise([stages[0] | {"scratch_auc": 1.0}])["forward_transfer"] is None


def test_separate_learns_and_forgets_nothing(brigade, tmp_path, curves, latest):
    flags = [
        "--goals",
        "microwave",
        "light_switch",
        "--steps-per-goal",
        40,
        24,
        "--run-dir",
        tmp_path,
    ]
    flags += ["--demonstrations", 10, "--pretrain-updates", 1500, "--updates-per-step", 0.01]
    flags += ["--eval-episodes", 1, "--test-episodes", 2]
    status, out, _ = brigade("continual", *flags, "--json")
    results = json.loads(out)
    assert status == 0 and results["matrix"] == [[1, 0], [1, 1]]
    assert [results[name] for name in ("average_success", "forgetting", "forward_transfer")] == [
        1,
        0,
        0,
    ]
    stages = sorted(tmp_path.glob("stages/*"))
    assert [latest(stage).facts["totals"]["steps"] for stage in stages] == [40, 24]
    assert curves(tmp_path / "tensorboard")["after_stage/light_switch"] == [(1, 0), (2, 1)]
    assert load_policy(tmp_path).goals == ("microwave", "light switch")
    assert "2: light switch" in brigade("continual", *flags)[1]
    status, _, err = brigade("continual", *flags, "--method", "ewc")
    assert status == 2 and "method is 'separate', not 'ewc'" in err


def test_methods_share_and_count_their_networks_as_they_say(hurried, tmp_path):
    results = {"separate": run_scenario(SCENARIO, "separate", tmp_path / "separate", **hurried)}
    for name in ("clone", "finetune", "ewc"):
        options = hurried | {"scratch": tmp_path / "separate"}
        results[name] = run_scenario(SCENARIO, name, tmp_path / name, **options)
        assert not (tmp_path / name / "scratch").exists()
    sizes = [result["memory"]["parameters"] for result in results.values()]
    assert sizes[:3] == [2 * sizes[2], 2 * sizes[2], sizes[2]] and sizes[3] > sizes[2]
    assert (
        results["separate"]["memory"]["buffer_bytes"]
        > results["finetune"]["memory"]["buffer_bytes"]
        > 0
    )
    kept = actor(tmp_path / "separate/stages/1_microwave", "microwave")
    assert [actor(tmp_path / name, "microwave") == kept for name in results] == [
        True,
        True,
        False,
        False,
    ]
    assert len({str(actor(tmp_path / name, "light switch")) for name in results}) == 4
    with pytest.raises(ValueError, match="seed is 0, not 1"):
        run_scenario(SCENARIO, "clone", tmp_path / "other", **options, seed=1)


def test_an_interrupted_scenario_ends_as_if_it_had_not_been(hurried, tmp_path):
    class Stopping(Ewc):
        stop = False

        def end(self, controller, states):
            if self.stop and self.extra_parameters:
                raise KeyboardInterrupt
            super().end(controller, states)

    whole = run_scenario(SCENARIO, Stopping(), tmp_path / "whole", **hurried)
    assert [path.name for path in tmp_path.glob("whole/scratch/*")] == ["2_light_switch"]
    stopping = Stopping()
    stopping.stop = True
    with pytest.raises(KeyboardInterrupt):
        run_scenario(SCENARIO, stopping, tmp_path / "parts", **hurried)
    assert run_scenario(SCENARIO, Stopping(), tmp_path / "parts", **hurried) == whole
    assert actor(tmp_path / "parts", "microwave") == actor(tmp_path / "whole", "microwave")


def test_clone_copies_the_controller_that_comes_nearest_and_pays_for_the_tries():
    config = configure({"goals": ["microwave"], "steps": 1000})
    names = ["hinge cabinet", "microwave", "top burner"]
    state, weights = (
        TrainingState(configure({"goals": names}), GOALS, {}),
        PolicyWeights.load("pretrained"),
    )
    state.inherit(weights, names, "pretrained")
    trainer, earlier = training.StageTrainer(config, GOALS, None, None, set()), state.controllers
    fresh = make_controller(
        config, GOALS.scene, GOALS["kettle"], weights.controllers["microwave"].inputs
    )
    chosen = Clone().begin(Stage("microwave", fresh, earlier, trainer.try_out))
    assert chosen is fresh and 50 < trainer.spent <= 150
    np.testing.assert_equal(chosen.weights(), earlier["microwave"].weights())


def test_a_users_method_is_found_and_its_tries_come_out_of_the_budget(
    hurried, tiny_flags, brigade, tmp_path, monkeypatch, latest
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "my_method.py").write_text(
        f"from {Method.__module__} import Method\n"
        "class Curious(Method):\n"
        "    def begin(self, stage):\n"
        "        stage.try_out(stage.fresh)\n"
        "        return stage.fresh\n"
    )
    flags = ["--goals", "kettle", "--test-goals", "microwave", "--steps-per-goal", 40, "--json"]
    flags += ["--method", "my_method:Curious", "--test-episodes", 1, "--run-dir", "run"]
    results = json.loads(brigade("continual", *tiny_flags, *flags)[1])
    assert (results["method"], results["tests"]) == ("curious", ["kettle", "microwave"])
    assert latest("run/stages/1_kettle").facts["totals"]["steps"] == 38


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method replay", "choose separate, clone, finetune, ewc"),
        ("--method absent_module:Mine", "No module named"),
        ("--method json:dumps", "no subclass of Method"),
        ("--steps-per-goal 0", "--steps-per-goal"),
        ("--steps-per-goal 5 5 5", "one for each of 2"),
        ("--minutes 3", "--minutes does not apply"),
        ("--workers 2", "each stage has one core"),
        ("--eval-every 50", "after each quarter"),
        ("--method finetune --observation raw", "another width"),
        ("--test-goals oven", "unknown goal"),
        ("--scratch nowhere", "no finished scenario"),
    ],
)
def test_refusals_leave_nothing_behind(flags, message, brigade, tmp_path):
    common = "--goals", "kettle", "microwave", "--run-dir", tmp_path / "run"
    status, out, err = brigade("continual", *common, *flags.split())
    assert (status, out) == (2, "") and message in err and not (tmp_path / "run").exists()


def test_a_scenario_goes_on_with_the_defaults_that_it_was_begun_with(
    hurried, tmp_path, monkeypatch
):
    with monkeypatch.context() as earlier:
        defaults, door = configure({"gamma": 0.5}), GOALS["light switch"]
        goals = built_in_goals().replacing([dataclasses.replace(door, settled=0.11)])
        earlier.setattr("meta_agent.config.values.Config", lambda: defaults)
        earlier.setattr("wrappers.known.built_in_goals", lambda: goals)
        before = run_scenario(SCENARIO, "separate", tmp_path, **hurried)
    shutil.rmtree(stage := tmp_path / "stages/2_light_switch")
    assert run_scenario(SCENARIO, "separate", tmp_path, **hurried) == before
    assert Run(stage).settings()["gamma"] == 0.5 != Config().replay.gamma
    assert load_policy(tmp_path).goal_set["light switch"].settled == 0.11 != door.settled
    with pytest.raises(ValueError, match=r"gamma is 0\.5, not 0\.6"):
        run_scenario(SCENARIO, "separate", tmp_path, gamma=0.6, **hurried)


def test_results_belong_to_the_recordings_contents(hurried, shown, saved, tmp_path):
    def scenario(episodes, name):
        one = Scenario([Task("microwave", 8)])
        return run_scenario(
            one, "separate", tmp_path / "run", demos=saved(episodes, name), **hurried
        )

    assert scenario(shown[:2], "first.npz") == scenario(shown[:2], "moved.npz")
    for episodes in (shown[:1], shown[:3]):
        (tmp_path / "first.npz").unlink()
        with pytest.raises(ValueError, match="other recordings"):
            scenario(episodes, "first.npz")


def test_a_damaged_stage_is_trained_again_rather_than_swapped(hurried, tmp_path, spoil, capsys):
    before = run_scenario(SCENARIO, "separate", tmp_path, **hurried)
    spoil(tmp_path / "stages/2_light_switch/latest")
    assert run_scenario(SCENARIO, "separate", tmp_path, **hurried) == before
    assert load_policy(tmp_path).provenance["digest"] == before["weights"]
    assert "stage 2 and those after it are trained again" in capsys.readouterr().out
