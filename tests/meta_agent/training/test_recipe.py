"""One recipe for every way of training, and a run's record of what its user chose."""

import json
import shutil
from pathlib import Path

import pytest

from brigade_errors import DivergedError
from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.envs.practice import chain_env, goal_env
from meta_agent.training.loop import Trainer
from wrappers import GOALS

pytestmark = pytest.mark.usefixtures("here")

IDLE = "--demonstrations", 0, "--pretrain-updates", 1, "--eval-episodes", 0, "--workers", 1
NOTHING = *IDLE, "--test-episodes", 0, "--steps", 0
RESUME = "train", "--resume", "--run-dir", "run"
_ABOUT_THE_COMMAND = {
    *("goals", "demos", "init_from", "steps", "episodes", "epochs", "epoch_updates", "early_stop"),
    *("demonstrations", "pretrain_updates", "workers", "eval_episodes", "test_episodes"),
}


def recipe(settings):
    """The settings as a run stores them, less those that the commands here choose."""
    stored = json.loads(json.dumps(settings))
    return {name: value for name, value in stored.items() if name not in _ABOUT_THE_COMMAND}


RECIPE = recipe(flatten(Config()))


@pytest.fixture
def train(brigade):
    def run(*flags):
        status, _, error = brigade("train", "--run-dir", "run", *NOTHING, *flags)
        assert status == 0, error
        return Run("run")

    return run


@pytest.mark.parametrize(
    "goals", [["kettle"], ["all"], ["open_slide", "light_on"], ["kettle", "light_on"]]
)
def test_train_and_meta_agent_have_the_recipe_whatever_the_goals(goals, train):
    assert recipe(train("--goals", *goals).settings()) == RECIPE
    assert recipe(flatten(MetaAgent(None, goals)._config)) == RECIPE


def test_a_run_that_starts_from_another_takes_only_the_shape_of_its_networks(train, small_run):
    settings = train("--goals", "kettle", "--init-from", small_run).settings()
    assert recipe(settings) == RECIPE | {"hidden": [16, 16]}
    assert recipe(flatten(MetaAgent(None, ["kettle"], init_from=small_run)._config)) == recipe(
        settings
    )


def test_offline_training_has_the_recipe(brigade, random_episode):
    goal, episodes = GOALS["microwave"], [random_episode(5, seed=seed) for seed in range(10)]
    write_tutorial(Path("mine.npz"), episodes, goal.observed, goal.target)
    flags = "--offline", "--demos", "mine.npz", "--epochs", 1, "--epoch-updates", 1
    assert brigade("train", *flags, *IDLE, "--test-episodes", 0, "--run-dir", "run")[0] == 0
    assert recipe(Run("run").settings()) == RECIPE


def test_a_sweeps_trial_has_the_recipe(brigade):
    flags = "--goals", "kettle", "--steps", 10, "--seeds", 1, "--test-episodes", 1, "--json"
    (trial,) = json.loads(brigade("sweep", *IDLE, *flags, "--run-dir", "sweep")[1])["trials"]
    assert recipe(Run(Path("sweep", trial["run"])).settings()) == RECIPE


def test_a_scenario_has_the_recipe(brigade):
    flags = "--goals", "kettle", "--steps-per-goal", 8, "--test-episodes", 1, "--eval-episodes", 1
    assert brigade("continual", *IDLE, *flags, "--run-dir", "scenario")[0] == 0
    assert recipe(Run("scenario").settings()) == RECIPE


@pytest.mark.parametrize("goal", ["kettle", "open_slide"])
def test_the_environments_have_the_recipe(goal):
    for env in goal_env(goal, physics="fast"), chain_env([goal, "light_on"], physics="fast"):
        assert recipe(flatten(env.config)) == RECIPE


def test_a_run_stores_what_was_chosen_even_if_it_is_the_default(train, latest):
    Path("mine.toml").write_text(f"tau = {RECIPE['tau']}")
    flags = f"--gamma={RECIPE['gamma']}", "--no-tidy", "--no-let-go", "--config", "mine.toml"
    run = train("--goals", "kettle", *flags)
    expected = {"gamma", "tidy", "let_go", "tau"}
    assert set(run.chosen_settings()) - _ABOUT_THE_COMMAND == expected
    train("--resume", "--n_step", RECIPE["n_step"])
    assert set(run.chosen_settings()) - _ABOUT_THE_COMMAND == expected | {"n_step"}
    assert latest("run").facts["chosen"] == run.chosen_settings()


def test_a_meta_agent_stores_what_was_chosen_in_any_of_its_calls():
    idle = {"demonstrations": 0, "eval_episodes": 0, "workers": 1}
    meta = MetaAgent(None, ["kettle"], gamma=RECIPE["gamma"], **idle)
    meta.initialize_agents(tau=RECIPE["tau"])
    meta.train(episodes=0, batch_size=8)
    chosen = set(Run(meta.run_dir).chosen_settings())
    assert chosen - _ABOUT_THE_COMMAND == {"gamma", "tau", "batch_size"}


@pytest.mark.parametrize("gamma", [0.9, 0.96, 0.97, 0.98])
def test_a_run_keeps_its_settings_when_it_gains_goals(train, gamma):
    train("--goals", "kettle", "--gamma", gamma)
    run = train("--resume", "--goals", "kettle", "microwave", "light_on")
    assert recipe(run.settings()) == RECIPE | {"gamma": gamma} and "gamma" in run.chosen_settings()


@pytest.fixture
def diverge(brigade, monkeypatch):
    """Resumes the run with these flags, and has it diverge. Gives what it printed."""

    def fail(*_):
        raise DivergedError("the loss is not finite")

    def resume(*flags):
        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "train", fail)
            status, out, error = brigade(*RESUME, *flags)
        assert status == 1 and "not finite" in error
        return out

    return resume


def test_a_divergence_takes_back_the_last_change_and_then_the_other_choices(train, diverge):
    run = train("--goals", "light_on", "--lr", 0.01, "--n-step", 2)
    assert "--lr 0.01" in diverge("--lr", 0.5, "--tau", 0.9)
    assert recipe(run.settings()) == RECIPE | {"lr": 0.01, "n_step": 2}
    assert set(run.chosen_settings()) - _ABOUT_THE_COMMAND == {"lr", "n_step"}
    diverge()
    assert recipe(run.settings()) == RECIPE | {"n_step": 2}
    assert set(run.chosen_settings()) - _ABOUT_THE_COMMAND == {"n_step"}


@pytest.mark.parametrize("flags", [(), ("--lr", 0.5)])
def test_a_divergence_never_gives_an_older_run_todays_defaults(diverge, flags):
    run = Run(shutil.copytree(Path(__file__).parents[2] / "fixtures/run-format-2", "run"))
    before = run.settings()
    assert any(before[name] != RECIPE[name] for name in ("lr", "tau", "gamma", "failure_penalty"))
    for typed in flags, ():
        diverge(*typed)
        assert run.settings() == before and run.chosen_settings() == []
