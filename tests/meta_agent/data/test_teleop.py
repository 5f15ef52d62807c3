from unittest import mock

import numpy as np
import pytest

from meta_agent.data import teleop
from meta_agent.data.recordings import read_recordings
from meta_agent.teacher.arm import Arm
from meta_agent.viewing.window import Controls, Window
from wrappers import GOALS, make_env


def drive(controls, steps):
    """How far the gripper has moved."""
    env, driver, arm = (
        make_env("kettle", physics="fast"),
        teleop.Driver(GOALS.scene),
        Arm(GOALS.scene),
    )
    observation = start = env.reset(seed=0)[1]["observation"]
    for _ in range(steps):
        observation = env.step(driver.act(observation, controls))[4]["observation"]
    return arm.gripper(observation[:7]).position - arm.gripper(start[:7]).position


def test_the_gripper_holds_still_when_nothing_is_pressed():
    assert np.linalg.norm(drive(Controls(), 200)) < 0.005


@pytest.mark.parametrize("direction", np.eye(3))
def test_the_gripper_moves_the_way_that_is_asked(direction):
    moved = drive(Controls(move=direction), 8)
    assert moved @ direction > max(0.08, 0.95 * np.linalg.norm(moved))


def test_keys_become_controls(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with Window("test", 0.08) as window:
        import pygame

        window.show(np.zeros((4, 6, 3), np.uint8))
        for key in (pygame.K_a, pygame.K_e, pygame.K_UP, pygame.K_SPACE, pygame.K_RETURN):
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
        first = window.controls(Controls())
        second = window.controls(first)
    assert (first.move.tolist(), first.turn.tolist()) == ([-1, 0, 1], [0, 1, 0])
    assert (first.closed, first.keep, first.discard, first.quit) == (True, True, False, False)
    assert (second.closed, second.keep, second.move.any()) == (True, False, False)


def test_kept_episodes_are_appended_and_discarded_ones_are_not(tmp_path, monkeypatch, brigade):
    push = [Controls(move=np.array([0.0, 1, 0]))] * 8 + [Controls(move=np.array([1.0, 0, 0]))] * 8
    push += [Controls(move=np.array([0.0, 0, -1]))] * 17 + [
        Controls(move=np.array([0.0, 1, 0]))
    ] * 30
    script = iter(
        [*push, Controls(keep=True), *push[:5], Controls(discard=True), Controls(quit=True)] * 2
    )
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(Window, "controls", lambda *_: next(script))
    monkeypatch.setattr(Window, "show", lambda *_: None)
    monkeypatch.setattr(teleop, "Camera", mock.MagicMock())
    path = tmp_path / "new/kettle.npz"
    for _ in range(2):
        assert brigade("demos", "record", "--goal", "kettle", "--out", path)[0] == 0
    episodes = read_recordings([path], GOALS)[0].episodes
    assert [GOALS["kettle"].reached(episode.observations[-1]) for episode in episodes] == [True] * 2
    status, _, error = brigade("demos", "record", "--goal", "microwave", "--out", path)
    assert (status, "not an .npz file of the microwave" in error) == (2, True)
