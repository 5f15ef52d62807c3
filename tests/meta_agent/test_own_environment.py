"""A user's own Gymnasium environment as the simulator, with its own actions and a latch."""

import json
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from meta_agent import BrigadeError, MetaAgent, evaluate, load_policy
from wrappers.known import known_goals

FOLDER = Path(__file__).parents[2] / "scripts/examples/strongbox"
SCENE, FLAG = FOLDER / "with_button.toml", f"{FOLDER / 'with_button.py'}:Strongbox"
Strongbox = runpy.run_path(str(FOLDER / "with_button.py"))["Strongbox"]
STORED = Path(__file__).parents[1] / "fixtures/run-format-5"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """After a little practice, and asked only for `draw_bolt`."""
    settings = {"demonstrations": 10, "pretrain_updates": 1500, "workers": 1}
    settings |= {"eval_episodes": 0, "test_episodes": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("button"))
        agent = MetaAgent(None, ["draw_bolt"], scene=SCENE, simulator=Strongbox, **settings)
        agent.train(episodes=10)
        return agent, agent.run_dir.resolve()


def test_it_learns_to_unlock_first_and_plays_in_the_environment_itself(trained):
    policy, env = load_policy(trained[1]), Strongbox()
    observation, _ = env.reset()
    policy.reset(["draw_bolt"])
    while not policy.done and env.data.time < 60:
        action = policy.act(observation)
        assert action.shape == (7,)
        observation = env.step(action)[0]
    assert [turn.goal for turn in policy.history] == ["unlock", "draw_bolt", "lock"]
    assert env.data.joint("bolt").qpos[0] > 0.03 and not env.unlocked
    assert not policy.act(observation).any()


def test_it_is_tested_in_the_environment_which_a_run_does_not_store(trained, brigade):
    agent, run = trained
    assert evaluate(load_policy(run), ["unlock"], episodes=3, simulator=Strongbox).held == 1
    status, out, _ = brigade("test", run, "--episodes", 1, "--simulator", FLAG, "--json")
    assert status == 0 and json.loads(out)["episodes"] == 1
    status, _, err = brigade("test", run)
    assert status == 2 and "give it again as --simulator" in err
    assert "draw_bolt" in agent.test()


def test_each_worker_practises_and_tests_in_its_own_environment(brigade, here):
    shutil.copytree(STORED, "run")
    flags = "--resume", "--run-dir", "run", "--steps", 40, "--workers", 2, "--simulator", FLAG
    status, out, _ = brigade("train", *flags, "--test-episodes", 2)
    assert status == 0 and "2 episodes in the with_button" in out


def test_a_resume_without_the_environment_changes_nothing(brigade, here, contents):
    before = contents(shutil.copytree(STORED, here / "run"))
    status, _, err = brigade("train", "--resume", "--run-dir", "run", "--lr", 0.1)
    assert status == 2 and "--simulator" in err and contents(here / "run") == before


def test_a_report_takes_the_environment(brigade, here):
    assert brigade("report", STORED, "--episodes", 1, "--simulator", FLAG)[0] == 0
    assert "draw_bolt" in Path("report.html").read_text("utf-8")


def test_what_needs_mujoco_s_controls_is_refused(brigade, here):
    status, _, err = brigade("export", STORED, "--out", "out")
    assert status == 2 and "environment of your own" in err
    model, policy = Strongbox().model, load_policy(STORED)
    policy.reset(["unlock"])
    with pytest.raises(BrigadeError, match=r"step that environment with act\(\)"):
        policy.control(model, mujoco.MjData(model))


def observing(change):
    return lambda self, **_: (change(Strongbox.reset(self)[0]), {})


BREACHES = {
    "it lacks set_state, action_towards": {"set_state": None, "action_towards": None},
    "it lacks dt": {"dt": None},
    r"it needs set_state\(state\)": {"set_state": lambda self, qpos, qvel: None},
    r"it needs reset\(seed=...\)": {"reset": lambda self: None},
    "made with no arguments": {"__init__": lambda self, size: None},
    "flat Box from -1 to 1": {"action_space": gym.spaces.Discrete(3)},
    "its wrist must be free or yaw or fixed": {"wrist": "loose"},
    r"its workspace must have the shape \(2, 3\)": {"workspace": (0, 1)},
    "must be a dictionary of qpos, qvel, unlocked": {"reset": observing(lambda o: o["qpos"])},
    "the observation lacks qvel, unlocked": {"reset": observing(lambda o: {"qpos": o["qpos"]})},
    "qpos of the observation must have the shape": {"reset": observing(lambda o: o | {"qpos": 0})},
    "must be 0 or 1": {"reset": observing(lambda o: o | {"unlocked": 2})},
    r"step\(\) must return 5 values": {"step": lambda self, _: (self.get_state(), 0, False, {})},
    "does not give back the unlocked": {
        "set_state": lambda self, state: Strongbox.set_state(self, state | {"unlocked": 0})
    },
    r"the action of action_towards\(\)": {"action_towards": lambda *_: np.zeros(3)},
}


@pytest.mark.parametrize("message", BREACHES)
def test_an_environment_that_breaks_the_protocol_is_refused_with_what_it_lacks(message):
    with pytest.raises(BrigadeError, match=message):
        known_goals(scene=SCENE, simulator=type("Broken", (Strongbox,), BREACHES[message]))


def test_gymnasium_s_wrappers_may_stand_around_it():
    def make():
        return gym.wrappers.TimeLimit(Strongbox(), 5)

    assert known_goals(scene=SCENE, simulator=make)[0].scene.robot.action_size == 7


@pytest.mark.parametrize(
    ("old", "new", "flag", "message"),
    [
        ("", "", None, "[latches] need the environment that keeps them, as --simulator"),
        ("", "", "with_button.py", "must be FILE.py:NAME"),
        ("", "", "with_button.py:Safe", "does not define Safe"),
        ('= "button"', '= "knob"', FLAG, "the button of unlocked must be a joint with a range"),
        ("unlocked =", "bolt =", FLAG, "the latch 'bolt' needs a name of its own"),
        ("to = 1 }", "to = 0.5 }", FLAG, "a latch is set to 0 or to 1"),
        ("[latches]", "[vary]\nbox = { turn = 0.1 }\n[latches]", FLAG, "only free bodies can vary"),
    ],
)
def test_a_mistake_is_named(brigade, here, old, new, flag, message):
    shutil.copytree(FOLDER, here, dirs_exist_ok=True)
    Path("mine.toml").write_text(SCENE.read_text("utf-8").replace(old, new))
    status, _, err = brigade("train", "--scene", "mine.toml", *["--simulator", flag] * bool(flag))
    assert status == 2 and message in err


def test_an_environment_in_place_of_its_class_is_refused():
    with pytest.raises(BrigadeError, match="must be a class, or a function that makes"):
        MetaAgent(scene=SCENE, simulator=Strongbox())


def test_an_earlier_run_that_has_neither_a_goal_nor_an_enabler_is_refused(here):
    own = {"scene": SCENE, "simulator": Strongbox, "teacher": False, "init_from": [STORED]}
    with pytest.raises(BrigadeError, match="has none of the goals"):
        MetaAgent(None, ["shoot_bolt"], **own).train(episodes=1)
