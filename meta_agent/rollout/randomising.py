"""Domain randomisation, as practice and tests share it: layouts, headings, physics and delay."""

import math
from collections import deque

import numpy as np

from brigade_errors import SettingError, argument, checked
from meta_agent.config.settings import Layouts, Randomisation
from wrappers.goals.starts import Arrangement, moved
from wrappers.kitchen import with_layouts
from wrappers.scene import Scene, State
from wrappers.simulators import MujocoSimulator, Simulator


def vary_for(scene: Scene, layouts: Layouts | None) -> float | None:
    """The setting `vary` that these layouts stand for. By default they vary if the scene's can."""
    if checked("layouts", Layouts | None, layouts) == "fixed":
        return None if scene.environment else 0.0
    has_ranges = any(one.most.any() for one in with_layouts(scene).vary.values())
    if layouts and not has_ranges:
        raise SettingError(
            f"{argument('layouts', 'varied')} needs ranges, in the [vary] table of a scene file"
        )
    return 1.0 if scene.environment else None


def randomised_scene(scene: Scene, settings: Randomisation) -> Scene:
    """The scene in which these settings are played. It refuses those that can't apply."""
    if scene.actions and settings.vary_physics != 1:
        raise SettingError(
            f"{argument('vary_physics')} can't change an environment of your own; vary its physics "
            "in its reset"
        )
    if settings.any_heading and not any(part.is_free_body for part in scene.parts.values()):
        raise SettingError(f"{argument('any_heading')} needs a free body; {scene.name} has none")
    scene = scene if settings.vary is None else with_layouts(scene)
    if settings.vary and not any(variation.most.any() for variation in scene.vary.values()):
        raise SettingError(f"{argument('vary')} needs ranges, in the [vary] table of a scene file")
    return scene


def randomised_start(
    scene: Scene,
    settings: Randomisation,
    reset: State,
    arrangement: Arrangement,
    rng: np.random.Generator,
    arm: float = 0.1,
    margin: float = 1.0,
) -> State:
    """As `starts.moved`, in these settings' ranges. `margin` is a factor on those of the layout."""
    usual = 0.0 if scene.environment else 1.0  # the stock kitchen has only one layout
    vary = margin * (usual if settings.vary is None else settings.vary)
    turn = math.pi if settings.any_heading else 0.0
    return moved(scene, reset, arrangement, rng, arm, 0.02 * margin, turn, vary)


def draw_physics(simulator: Simulator, settings: Randomisation, rng: np.random.Generator) -> None:
    """Gives each part new physics. Its factor is as likely to be a half as to be two."""
    if settings.vary_physics != 1:
        assert isinstance(simulator, MujocoSimulator)
        powers = rng.uniform(-1.0, 1.0, len(simulator.scene.parts))
        simulator.scale_physics(settings.vary_physics**powers)


class Delayed:
    """Steps a simulator with each action so many steps late. Until then it plays the `first`."""

    def __init__(self, simulator: Simulator, steps: int, first: np.ndarray | None = None) -> None:
        first = np.zeros(simulator.scene.robot.action_size) if first is None else first
        self._simulator, self._waiting = simulator, deque([first] * steps)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        self._waiting.append(action)
        return self._simulator.step(self._waiting.popleft())
