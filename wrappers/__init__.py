"""The Franka kitchen: goals, features and physics. Importing this registers `FrankaKitchen-v1`."""

from wrappers.goals import GOALS
from wrappers.observation import FrankaObservationWrapper, make_env

__all__ = ["GOALS", "FrankaObservationWrapper", "make_env"]
