"""A chain three deep, from a scene file that says nothing of it to a robot that opens the box."""

import contextlib
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mujoco
import pytest

from meta_agent import load_policy
from meta_agent.cli import main
from meta_agent.envs.options import OptionsEnv

PLAN = ["draw_bolt", "open_lid", "dial_up", "close_lid", "shoot_bolt"]
FROM_ABOVE = "grasp = { pitch = -1.57, short = 0, width = 0.007, lead = 0.04, stand_off = 0.06 }"


@pytest.fixture(scope="module")
def trained(strongbox, tmp_path_factory):
    """A run that was asked for `dial_up` alone, and what it printed."""
    run = tmp_path_factory.mktemp("strongbox") / "run"
    flags = "--goals dial_up --steps 0 --demonstrations 8 --pretrain-updates 1500 --workers 1"
    flags += " --eval-episodes 0 --test-episodes 0"
    paths = "--scene", str(strongbox / "scene.toml"), "--run-dir", str(run)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["train", *paths, *flags.split()]) == 0
    return run, out.getvalue()


def test_training_a_goal_finds_its_enablers_and_trains_them_too(trained):
    run, said = trained
    assert "dial_up needs open_lid." in said and "open_lid needs draw_bolt." in said
    assert "Training draw_bolt too" in said and "dial_down" not in load_policy(run).goals


def test_one_command_from_the_locked_state_succeeds(trained, strongbox):
    model = mujoco.MjModel.from_xml_path(str(strongbox / "strongbox.xml"))
    policy, data = load_policy(trained[0]), mujoco.MjData(model)
    data.qpos[3:9] = 0.0, 0.2, 1.5, 1.44, 0.0, 0.0
    policy.reset(["dial_up"])
    while not policy.done and data.time < 90:
        policy.control(model, data)
        mujoco.mj_step(model, data)
    assert policy.done and abs(data.joint("dial").qpos[0] - 1) < 0.24
    assert data.joint("lid").qpos[0] < 0.014 and data.joint("bolt").qpos[0] < 0.016
    assert [turn.goal for turn in policy.history[:3]] == PLAN[:3]


def test_the_test_shows_the_plan_and_why_there_is_none(trained, brigade):
    flags = "test", trained[0], "--goals", "dial_up", "--episodes", 1
    assert "draw_bolt (added: open_lid needs it)" in " ".join(brigade(*flags)[1].split())
    figures = json.loads(brigade(*flags, "--no-added-steps", "--json")[1])
    reason = "it needs draw_bolt, which the policy can't add"
    assert figures["held"] == 0 and figures["dropped"] == {"dial_up": [reason]}


def test_it_resumes_with_the_goals_that_were_typed_and_searches_no_more(trained, brigade, here):
    shutil.copytree(trained[0], "run")
    flags = "--resume", "--run-dir", "run", "--goals", "dial_up", "--steps", 50
    status, out, _ = brigade("train", *flags)
    assert status == 0 and "Finding grasps" not in out
    assert set(load_policy("run", checkpoint="latest").goals) == set(load_policy(trained[0]).goals)


def test_a_new_goal_starts_with_the_enablers_of_an_earlier_run(trained, brigade, here):
    Path("mine.toml").write_text('[goals.dial_half]\njoint = "dial"\nto = 0.5\nwithin = 0.12')
    flags = "--goal-file mine.toml --steps 0 --demonstrations 1 --pretrain-updates 1 --workers 1"
    flags += " --eval-episodes 0 --test-episodes 0"
    status, out, _ = brigade("train", "--init-from", trained[0], *flags.split())
    assert status == 0 and re.search(r"Starting .*open_lid.* from", out)


def test_an_export_plays_in_an_order_that_works(trained, brigade, here):
    assert brigade("export", trained[0], "--out", "out")[0] == 0
    played = subprocess.run([sys.executable, "out/example.py"], capture_output=True, text=True)
    assert played.returncode == 0 and str(PLAN) in played.stdout


def test_a_high_level_of_your_own_is_never_asked_for_an_open_lid_and_a_shot_bolt(trained):
    env = OptionsEnv(trained[0])
    count, lid, bolt = len(env.goals), *map(env.goals.index, ("open_lid", "shoot_bolt"))
    wanted = [env.reset(seed=seed)[0][-2 * count : -count] for seed in range(20)]
    assert {(one[lid], one[bolt]) for one in wanted} == {(0, 0), (0, 1), (1, 0)}


@pytest.fixture
def only_the_lid(strongbox, here):
    """A scene file whose one goal opens the lid. Its grasp is given, so there is little search."""
    text = (strongbox / "scene.toml").read_text("utf-8").partition("[goals]")[0]
    lid = f'open_lid = {{ joint = "lid", to = 0.13, within = 0.015, {FROM_ABOVE} }}'
    (here / "scene.toml").write_text(f"{text}[goals]\n{lid}")
    return shutil.copy(strongbox / "strongbox.xml", here)


def test_a_part_in_the_way_that_has_no_goal_is_named(only_the_lid, brigade, here):
    status, _, err = brigade("train", "--scene", "scene.toml", "--workers", 1)
    assert status == 2 and "only with bolt out of the way, and no goal does that" in err
    assert not (here / "runs").exists()


def test_a_goal_that_nothing_enables_is_refused(only_the_lid, brigade, here):
    model = here / "strongbox.xml"
    model.write_text(model.read_text().replace('range="0 0.05"', 'range="0 0.01"'))
    status, _, err = brigade("train", "--scene", "scene.toml", "--workers", 1)
    assert status == 2 and "'open_lid' can't be done" in err and "other parts does not help" in err
