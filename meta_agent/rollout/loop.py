"""The one loop that plays. Practice, the teacher, datasets and every test go through it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from wrappers.simulators import BlowUpError

Player = Callable[[np.ndarray], np.ndarray]
"""Chooses the action for an observation."""
Referee = Callable[[np.ndarray, bool], bool]
"""Takes in a step's observation, and whether the simulator has ended the episode there. It returns
whether play is over."""


class Steps(Protocol):
    """All that playing needs of a `Simulator`."""

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]: ...


@dataclass
class Rollout:
    """T actions, and the T + 1 observations around them."""

    observations: list[np.ndarray]
    actions: list[np.ndarray] = field(default_factory=list)
    blew_up: bool = False
    """Whether it ends because the simulation blew up in the step after these."""


def play(simulator: Steps, observation: np.ndarray, player: Player, referee: Referee) -> Rollout:
    """Plays on from this observation, for at least one step, until the referee ends it."""
    rollout, over = Rollout([observation]), False
    while not over:
        action = player(observation)
        try:
            observation, truncated = simulator.step(action)
        except BlowUpError:
            rollout.blew_up = True
            break
        rollout.actions.append(action)
        rollout.observations.append(observation)
        over = referee(observation, truncated)
    return rollout
