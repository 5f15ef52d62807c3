"""Which simulator plays a scene: its own physics for every test, or cheaper ones for practice."""

import contextlib
from typing import Literal

from wrappers.kitchen import stock
from wrappers.scene import Scene
from wrappers.simulators import MujocoSimulator, Simulator
from wrappers.simulators.own import OwnSimulator, borrowed_environment

Physics = Literal["stock", "fast"]


def new_simulator(
    scene: Scene, physics: Physics, *, scaled: bool = False
) -> stock.StockSimulator | MujocoSimulator | OwnSimulator:
    """A simulator to keep. A user's own environment has no cheaper physics.

    With `scaled`, it is one whose `scale_physics` can be called.
    """
    if scene.actions:
        return OwnSimulator(scene)
    if physics == "stock" and _is_stock(scene, scaled):
        return stock.StockSimulator(scene)
    return MujocoSimulator(scene, fast=physics == "fast")


def own_physics(
    scene: Scene, *, scaled: bool = False
) -> contextlib.AbstractContextManager[Simulator]:
    """Lends a simulator with the scene's own physics, which is quicker than making one."""
    if scene.actions:
        return borrowed_environment(scene)
    if _is_stock(scene, scaled):
        return stock.borrowed_kitchen(scene)
    return contextlib.nullcontext(MujocoSimulator(scene))


def _is_stock(scene: Scene, scaled: bool) -> bool:
    """A kitchen that varies is played in plain MuJoCo, which steps its model in the same way."""
    return scene.environment == stock.ID and not (scene.vary or scaled)
