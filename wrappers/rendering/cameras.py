"""The checks of cameras' names, and of a picture's size."""

from collections.abc import Iterable
from typing import Annotated

from annotated_types import Interval

from brigade_errors import SettingError, argument, checked
from wrappers.scene import Scene

Size = int | tuple[int, ...]
"""The side of a square picture, or its width and height, in pixels."""
SMALL = 128
"""The side of a camera's pictures, unless another size is asked for."""
_SIDE = Annotated[int, Interval(ge=16, le=4096)]


def checked_cameras(scene: Scene, names: str | Iterable[str]) -> tuple[str, ...]:
    """One camera's name or several, as a tuple with each once."""
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in names:
        if not isinstance(name, str) or name not in scene.cameras:
            known = ", ".join(scene.cameras)
            raise SettingError(f"unknown camera {name!r}; the cameras are {known}")
    return tuple(dict.fromkeys(names))


def checked_size(size: Size) -> tuple[int, int]:
    """The width and the height."""
    sides = checked("size", tuple[_SIDE, ...], size)
    if len(sides) not in (1, 2):
        raise SettingError(f"{argument('size')} is one number, or a width and a height")
    return sides[0], sides[-1]
