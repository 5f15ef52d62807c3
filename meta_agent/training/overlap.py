"""Learning on a second core while the next attempt is played."""

import dataclasses
import math
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from meta_agent.training.learner import Learner, Losses
from sac.agent import SAC

_MOST_UPDATES = 200
"""More than this are made at once instead, where a limit in minutes can cut them short."""


class OverlappedUpdates:
    """A thread is enough, since both the compiled update and MuJoCo release Python's lock.

    Attempts are played by a copy of the controller that is one attempt's updates behind, so the
    outcome does not depend on which of the two is quicker.
    """

    def __init__(self, learner: Learner) -> None:
        self._learner, self._thread = learner, ThreadPoolExecutor(1)
        self._pending: Future[tuple[int, Losses]] | None = None
        self._players: dict[str, SAC] = {}

    def player(self, goal: str) -> SAC:
        """The copy that plays this goal."""
        if goal not in self._players:
            self.wait()
            own = self._learner.controllers[goal]
            self._players[goal] = SAC(own.state_size, own.action_size, own.settings, fast=True)
            self._players[goal].load_state(own.state())
        return self._players[goal]

    def learn(self, goal: str, updates: int, rng: np.random.Generator) -> tuple[int, Losses]:
        """As `Learner.learn`, but it returns at once, with the losses of the call before."""
        losses = self.wait()
        self.player(goal).load_state(self._learner.controllers[goal].state())
        if updates > _MOST_UPDATES:
            return self._learner.learn(goal, updates, rng)
        unhurried = dataclasses.replace(self._learner, deadline=math.inf)
        self._pending = self._thread.submit(unhurried.learn, goal, updates, rng)
        return updates, losses

    def wait(self) -> Losses:
        """Call it before touching a controller or a buffer. It raises what the updates raised."""
        return self._pending.result()[1] if self._pending else {}
