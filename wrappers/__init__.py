"""The world as a learner meets it. Importing this registers `FrankaKitchen-v1`."""

from typing import TYPE_CHECKING

from wrappers.goals import GoalSet
from wrappers.kitchen import stock_goals
from wrappers.observation import FrankaObservationWrapper, make_env
from wrappers.screen import FlattenCameras

if TYPE_CHECKING:
    GOALS: GoalSet

__all__ = ["GOALS", "FlattenCameras", "FrankaObservationWrapper", "make_env"]


def __getattr__(name: str) -> GoalSet:
    """`GOALS`, the stock goals, is built when it is first asked for."""
    if name != "GOALS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return stock_goals()
