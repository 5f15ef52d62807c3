"""Watching a test as it is played: in a window, in a video of its first episode, or both."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brigade_errors import argument
from meta_agent.config.extras import require
from meta_agent.control.policy import Policy
from meta_agent.evaluation.protocol import Observer
from meta_agent.viewing.camera import SIZE, Camera, Captions
from meta_agent.viewing.video import encoders, frame_size, write_video
from meta_agent.viewing.window import Controls, Window


@contextlib.contextmanager
def viewer(policy: Policy, where: str, video: Path | None, watch: bool) -> Iterator[Observer]:
    """Gives an observer for `evaluate`. Once the window is closed, the test finishes unseen."""
    size = _video_size(video) if video else SIZE
    if watch:
        require("viz", argument("watch"), "PIL", "pygame")
    frames: list[np.ndarray] = []
    episodes, captions = 0, Captions([], where)
    with contextlib.ExitStack() as screen:
        window = screen.enter_context(Window("Brigade")) if watch else None

        def observe(step: int, observation: np.ndarray, goals: list[str]) -> None:
            nonlocal episodes, window, captions
            if step == 0:
                episodes += 1
                captions = Captions([policy.goal_set[goal] for goal in goals], where)
            filming = video is not None and episodes == 1
            if not (filming or window):
                return
            frame = camera.frame(observation, captions.lines(observation, policy.active_goal))
            if filming:
                frames.append(frame)
            if window:
                window.show(frame)
                if window.controls(Controls()).quit:
                    window = None
                    screen.close()

        with Camera(size) as camera:
            yield observe
    if video:
        write_video(video, frames)


def video_camera(video: Path) -> Camera:
    """A camera for the frames of this file, provided that the file can be written."""
    return Camera(_video_size(video))


def _video_size(video: Path) -> tuple[int, int]:
    size = frame_size(video)
    require("viz", argument("video"), "PIL", *encoders(video))
    return size
