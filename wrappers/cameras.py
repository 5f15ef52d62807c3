"""The cameras: where they are, and the checks of their names and of a picture's size."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from brigade_errors import SettingError, argument, checked

Point = tuple[float, float, float]
Size = int | tuple[int, ...]
"""The side of a square picture, or its width and height, in pixels."""
SMALL = 128
"""The side of a camera's pictures, unless another size is asked for."""
_SIDE = Annotated[int, Interval(ge=16, le=4096)]


@dataclass(frozen=True)
class View:
    """A camera that is fixed to a body of the model. Its points are in that body's frame."""

    body: str
    position: Point
    target: Point
    up: Point
    degrees: float
    """The field of view, from top to bottom. A wider picture shows more at its sides."""


VIEWS = {
    "front": View("world", (-0.75, -1.4, 2.9), (-0.3, 0.5, 2.12), (0, 0, 1), 48),
    "side": View("world", (1.05, -0.75, 2.65), (-0.3, 0.5, 2.1), (0, 0, 1), 50),
    "wrist": View("panda0_link7", (0.075, -0.075, 0.1), (0.02, -0.02, 0.28), (1, -1, 0), 75),
}


def checked_cameras(names: str | Iterable[str]) -> tuple[str, ...]:
    """One camera's name or several, as a tuple with each once."""
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in names:
        if not isinstance(name, str) or name not in VIEWS:
            raise SettingError(f"unknown camera {name!r}; the cameras are {', '.join(VIEWS)}")
    return tuple(dict.fromkeys(names))


def checked_size(size: Size) -> tuple[int, int]:
    """The width and the height."""
    sides = checked("size", tuple[_SIDE, ...], size)
    if len(sides) not in (1, 2):
        raise SettingError(f"{argument('size')} is one number, or a width and a height")
    return sides[0], sides[-1]
