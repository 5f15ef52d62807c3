"""What every test shares: the policy under test, and how it is watched and disturbed."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from meta_agent.config.settings import NO_RANDOMISATION, Randomisation
from meta_agent.rollout.randomising import randomised_scene, randomised_start
from wrappers.goals import GoalSet
from wrappers.goals.starts import Arrangement
from wrappers.physics import own_physics
from wrappers.scene import Scene, State
from wrappers.simulators import Simulator

Kind = Literal["given", "random", "best", "commands", "arrange"]
"""What a test asks for: its goals in some order, random commands, or a random arrangement."""
AT_ONCE = ("best", "arrange")
"""The kinds in which the policy chooses the order."""
Observer = Callable[[int, np.ndarray, list[str]], None]
"""It is shown each step's number (0 after a reset) and observation, and the episode's goals."""


@dataclass(frozen=True)
class Request:
    """What a test is asked for: up to `count` goals an episode, and with `disturb` one shove."""

    goal_set: GoalSet
    kind: Kind
    count: int | None = None
    disturb: bool = False
    spare: Collection[str] = ()
    """The goals that whoever is tested could add as steps."""
    randomisation: Randomisation = NO_RANDOMISATION

    def physics(self) -> AbstractContextManager[Simulator]:
        """Lends a simulator to play in."""
        scene = randomised_scene(self.goal_set.scene, self.randomisation)
        return own_physics(scene, scaled=self.randomisation.vary_physics != 1)

    def moved(self, reset: State, start: Arrangement, rng: np.random.Generator) -> State:
        """A simulator's `reset` state with this arrangement, a new layout and the arm moved."""
        scene = randomised_scene(self.goal_set.scene, self.randomisation)
        return randomised_start(scene, self.randomisation, reset, start, rng)


class Acting(Protocol):
    def act(self, observation: Any) -> np.ndarray: ...


class Playable(Acting, Protocol):
    """What `evaluate` needs of a policy that is given its goals by name."""

    def reset(self, goals: list[str], order: Any = "given") -> None: ...


class Candidate:
    """A policy in one test episode, as a `Player` whose actions are checked.

    With a generator for a `shove`, three actions in a row between steps 10 and 80 are random.
    """

    def __init__(
        self,
        policy: Acting,
        scene: Scene,
        goals: list[str],
        observer: Observer | None,
        shove: np.random.Generator | None,
    ) -> None:
        self._policy, self._scene, self._goals, self._observer = policy, scene, goals, observer
        self._rng, self._shove_at = shove, int(shove.integers(10, 80)) if shove else 0
        self.steps = 0

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        self.show(observation)
        whose = f"the policy's action at step {self.steps}"
        action = self._scene.robot.checked_action(self._policy.act(observation.copy()), whose)
        self.steps += 1
        if self._rng and 0 <= self.steps - self._shove_at < 3:
            return self._rng.uniform(-1.0, 1.0, len(action))
        return action

    def show(self, observation: np.ndarray) -> None:
        """Shows this observation to the observer, if there is one."""
        if self._observer:
            self._observer(self.steps, observation.copy(), self._goals)
