import ast
import functools
import runpy
import sys

import gymnasium as gym
import numpy as np
import pytest

import meta_agent
import meta_agent.envs
from checkpoints.run import Run


@pytest.fixture
def hurried(monkeypatch):
    """Learners get few demonstrations, and their test episodes are cut short."""
    monkeypatch.setattr(meta_agent, "evaluate", functools.partial(meta_agent.evaluate, max_steps=5))
    shown = meta_agent.envs.demonstrations
    monkeypatch.setattr(meta_agent.envs, "demonstrations", lambda env, _: shown(env, 2))


@pytest.fixture
def example(pytestconfig, monkeypatch, capsys):
    """Runs an example with one test episode. Gives its variables, and the figures it printed."""

    def run(name, size):
        path = str(pytestconfig.rootpath / f"scripts/examples/{name}.py")
        monkeypatch.setattr(sys, "argv", [path, str(size), "1"])
        return runpy.run_path(path), ast.literal_eval(capsys.readouterr().out.splitlines()[-1])

    return run


def test_the_dqn_s_choices_do_all_seven_goals(example):
    found, printed = example("dqn_options", 20)
    assert found["model"].num_timesteps == 20 and printed["held"] == 1 and printed["steps"] > 90


@pytest.mark.parametrize("name", ["sac_goals", "flat_chain"])
def test_another_library_s_learner_is_trained_and_tested_on_a_chain(example, hurried, name):
    found, printed = example(name, 1)
    assert found["policy"].goals == ("microwave", "kettle") and found["result"].episodes == 1
    assert list(printed) == ["held", "steps", "microwave", "kettle"]


@pytest.mark.filterwarnings("ignore")  # OGBench's own, about its spaces and a missing display
def test_ogbench_s_tasks_become_goals_in_an_environment_that_keeps_the_protocol(pytestconfig, here):
    pytest.importorskip("ogbench")
    found = runpy.run_path(str(pytestconfig.rootpath / "scripts/examples/ogbench_scene.py"))
    own = {"scene": found["write_scene"](here), "simulator": found["SceneForBrigade"]}
    untaught = {"teacher": False, "hidden": [8], "eval_episodes": 0, "test_episodes": 0}
    trainer = meta_agent.MetaAgent(**own, **untaught, workers=1)
    trainer.train(episodes=1)
    Run(trainer.run_dir).latest.folder.rename(trainer.run_dir / "best")
    env, agent = gym.make(found["OGBENCH"]), found["load_agent"](trainer.run_dir)
    observation, info = env.reset(seed=0, options={"task_id": 5})
    np.testing.assert_allclose(
        found["named"](observation)["qpos"], env.unwrapped.data.qpos, atol=0.02
    )
    reached = agent.policy.goal_set.reached(agent.policy.flatten(found["named"](info["goal"])))
    assert reached == {
        "lock_drawer",
        "lock_window",
        "close_drawer",
        "open_window",
        "cube_in_drawer",
    }
    agent.reset(info["goal"])
    assert env.action_space.contains(agent.act(observation).astype(np.float32))
    assert agent.policy.active_goal in ("open_window", "cube_in_drawer")
