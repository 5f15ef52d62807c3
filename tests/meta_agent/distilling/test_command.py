import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from meta_agent import Student, load_policy

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPERT = FIXTURES / "run-format-4"
"""A run in a user's own scene, and the expert of the stored student."""
SMALL = "--cameras", "wrist", "--size", 16, "--width", 8, "--workers", 1


@pytest.fixture
def student(tmp_path):
    return shutil.copytree(FIXTURES / "run-format-7", tmp_path / "student")


def test_a_student_of_a_users_scene_saves_on_ctrl_c_and_needs_no_other_folder(
    opengl, launch, brigade, latest, tmp_path
):
    expert, run = shutil.copytree(EXPERT, tmp_path / "expert"), tmp_path / "student"
    process = launch("distil", expert, *SMALL, "--vary-looks", 0.2, "--run-dir", run)
    assert "Distilling" in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert f"--resume --run-dir {run}" in process.communicate()[1] and process.returncode == 130
    shutil.rmtree(expert)
    policy, totals = load_policy(run), latest(run).facts["totals"]
    assert isinstance(policy, Student) and (policy.cameras, policy.size) == (("wrist",), (16, 16))
    curves = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [point.step for point in curves.Scalars("student/action_loss")] == [totals["steps"]]
    figures = json.loads(brigade("test", run, "--episodes", 1, "--max-steps", 3, "--json")[1])
    assert figures["length"] == 0 and figures["weights"] == policy.provenance


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cameras", "ceiling"], "unknown camera 'ceiling'; the cameras are front, side, wrist"),
        (["--cameras"], "--cameras needs at least one"),
        (["--size", 300], "--size must be from 16 to 256"),
        (["--size", 32, 32, 32], "a width and a height"),
        (["--goals", "light_on"], "not trained for light_on"),
        (["--minutes", 0], "--minutes must be above 0"),
        (["--resume"], "there is no run at"),
        (["--device", "cuda"], "finds no CUDA device"),
    ],
)
def test_wrong_input_is_refused_and_leaves_nothing(
    opengl, brigade, here, monkeypatch, flags, cause
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, _, err = brigade("distil", "pretrained", "--run-dir", "student", *flags)
    assert status == 2 and cause in err and not (here / "student").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([EXPERT], "already holds a run; add --resume"),
        ([EXPERT, "--resume", "--cameras", "front"], "--cameras is wrist in"),
        ([EXPERT, "--resume", "--size", 32], "--size is 16 16 in"),
        (["pretrained", "--resume"], "learned from a run with another scene"),
    ],
)
def test_resuming_cant_change_what_a_student_is(brigade, student, contents, arguments, cause):
    before = contents(student)
    status, _, err = brigade("distil", *arguments, "--run-dir", student)
    assert status == 2 and cause in err and contents(student) == before


@pytest.mark.parametrize(
    "command",
    [
        ["train", "--resume", "--run-dir"],
        ["train", "--init-from"],
        ["distil"],
        ["play"],
        ["report"],
        ["demos", "generate", "--policy"],
    ],
)
def test_a_student_is_refused_where_controllers_are_needed(brigade, here, student, command):
    status, _, err = brigade(*command, student)
    assert status == 2 and "holds a student" in err


def test_a_run_of_controllers_is_not_resumed_as_a_student(brigade, run, contents):
    before = contents(run)
    status, _, err = brigade("distil", run, "--resume", "--run-dir", run)
    assert status == 2 and "holds no student" in err and contents(run) == before


@pytest.mark.parametrize("damage", ["deleted", "spoilt"])
def test_a_student_without_its_latest_is_not_overwritten(brigade, student, contents, spoil, damage):
    if damage == "deleted":
        shutil.rmtree(student / "latest")
    else:
        spoil(student / "latest", every=True)
    before = contents(student)
    status, _, err = brigade("distil", EXPERT, "--resume", "--run-dir", student)
    assert status == 2 and "can still be played" in err and contents(student) == before
