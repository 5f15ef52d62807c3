import json
import os
import shutil
import sys
from html.parser import HTMLParser

import imageio.v3 as imageio
import numpy as np
import pytest

from meta_agent.viewing.camera import captions
from wrappers import GOALS, rendering


@pytest.mark.parametrize("name", ["robot.gif", "robot.mp4"])
def test_a_video_shows_each_step_of_the_first_episode(brigade, tmp_path, name):
    status, output, error = brigade(
        "test", "--goals", "kettle", "--episodes", 1, "--json", "--video", tmp_path / name
    )
    if "needs OpenGL" in error and not os.environ.get("CI"):
        pytest.skip("no OpenGL")
    assert (status, error) == (0, "")
    frames = imageio.imread(tmp_path / name, index=None).astype(int)
    assert len(frames) == json.loads(output)["steps"] + (1 if name.endswith("gif") else 16)
    assert (np.abs(frames[0] - frames[-1]) > 30).mean() > 0.01


def test_captions_name_the_active_goal_and_the_finished_ones():
    observation = np.zeros(59)
    observation[GOALS["microwave"].observed] = -0.75
    lines = captions(observation, [GOALS["microwave"], GOALS["kettle"]], "kettle", "stock kitchen")
    assert lines == ["Now: kettle  (stock kitchen)", "Done: microwave"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--video", "robot.gif"], "apt install libosmesa6"),
        (["--video", "robot.avi"], ".mp4 or .gif"),
        (["--video", "gone/robot.gif"], "no folder gone"),
        (["--watch"], "no display"),
    ],
)
def test_what_cannot_be_shown_is_explained(brigade, monkeypatch, flags, cause):
    monkeypatch.setattr(rendering, "_works", lambda backend: False)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    status, _, error = brigade("test", *flags)
    assert (status, cause in error) == (2, True)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text(
    brigade, small_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name = "<script>$x^$ &amp; é" if sys.platform != "win32" else "&amp; é"
    shutil.copytree(small_run, name)
    assert brigade("report", name, "pretrained", "--episodes", 1)[0] == 0
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert name in page.text and "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert (page.tags.count("svg"), page.tags.count("table")) == (1, 4)
    assert "hinge cabinet" in page.text and "batch_size" in page.text
