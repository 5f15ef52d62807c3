"""The settings of `brigade distil`. As in settings.py, each is a flag whose help is its text."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from meta_agent.config.settings import Device, Jitter, Layouts
from sac.settings import Count, Positive, PositiveCount, Share

USUAL_MINUTES = 20.0
MOST_WORKERS = 4
"""By default. Each takes memory that the student's steps could have."""


@dataclass(frozen=True)
class Distillation:
    """What a student learns, and for how long."""

    goals: tuple[str, ...] = ()
    """By default, all that the run was trained for."""
    cameras: tuple[str, ...] = ("front", "wrist")
    """Any of front, side, wrist and the model's own."""
    size: tuple[Annotated[int, Interval(ge=16, le=256)], ...] = (64,)
    """Of the pictures, in pixels: a square's side, or a width and a height."""
    minutes: Positive | None = None
    """Wall-clock time for this command. It is 20 if --steps is not given either."""
    steps: PositiveCount | None = None
    """Stop after at least so many steps. With the same --workers, they give the same student."""
    layouts: Layouts | None = None
    """By default they vary, if the scene has ranges."""
    jitter: Jitter = 0.0
    """For each episode, move and turn each camera by up to so many metres and radians."""
    vary_looks: Share = 0.0
    """For each episode, change the lights and the colours by up to this share, from 0 to 1."""
    blind: bool = False
    """Learn from blank pictures, in order to find out how much of a score comes from seeing."""
    width: Annotated[int, Interval(ge=8, le=2048)] = 384
    """Of the network's layers, after those that see."""
    seed: Count = 0
    """For the first weights and the episodes."""
    workers: PositiveCount | None = None
    """Processes that play. By default one for each core, up to four."""
    device: Device = "auto"
    """Where the network learns. `auto` takes CUDA if there is any."""
