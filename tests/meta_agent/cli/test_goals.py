import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("here")

HALF = '[goals.half]\njoint = "slide_cabinet"\nto = 0.18\n'
HOPELESS = '[goals.hopeless]\njoint = "light_switch"\nto = -0.6\ngrasp = { height = -0.2 }\n'


def test_the_goals_and_the_parts_are_listed(brigade):
    listed = json.loads(brigade("goals", "--json")[1])
    assert len(listed["goals"]) == 27 and listed["goals"]["open_slide"]["to"] == [0.37]
    assert listed["parts"]["slide_cabinet"]["range"] == [0, 0.44]
    text = brigade("goals")[1]
    assert all(name in text for name in ("top_burner", "kettle_back_left", "-2.094 to 0"))


def test_a_check_reports_every_goal_and_exits_2_if_one_cannot_be_done(brigade):
    Path("mine.toml").write_text(HOPELESS + HALF)
    status, out, error = brigade("goals", "check", "mine.toml", "--json")
    hopeless, half = json.loads(out)["goals"].values()
    assert status == 2 and "'hopeless' can't be done" in hopeless["fault"] in error
    usual = [start for start in half["starts"] if start["obstacle"] is None]
    assert [start["from"] for start in usual] == [[0.0], [0.37]]
    assert all(start["success"] > 0.8 for start in half["starts"]) and not half["needs"]


def test_a_check_films_the_teacher(launch):
    from PIL import Image

    Path("mine.toml").write_text(HALF.replace("0.18", "0.42"))
    process = launch("goals", "check", "mine.toml", "--video", "half.gif")
    out, error = process.communicate()
    if "needs OpenGL" in error and not os.environ.get("CI"):
        pytest.skip("no OpenGL")
    assert process.returncode == 0 and "brigade train --goal-file mine.toml" in out
    assert Image.open("half.gif").n_frames > 20


def test_a_goal_that_cannot_be_done_is_refused_before_a_run_is_made(brigade, tiny_flags):
    Path("mine.toml").write_text(HOPELESS)
    status, _, error = brigade("train", "--goal-file", "mine.toml", *tiny_flags)
    assert status == 2 and "0% of the way" in error and not Path("runs").exists()
