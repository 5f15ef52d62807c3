"""All that Brigade needs of a simulator."""

from typing import Protocol

import numpy as np

from brigade_errors import DivergedError
from wrappers.scene import Scene, State


class BlowUpError(DivergedError):
    """The simulation became unstable. It needs a reset, or another state."""


class Simulator(Protocol):
    """It knows no goals, and has no step limit of its own."""

    scene: Scene

    def reset(self, seed: int | None = None) -> np.ndarray:
        """Begins an episode, and returns its first observation. The seed decides its noise."""

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        """The next observation, and whether something in the simulator has ended the episode.

        It raises `BlowUpError` if there is no such observation.
        """

    def get_state(self, *, exact: bool = False) -> State:
        """The state as it stands; if `exact`, with its internals."""

    def set_state(self, state: State) -> None:
        """Takes up a state, whatever it held before. The episode goes on."""


def true_observation(simulator: Simulator) -> np.ndarray:
    """The observation without its noise. Tests judge by it, and policies never see it."""
    state = simulator.get_state()
    return simulator.scene.observe(state.qpos, state.qvel, state.layout)
