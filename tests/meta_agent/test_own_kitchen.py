"""A `MetaAgent` in a kitchen that its user has changed."""

import json
import shutil

import numpy as np
import pytest

from brigade_errors import WrapperError
from checkpoints.progress import read_progress
from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.control.policy import load_policy
from meta_agent.training.callbacks import Callback
from wrappers import make_env
from wrappers.kitchen import kitchen_scene
from wrappers.kitchen.stock import StockSimulator
from wrappers.simulators import MujocoSimulator

MOVED = "modified kitchen (microwave moved)"


def move_microwave(env, metres):
    env.unwrapped.model.body("microwave").pos[1] += metres


def microwave_in(layout):
    return layout[kitchen_scene().model.lean().body("microwave").id, :3]


@pytest.fixture
def places(monkeypatch):
    """Where the microwave stood, in the model that was stepped, by kind of simulator."""
    found = {}
    for kind in (StockSimulator, MujocoSimulator):

        def step(simulator, action, original=kind.step):
            place = simulator.model.body("microwave").pos[1].item()
            found.setdefault(type(simulator), set()).add(place)
            return original(simulator, action)

        monkeypatch.setattr(kind, "step", step)
    return found


def test_it_is_evaluated_stored_tested_and_resumed_in_that_kitchen(here, tiny, brigade, places):
    class Labels(Callback):
        def on_evaluation(self, training):
            labels.append(training.evaluation.kitchen)

    env, labels = make_env("microwave"), []
    move_microwave(env, 0.1)
    place = env.unwrapped.model.body("microwave").pos.copy()
    meta = MetaAgent(env, ["microwave"], **tiny)
    meta.train(episodes=1, callbacks=Labels())
    assert labels == [MOVED] * 2 and places[StockSimulator] == {place[1]}
    np.testing.assert_equal(microwave_in(load_policy(meta.run_dir).scene.layout), place)

    run = shutil.copytree(meta.run_dir, "run")
    places.clear()
    status, out, _ = brigade("train", "--resume", "--run-dir", run, "--steps", 30)
    assert status == 0 and MOVED in out and "stock" not in out
    assert places == {StockSimulator: {place[1]}, MujocoSimulator: {place[1]}}
    assert [row["kitchen"] for row in read_progress(Run(run).progress)] == [MOVED] * 3

    places.clear()
    assert json.loads(brigade("test", run, "--episodes", 1, "--json")[1])["kitchen"] == MOVED
    out = brigade("test", run, "--episodes", 1, "--max-steps", 5)[1]
    assert "microwave moved" in out and "stock" not in out
    assert places == {StockSimulator: {place[1]}}

    places.clear()  # the kitchens that were lent out are stock again
    figures = json.loads(brigade("test", "--goals", "microwave", "--episodes", 1, "--json")[1])
    assert figures["kitchen"] == "stock kitchen"
    assert places == {StockSimulator: {microwave_in(kitchen_scene().layout)[1]}}


@pytest.fixture
def meta(here, tiny):
    return MetaAgent(make_env("microwave"), ["microwave"], **tiny | {"eval_episodes": 0})


def test_a_move_before_any_experience_is_followed(meta):
    move_microwave(meta.env, 0.1)
    meta.train(episodes=1)
    assert load_policy(meta.run_dir).scene.label() == MOVED


@pytest.mark.parametrize("gather", [MetaAgent.load_memory, lambda meta: meta.train(episodes=1)])
def test_a_move_after_experience_was_gathered_is_refused(meta, gather):
    gather(meta)
    move_microwave(meta.env, 0.1)
    with pytest.raises(
        WrapperError, match=r"moved, .* since this MetaAgent gathered its experience"
    ):
        meta.train(episodes=1)


def test_a_move_during_training_is_refused(meta):
    class Moving(Callback):
        def on_job(self, training):
            if training.attempt is not None:
                move_microwave(meta.env, 0.1)

    with pytest.raises(WrapperError, match="were moved during training"):
        meta.train(episodes=5, callbacks=Moving())
