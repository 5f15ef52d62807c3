"""Which simulator plays a scene: its own physics for every test, or cheaper ones for practice."""

import contextlib
from typing import Literal

from wrappers.kitchen import stock
from wrappers.scene import Scene
from wrappers.simulators import MujocoSimulator, Simulator

Physics = Literal["stock", "fast"]


def new_simulator(scene: Scene, physics: Physics) -> stock.StockSimulator | MujocoSimulator:
    """A simulator to keep."""
    if physics == "stock" and scene.environment == stock.ID:
        return stock.StockSimulator(scene)
    return MujocoSimulator(scene, fast=physics == "fast")


def own_physics(scene: Scene) -> contextlib.AbstractContextManager[Simulator]:
    """Lends a simulator with the scene's own physics, which is quicker than making one."""
    if scene.environment == stock.ID:
        return stock.borrowed_kitchen(scene)
    return contextlib.nullcontext(MujocoSimulator(scene))
