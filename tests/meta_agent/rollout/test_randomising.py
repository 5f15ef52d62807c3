"""Varied layouts, headings, physics and delay, in practice and in tests."""

import dataclasses
import json

import numpy as np
import pytest

from brigade_errors import SettingError
from checkpoints.run import Run
from meta_agent import MetaAgent
from meta_agent.config.settings import Randomisation
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import evaluate
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.randomising import draw_physics, randomised_scene, randomised_start
from meta_agent.training.state import TrainingState
from wrappers import make_env
from wrappers.goals.features import Features
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene_files import read_scene_file
from wrappers.simulators import MujocoSimulator

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()
KETTLE = SCENE.parts["kettle"]


def starts(scene=SCENE, **chosen):
    settings, rng = Randomisation(**chosen), np.random.default_rng(0)
    scene = randomised_scene(scene, settings)
    states = (randomised_start(scene, settings, scene.reset_state, {}, rng) for _ in range(30))
    return np.array([state.observation for state in states])


def test_the_kitchen_varies_only_when_asked_and_then_by_that_factor():
    assert starts().shape[1] == 59 and not starts(vary=0.0)[:, 59:].any()
    shares = np.abs(starts(vary=2.0)[:, 59:65]).max(axis=0) / [0.1, 0.1, 0.1, 0.2, 0.06, 0.06]
    assert (shares <= 1).all() and (shares > 0.7).all()


def test_a_scene_file_s_ranges_apply_by_default_and_can_be_scaled(bench):
    scene = read_scene_file(bench()).scene
    usual, half = (np.abs(starts(scene, vary=v)[:, scene.placed]).max() for v in (None, 0.5))
    assert usual > 0 and half == pytest.approx(usual / 2, rel=0.2)


@pytest.mark.parametrize("vary", [None, 1.0])
def test_a_free_body_can_start_at_any_heading(vary):
    usual, turned = (
        [KETTLE.heading(one) for one in starts(vary=vary, any_heading=wanted)]
        for wanted in (False, True)
    )
    assert np.abs(usual).max() <= 0.36 and min(turned) < -2.5 and max(turned) > 2.5


def test_physics_are_drawn_around_the_model_s_own_and_spare_the_robot():
    simulator, rng = MujocoSimulator(SCENE, fast=True), np.random.default_rng(0)
    model, door = simulator.model, simulator.model.joint("microwave").dofadr[0]

    def read():
        mass = model.body_subtreemass[model.joint("kettle").bodyid[0]]
        return np.array([model.dof_damping[0], model.dof_damping[door], mass])

    own, factors = read(), []
    for _ in range(40):
        draw_physics(simulator, Randomisation(vary_physics=2.0), rng)
        factors.append(read() / own)
    np.testing.assert_allclose(np.min(factors, axis=0), [1, 0.55, 0.55], atol=0.05)
    np.testing.assert_allclose(np.max(factors, axis=0), [1, 1.85, 1.85], atol=0.15)


class Swinging:
    """Turns the first joint as fast as it can."""

    def reset(self, goals, order="given"):
        pass

    def act(self, observation):
        return np.eye(9)[0]


def first_step_that_turns(observations):
    return int(np.argmax(np.diff(np.array(observations)[:, 0]) > 0.02))


@pytest.mark.parametrize("goal", ["microwave", "light_on"])
@pytest.mark.parametrize("delay", [0, 2])
def test_a_test_s_actions_arrive_exactly_so_late(goal, delay):
    seen = []
    options = {"episodes": 1, "max_steps": 5, "observer": lambda _, one, __: seen.append(one)}
    result = evaluate(Swinging(), [goal], delay=delay, **options)
    assert first_step_that_turns(seen) == delay
    assert ("delay 2" in result.kitchen) == bool(delay)


def test_practice_draws_its_delay_and_stores_the_actions_as_they_were_chosen():
    collector = Collector(configure({"goals": ["light_on"], "delay": 2}), BUILT_IN)
    start, rng = EpisodeState(("light_on",)), np.random.default_rng(0)
    episodes = [collector.attempt(start, Swinging().act, rng, 4).episode for _ in range(12)]
    assert {first_step_that_turns(one.observations) for one in episodes} == {0, 1, 2}
    assert all((one.actions[:, 0] == 1).all() for one in episodes)


def test_a_kitchen_policy_follows_the_layout_at_the_end_of_an_observation():
    policy, moved = load_policy("pretrained-full"), starts(vary=2.0)[0]
    goal, varied = policy.goal_set["light_on"], randomised_scene(SCENE, Randomisation(vary=1.0))
    actions = []
    for observation in (moved, moved[:59]):
        policy.reset(["light_on"])
        actions.append(policy.act(observation))
        follows = np.allclose(policy.features(moved[:59], goal), Features(varied)(moved, goal))
        assert follows == (len(observation) > 59)
    assert not np.allclose(*actions, atol=0.01)


def test_a_run_that_practised_in_many_layouts_plays_the_stock_kitchen(brigade, tiny_flags, here):
    train = "train", "--run-dir", "run", "--steps", 60
    flags = "--vary", 1, "--any-heading", "--vary-physics", 2, "--delay", 1
    status, out, _ = brigade(*train, "--goals", "kettle_back_left", *tiny_flags, *flags)
    assert status == 0 and "(ranges x1, any heading, physics x2, delay 1)" in out
    assert load_policy("run").goal_set["kettle_back_left"].square == np.inf
    test = brigade("test", "run", "--episodes", 1, "--json")
    assert json.loads(test[1])["kitchen"] == "stock kitchen"
    assert brigade(*train, "--resume", "--vary", 0.5)[0] == 0
    status, _, error = brigade(*train, "--resume", "--vary", "None")
    assert status == 2 and "a kitchen with --vary" in error and Run("run").settings()["vary"] == 0.5


def test_settings_that_could_have_no_effect_are_refused(strongbox):
    scene = read_scene_file(strongbox / "scene.toml").scene
    with pytest.raises(SettingError, match="needs a free body"):
        randomised_scene(scene, Randomisation(any_heading=True))
    with pytest.raises(SettingError, match="pass no env"):
        MetaAgent(make_env("microwave", physics="fast"), vary=1.0)


def test_a_merit_from_an_easier_test_does_not_keep_out_later_weights(brigade, run):
    PolicyWeights.load(run).write(Run(run).best, [2.0, -1.0, 100], 0)
    resume = "train", "--resume", "--run-dir", run, "--steps", 30
    assert "best so far" not in brigade(*resume)[1]
    assert "best so far" in brigade(*resume, "--delay", 1)[1]


def test_a_goal_that_has_practised_need_no_longer_be_left_square():
    state = TrainingState(
        configure({"goals": ["kettle_back_left"], "any_heading": True}), BUILT_IN, {}
    )
    state.progress.goals["kettle_back_left"].steps = 100
    state.adapt_goals()
    assert state.goal_set["kettle_back_left"].square == np.inf


def test_a_scene_keeps_its_own_environment_when_it_varies(strongbox):
    scene = read_scene_file(strongbox / "scene.toml").scene
    for maker in (b"", b"one", b"another"):
        played = dataclasses.replace(scene, simulator=maker)
        assert randomised_scene(played, Randomisation(vary=1.0)).simulator == maker
