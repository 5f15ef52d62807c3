"""All that names the Franka kitchen: its scene, its goals, their grasps and its environment."""

from wrappers.kitchen.built_in import (
    GRASPS_FILE,
    built_in_goals,
    kitchen_scene,
    known_goals,
    stock_goals,
    stock_scoring_applies,
)

__all__ = [
    "GRASPS_FILE",
    "built_in_goals",
    "kitchen_scene",
    "known_goals",
    "stock_goals",
    "stock_scoring_applies",
]
