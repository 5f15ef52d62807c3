"""A window that shows frames in real time, and reads the keyboard and a gamepad."""

import os
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from brigade_errors import InputError, argument
from wrappers.rendering.opengl import has_display

HELP = (
    "Move: W A S D (left stick). Up, down: E Q (bumpers). Grip: Space (X).",
    "Turn: arrows (right stick). Roll: Z C (triggers). Restart: Backspace (B). Esc quits.",
)
_DEAD_ZONE = 0.2


@dataclass(frozen=True)
class Controls:
    """What the user asks for in one step."""

    move: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """Right, away and up, each from -1 to 1."""
    turn: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """Left, up and clockwise."""
    closed: bool = False
    keep: bool = False
    discard: bool = False
    quit: bool = False

    @property
    def active(self) -> bool:
        return bool(self.move.any() or self.turn.any() or self.closed)


class Window:
    """Use it as a context manager."""

    def __init__(self, title: str, step_seconds: float) -> None:
        if not (has_display() or "SDL_VIDEODRIVER" in os.environ):
            raise InputError(
                f"there is no display for a window; a test with {argument('video')} needs none"
            )
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # leave OpenGL to the renderer
        import pygame
        from pygame._sdl2 import controller

        self._pygame: Any = pygame
        self._gamepads: Any = controller  # which gives every make of gamepad one layout
        try:
            pygame.display.init()
        except pygame.error as error:
            raise InputError(f"can't open a window: {error}") from None
        controller.init()
        pygame.display.set_caption(title)
        self._clock, self._rate = pygame.time.Clock(), 1 / step_seconds
        self._gamepad: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pygame.quit()

    def show(self, frame: np.ndarray) -> None:
        """Waits, if need be, so that frames come no faster than the scene's steps."""
        pygame = self._pygame
        screen = pygame.display.get_surface() or pygame.display.set_mode(frame.shape[1::-1])
        screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        self._clock.tick(self._rate)

    def controls(self, before: Controls) -> Controls:
        """What is held now, and what was pressed since the controls `before`."""
        pygame = self._pygame
        events = pygame.event.get()
        keys = {event.key for event in events if event.type == pygame.KEYDOWN}
        buttons = {event.button for event in events if event.type == pygame.CONTROLLERBUTTONDOWN}
        held = pygame.key.get_pressed()

        def axis(plus: str, minus: str) -> int:
            codes = map(pygame.key.key_code, (plus, minus))
            up, down = (bool(held[code]) or code in keys for code in codes)
            return up - down

        pairs = ("d", "a"), ("w", "s"), ("e", "q"), ("left", "right"), ("up", "down"), ("c", "z")
        axes = np.clip([axis(*pair) for pair in pairs] + self._gamepad_axes(), -1.0, 1.0)
        grip = pygame.K_SPACE in keys or pygame.CONTROLLER_BUTTON_X in buttons
        return Controls(
            move=axes[:3],
            turn=axes[3:],
            closed=before.closed != grip,
            keep=pygame.K_RETURN in keys or pygame.CONTROLLER_BUTTON_A in buttons,
            discard=pygame.K_BACKSPACE in keys or pygame.CONTROLLER_BUTTON_B in buttons,
            quit=pygame.K_ESCAPE in keys or any(event.type == pygame.QUIT for event in events),
        )

    def _gamepad_axes(self) -> np.ndarray:
        pygame, gamepads = self._pygame, self._gamepads
        if self._gamepad is None or not self._gamepad.attached():
            found = filter(gamepads.is_controller, range(gamepads.get_count()))
            self._gamepad = next(map(gamepads.Controller, found), None)
        if (pad := self._gamepad) is None:
            return np.zeros(6)
        left_x, left_y, right_x, right_y, left, right = (pad.get_axis(n) / 32767 for n in range(6))
        bumpers = pygame.CONTROLLER_BUTTON_RIGHTSHOULDER, pygame.CONTROLLER_BUTTON_LEFTSHOULDER
        up, down = map(pad.get_button, bumpers)
        axes = np.array([left_x, -left_y, up - down, -right_x, -right_y, right - left])
        return np.where(np.abs(axes) > _DEAD_ZONE, axes, 0.0)
