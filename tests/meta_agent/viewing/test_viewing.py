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
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.viewing import fonts
from meta_agent.viewing.video import Camera, Captions, frame_size, write_video
from meta_agent.viewing.window import Window
from wrappers import GOALS
from wrappers.kitchen import built_in_goals

BRIEF = "--goals", "kettle", "--episodes", 1, "--json", "--size", 160, 120


@pytest.mark.parametrize("name", ["robot.gif", "robot.mp4"])
def test_a_video_shows_each_step_of_the_first_episode(brigade, opengl, tmp_path, name):
    status, output, error = brigade("test", *BRIEF, "--video", tmp_path / name)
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


def with_goals_done(*goals):
    qpos = GOALS.scene.reset_pose.copy()
    for goal in goals:
        goal.part.put(qpos, goal.place)
    return GOALS.scene.observe(qpos)


def test_captions_list_goals_in_the_order_done_and_drop_those_undone():
    light, door, slide = GOALS["light switch"], GOALS["microwave"], GOALS["slide cabinet"]
    captions = Captions([light, door, slide], "here")
    moments = [slide], [slide, light], [light], [light, slide]
    assert [captions.lines(with_goals_done(*done), "microwave")[1] for done in moments] == [
        "Done: slide cabinet",
        "Done: slide cabinet, light switch",
        "Done: light switch",
        "Done: light switch, slide cabinet",
    ]


@pytest.mark.parametrize(
    "names", [["microwave", "light switch"], ["open_slide", "close_slide", "open_slide"]]
)
def test_the_last_caption_of_a_test_and_no_other_says_that_all_is_done(names):
    policy, lines = load_policy("pretrained" if names[0] in GOALS else "pretrained-full"), []
    captions = Captions([policy.goal_set[name] for name in names], "here")

    def observe(step, observation, goals):
        lines.append(captions.lines(observation, policy.active_goal))

    assert evaluate(policy, names, episodes=1, observer=observe).held == 1
    assert lines[-1] == ["All done  (here)", f"Done: {', '.join(names)}"]
    assert lines[0] == [f"Now: {names[0]}  (here)", "Done: -"] and "Now" in lines[-2][0]


def test_a_caption_covers_nothing_and_a_long_one_keeps_its_latest_goals(opengl):
    seen, many = with_goals_done(), ", ".join(["microwave"] * 30)
    with Camera(GOALS.scene, (320, 240)) as camera:
        bare, one, other = (
            camera.frame(seen, lines)
            for lines in ([], ["Now", f"Done: {many}, kettle"], ["Now", f"Done: {many}, light"])
        )
    caption = ~bare.any(axis=(1, 2))
    assert bare.shape == (240, 320, 3) and 20 < caption.sum() < 40
    assert np.array_equal(bare[~caption], one[~caption]) and (one != other).any()


def test_a_burner_that_is_lit_for_a_while_is_red_in_a_gif(opengl, tmp_path):
    def red(frame):
        return (frame[..., 0] > frame[..., 1:3].max(axis=-1).astype(int) + 100).sum()

    with Camera(GOALS.scene, (400, 300), smooth=True) as camera:
        off = camera.frame(with_goals_done(), [])
        lit = camera.frame(
            with_goals_done(built_in_goals()["back_right_on"]), []
        )  # nothing hides this one
    write_video(tmp_path / "burner.gif", [off, lit, off], 0.08)
    _, shown, _ = imageio.imread(tmp_path / "burner.gif", index=None)
    assert red(shown) > 0.8 * red(lit) > 2 * red(off)


def test_size_camera_and_shadows_reach_the_video(brigade, opengl, tmp_path):
    frames = []
    for flags in ([], ["--camera", "side"], ["--shadows"]):
        test = "test", "--goals", "kettle", "--episodes", 1, "--max-steps", 1, "--size", 202, 110
        assert brigade(*test, "--video", tmp_path / "a.mp4", *flags)[0] == 0
        frames.append(imageio.imread(tmp_path / "a.mp4", index=0).astype(int))
    assert frames[0].shape == (110, 202, 3)
    assert all((np.abs(frames[0] - other) > 20).mean() > 0.01 for other in frames[1:])


def test_captions_count_goals_that_share_a_part_only_in_their_turn():
    shut, opened = np.zeros((2, 59))
    opened[built_in_goals()["open_slide"].observed] = 0.37
    captions = Captions([built_in_goals()["open_slide"], built_in_goals()["close_slide"]], "here")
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
        (["--video", "robot.mp4", "--size", 641, 480], "--size must be even"),
        (["--video", "robot.gif", "--size", 8], "--size must be from 16 to 4096"),
        (["--video", "robot.gif", "--size", 64, 64, 64], "a width and a height"),
        (["--video", "robot.gif", "--camera", "top"], "unknown camera 'top'"),
        (["--watch"], "no display"),
        (["--shadows"], "need --video or --watch"),
    ],
)
def test_what_cannot_be_shown_is_explained(brigade, monkeypatch, flags, cause):
    monkeypatch.setattr("wrappers.rendering.opengl._works", lambda backend: False)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    status, _, error = brigade("test", *flags)
    assert (status, cause in error) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="the limit on a file's size stands in for the disk")
def test_an_mp4_that_ffmpeg_could_not_finish_is_an_error(tmp_path):
    code = (
        "import resource, pathlib, numpy as np; from meta_agent.viewing.video import write_video;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000));"
        "frames = np.random.randint(255, size=(9, 32, 32, 3), dtype='B');"
        "write_video(pathlib.Path('a.mp4'), frames, 0.08)"
    )
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "may be full" in done.stderr and not (tmp_path / "a.mp4").exists()


def test_python_callers_are_not_told_of_flags():
    with pytest.raises(SettingError, match=r"^video must end in"):
        frame_size(Path("robot.avi"))


def test_watching_shows_each_step_in_a_window(brigade, opengl, monkeypatch):
    shown, show = [], Window.show

    def spy(window, frame):
        show(window, frame)
        screen = window._pygame.surfarray.array3d(window._pygame.display.get_surface())
        shown.append(frame.any() and np.array_equal(screen.swapaxes(0, 1), frame))

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(Window, "show", spy)
    status, output, error = brigade("test", *BRIEF, "--watch")
    assert (status, error) == (0, "")
    assert shown == [True] * int(json.loads(output)["steps"] + 1)


def test_videos_and_reports_need_no_pygame(opengl, tmp_path):
    video = "test --goals kettle --max-steps 1 --size 128 --video"
    commands = f"{video} robot.gif", f"{video} robot.mp4", "report --out page.html"
    code = (
        "import sys; sys.modules['pygame'] = None; from meta_agent.cli import main;"
        "sys.exit(any(main([*words.split(), '--episodes', '1']) for words in sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, *commands]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all((tmp_path / words.split()[-1]).stat().st_size > 1000 for words in commands)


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


def test_a_repair_is_not_counted_as_a_later_command():
    opened, shut, light = (built_in_goals()[n] for n in ("open_slide", "close_slide", "light_on"))
    captions = Captions([opened, shut, light, opened], "here")
    moments = [([opened], opened), ([shut], shut), ([opened], light), ([shut], shut)]
    moments += [([shut, light], light), ([shut, light], opened), ([opened, light], opened)]
    lines = [captions.lines(with_goals_done(*done), turn.name) for done, turn in moments]
    assert [now.startswith("All done") for now, _ in lines] == [False] * 6 + [True]
    assert lines[2][1] == "Done: open_slide"
    assert lines[-1][1] == "Done: open_slide, close_slide, light_on, open_slide"
    assert captions.lines(with_goals_done(opened, light), "close_hinge")[0].startswith("Now: close")


def test_a_caption_stays_short_after_a_thousand_commands():
    goals = [built_in_goals()[name] for name in ("open_slide", "close_slide")] * 500
    captions, seen = Captions(goals, "here"), {goal: with_goals_done(goal) for goal in goals[:2]}
    *_, (now, done) = (captions.lines(seen[goal], goal.name) for goal in goals)
    assert now.startswith("All done") and done.startswith("Done: ..., ") and len(done) < 300


@pytest.mark.parametrize("names", [("ü", "é"), ("ж", "я"), ("α", "β"), ("開", "閉")])  # noqa: RUF001
@pytest.mark.filterwarnings("ignore:no installed font")
def test_letters_of_any_script_are_not_drawn_as_the_same_box(opengl, names):
    with Camera(GOALS.scene, (160, 120)) as camera:
        one, other = (camera.frame(with_goals_done(), [f"Now: {name}"]) for name in names)
    assert (one != other).any()


def test_a_letter_that_no_font_has_is_spelt_out_with_advice(monkeypatch):
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    with pytest.warns(UserWarning, match="fonts-noto"):
        assert [text for _, text in fonts.runs("Tür 龘")] == ["Tür \\u9f98"]
