"""The student that comes with Brigade."""

import dataclasses
import runpy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from brigade_errors import InputError
from checkpoints.run import SHIPPED
from meta_agent import Student, evaluate, load_policy
from meta_agent.control.policy import load_weights
from wrappers.phrasings import seen_phrasings

NAME = "pretrained-pixels"


@pytest.fixture(scope="module")
def student():
    return load_policy(NAME)


@pytest.fixture
def observation():
    pixels = dict.fromkeys(("front", "wrist"), np.zeros((64, 64, 3), np.uint8))
    return {"pixels": pixels, "agent_pos": np.zeros(18), "task": "open the microwave"}


def test_it_is_small_and_loads_without_torch():
    assert sum(path.stat().st_size for path in SHIPPED[NAME].rglob("*")) < 10**7
    code = f"import sys, meta_agent; meta_agent.load_policy({NAME!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "meta_agent.control.student" in loaded and "torch" not in loaded


def test_it_follows_unseen_phrasings_in_varied_layouts_and_needs_to_see(opengl, student):
    test = {"phrasings": "unseen", "episodes": 4, "commands": 3, "max_steps": 80}
    seeing, blind = (evaluate(student, **test, blind=blind) for blind in (False, True))
    assert seeing.length >= 2 and blind.length <= 0.5
    assert blind.instructions == "unseen phrasings, blank pictures"


def test_its_export_acts_alike_and_both_let_go_before_they_go_on(opengl, student, brigade, here):
    assert brigade("export", NAME, "--out", "exported")[0] == 0
    exported = runpy.run_path("exported/student.py")["Student"]("exported")
    env = gym.make("meta_agent.envs:Brigade/Instructions-v0", size=64, commands=2)
    (observation, info), turns, over = env.reset(seed=10_000), [], False
    student.reset()
    while not over:
        action = student.act(observation)
        np.testing.assert_allclose(exported.act(observation), action, atol=1e-3)
        turns.append((info["goal"], student.active_goal))
        observation, _, succeeded, failed, info = env.step(action)
        over = succeeded or failed
    (first, _), (second, _) = turns[0], turns[-1]
    assert list(dict.fromkeys(turns)) == [(first, first), (second, first), (second, second)]
    for number, goal in enumerate(map(student.goal_set.find, student.goals)):
        assert {exported.read(sentence) for sentence in seen_phrasings(goal)} == {number}
    for unclear in ("open the fridge", "the microwave"):
        with pytest.raises(ValueError, match=unclear):
            exported.read(unclear)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cameras": ["front", "side"]}, "learned from front and wrist, at 64 by 64"),
        ({"size": 128}, "learned from front and wrist, at 64 by 64"),
        ({"goals": ["kettle"]}, "has not learned kettle"),
        ({"order": "best"}, "can't be combined"),
    ],
)
def test_a_test_that_it_cant_take_is_refused(student, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(student, **options)


@pytest.mark.parametrize("option", ["recovery", "added_steps"])
def test_turning_off_what_it_lacks_is_refused(option):
    with pytest.raises(InputError, match="is a student, which has no recovery"):
        load_policy(NAME, **{option: False})


@pytest.mark.parametrize(
    "change",
    [
        {"pixels": {"front": np.zeros((64, 64, 3), np.uint8)}},
        {"pixels": dict.fromkeys(("front", "wrist"), np.zeros((128, 128, 3), np.uint8))},
        {"pixels": dict.fromkeys(("front", "wrist"), np.zeros((64, 64, 3)))},
        {"agent_pos": np.zeros(9)},
        {"agent_pos": np.full(18, np.nan)},
        {"task": None},
    ],
)
def test_another_observation_than_it_learned_from_is_refused(student, observation, change):
    assert student.act(observation).shape == (9,)
    for wrong in (observation | change, np.zeros(59)):
        with pytest.raises(InputError, match=r"shape \(64, 64, 3\) for front and wrist"):
            student.act(wrong)


def test_a_blind_student_is_not_misled_by_pictures(observation):
    weights = load_weights(NAME, "best")
    lit = observation | {"pixels": {c: p + 100 for c, p in observation["pixels"].items()}}
    for blind in (False, True):
        student = Student(dataclasses.replace(weights, blind=blind))
        assert np.array_equal(student.act(observation), student.act(lit)) == blind
