"""Watching a test as it is played: in a window, in a video of its first episode, or both."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brigade_errors import argument
from meta_agent.config.extras import require
from meta_agent.control.policy import Policy
from meta_agent.control.student import Student
from meta_agent.evaluation.playing import Observer
from meta_agent.viewing.video import SIZE, Camera, Captions, frame_size, write_video
from meta_agent.viewing.window import Controls, Window
from wrappers.rendering.screen import Size, checked_size
from wrappers.scene import Scene


@contextlib.contextmanager
def viewer(
    policy: Policy | Student,
    scene: Scene,
    where: str,
    video: Path | None,
    watch: bool,
    size: Size | None = None,
    camera: str | None = None,
    shadows: bool = False,
) -> Iterator[Observer]:
    """Gives an observer for `evaluate`. Once the window is closed, the test finishes unseen."""
    size = frame_size(video, size) if video else checked_size(size or SIZE)
    if watch:
        require("viz", argument("watch"), "PIL", "matplotlib", "pygame")
    moments: list[tuple[np.ndarray, list[str]]] = []
    episodes, captions = 0, Captions([], where)
    window: Window | None = None

    def observe(step: int, observation: np.ndarray, goals: list[str]) -> None:
        nonlocal episodes, window, captions
        if step == 0:
            episodes += 1
            captions = Captions([policy.goal_set[goal] for goal in goals], where)
        lines = captions.lines(observation, policy.active_goal)
        if video and episodes == 1:
            moments.append((observation, lines))
        if window:
            window.show(lens.frame(observation, lines))
            if window.controls(Controls()).quit:
                window = None
                screen.close()

    with contextlib.ExitStack() as screen:
        if watch:
            window = screen.enter_context(Window("Brigade", scene.step_seconds))
        # Smooth edges are too slow for a window that is to keep up with the robot.
        with Camera(scene, size, camera, smooth=bool(video), shadows=shadows) as lens:
            yield observe
            if video:
                write_video(video, itertools.starmap(lens.frame, moments), scene.step_seconds)


def video_camera(scene: Scene, video: Path) -> Camera:
    """A camera for this file, with one line of text, provided that the file can be written."""
    return Camera(scene, frame_size(video), lines=1, smooth=True)
