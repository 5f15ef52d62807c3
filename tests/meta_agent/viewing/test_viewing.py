import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from brigade_errors import SettingError
from meta_agent.viewing.camera import Captions
from meta_agent.viewing.video import frame_size
from meta_agent.viewing.window import Window
from wrappers import GOALS, rendering
from wrappers.goal_files import FULL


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
    lines = Captions([GOALS["microwave"], GOALS["kettle"]], "stock kitchen").lines(
        observation, "kettle"
    )
    assert lines == ["Now: kettle  (stock kitchen)", "Done: microwave"]


def test_captions_count_a_precise_goal_only_in_its_turn():
    shut, opened = np.zeros((2, 59))
    opened[FULL["open_slide"].observed] = 0.37
    captions = Captions([FULL["open_slide"], FULL["close_slide"]], "here")
    assert captions.lines(shut, "open_slide") == ["Now: open_slide  (here)", "Done: -"]
    for _ in range(2):
        assert captions.lines(opened, "open_slide")[1] == "Done: open_slide"
    assert captions.lines(shut, "close_slide") == [
        "All done  (here)",
        "Done: open_slide, close_slide",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--video", "robot.gif"], "apt install libosmesa6"),
        (["--video", "robot.avi"], "--video must end in .mp4 or .gif"),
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


def test_python_callers_are_not_told_of_flags():
    with pytest.raises(SettingError, match=r"^video must end in"):
        frame_size(Path("robot.avi"))


def test_watching_shows_each_step_in_a_window(brigade, monkeypatch):
    shown, show = [], Window.show

    def spy(window, frame):
        show(window, frame)
        screen = window._pygame.surfarray.array3d(window._pygame.display.get_surface())
        shown.append(frame.any() and np.array_equal(screen.swapaxes(0, 1), frame))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(Window, "show", spy)
    status, output, error = brigade(
        "test", "--goals", "kettle", "--episodes", 1, "--json", "--watch"
    )
    if "needs OpenGL" in error and not os.environ.get("CI"):
        pytest.skip("no OpenGL")
    assert (status, error) == (0, "")
    assert shown == [True] * int(json.loads(output)["steps"] + 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["test", "--goals", "kettle", "--max-steps", "3", "--video", "robot.gif"],
        ["test", "--goals", "kettle", "--max-steps", "3", "--video", "robot.mp4"],
        ["report", "--out", "page.html"],
    ],
)
def test_videos_and_reports_need_no_pygame(arguments, tmp_path):
    code = "import sys; sys.modules['pygame'] = None; "
    code += "from meta_agent.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, *arguments, "--episodes", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if "needs OpenGL" in done.stderr and not os.environ.get("CI"):
        pytest.skip("no OpenGL")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / arguments[-1]).stat().st_size > 1000


@pytest.mark.parametrize(
    ("arguments", "module", "package", "extra"),
    [
        (["test", "--watch"], "pygame", "pygame-ce", "viz"),
        (["test", "--watch", "--video", "robot.gif"], "pygame", "pygame-ce", "viz"),
        (["test", "--watch"], "PIL", "pillow", "viz"),
        (["test", "--video", "robot.gif"], "PIL", "pillow", "viz"),
        (["test", "--video", "robot.mp4"], "imageio_ffmpeg", "imageio-ffmpeg", "viz"),
        (["report"], "matplotlib", "matplotlib", "viz"),
        (["demos", "record", "--goal", "kettle"], "pygame", "pygame-ce", "teleop"),
    ],
)
def test_a_missing_package_is_named_with_an_extra_that_has_it(
    brigade, monkeypatch, pytestconfig, tmp_path, arguments, module, package, extra
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    status, _, error = brigade(*arguments)
    assert status == 2
    assert f"needs {package}, from the {extra} extra" in error
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text("utf-8"))
    requirements = project["project"]["optional-dependencies"][extra]
    assert package in [requirement.partition(">=")[0] for requirement in requirements]
