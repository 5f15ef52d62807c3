"""A practice episode in progress, the states that it starts in, and one goal's stretch of it."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from buffers import Episode
from meta_agent.config.settings import NO_RANDOMISATION, Config
from meta_agent.rollout.randomising import randomised_start
from wrappers.goals import GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.goal import AT_HOME
from wrappers.goals.starts import Arrangement, arranged, overlap_in
from wrappers.scene import State

REACTION_STEPS = 3
"""A mishap this few steps ahead can no longer be avoided."""
USUAL_STARTS = 0.25
"""This share of starts is as the scene has them, whatever the settings randomise."""
_ARM, _MARGIN = 0.12, 1.2
"""Practice moves its starts a little more than a test does."""


@dataclass(frozen=True)
class EpisodeState:
    """An episode between two attempts: all that another worker needs in order to carry it on."""

    goals: tuple[str, ...]
    """Those that remain, the active one first. With none, the episode is over."""
    state: State | None = None
    """The scene as it stands, or None if it is still to be reset."""
    previous: str | None = None
    """The goal that the arm has just left."""
    carried: np.ndarray | None = None
    """That goal's last action, if it is to be the active goal's first."""
    arrangement: Arrangement | None = None
    """Where a reset is to put the parts. By default that is drawn for the active goal."""
    steps: int = 0
    sampled: int = 1
    """How many goals the episode set out with."""
    reached: int = 0
    """How many of those are done, and still hold."""
    repairing: bool = False
    """Whether it has already had its one chance to repair a goal that was undone, or a joint that
    was turned too far. The rest of such an episode stays out of the planner's costs."""
    retry: int = 0
    """How many times in a row the active goal has been failed from this state."""
    tries: int = 0
    """As a stored start, how often it has been drawn."""
    probing: bool = False
    """Whether it starts with a blocker in the way, to see if that really blocks. Nothing else is
    learned from it."""
    at_home: bool = False
    """Whether a reset is to put the arm near its home, as another controller would leave it."""

    @property
    def active(self) -> str:
        return self.goals[0]

    @property
    def goes_on(self) -> bool:
        """Whether its next attempt follows without a reset. One that has taken no steps begins with
        a reset, even if it is then put into a stored state."""
        return self.steps > 0 and self.state is not None

    def anew(self, goals: tuple[str, ...]) -> "EpisodeState":
        """A new episode of these goals, which starts where this one stands."""
        return EpisodeState(goals, self.state, self.previous, self.carried, sampled=len(goals))


@dataclass(frozen=True)
class Attempt:
    """One controller's try at its goal."""

    episode: Episode
    """Its observations and actions, which are an episode in their own right to that controller."""
    start: EpisodeState
    onward: EpisodeState

    @property
    def avoidable(self) -> bool:
        """Whether it is a failure worth going back to. A mishap in the first steps is not: the
        momentum at the hand-over caused it."""
        return not self.episode.success and len(self.episode) > REACTION_STEPS


def first_state(
    config: Config,
    goal_set: GoalSet,
    episode: EpisodeState,
    reset: State,
    rng: np.random.Generator,
    usual_share: float = USUAL_STARTS,
) -> State:
    """A simulator's `reset` state with the parts arranged, and usually a little moved."""
    scene, goals = goal_set.scene, map(goal_set.find, config.goals)
    places = episode.arrangement or Conditions(goal_set).draw_start(
        goals, goal_set[episode.active], rng
    )
    usual = rng.random() < usual_share
    settings = NO_RANDOMISATION if usual else config.randomisation
    if episode.at_home:
        qpos = reset.qpos.copy()
        qpos[scene.robot.arm.qpos] = goal_set[episode.active].home
        at_home = scene.posed(reset, qpos)
        return randomised_start(scene, settings, at_home, places, rng, AT_HOME, _MARGIN)
    unmoved = (usual or not config.chains.disturb) and not (scene.vary or settings.any_heading)
    if unmoved and not overlap_in(scene, state := arranged(scene, reset, places)):
        return state
    return randomised_start(scene, settings, reset, places, rng, _ARM, _MARGIN)


def sometimes_overshot(
    goal_set: GoalSet, episode: EpisodeState, rng: np.random.Generator
) -> EpisodeState:
    """The episode at a hand-over, where the active goal's joint may now be past its tolerance.

    A retry keeps the state that it was stored with.
    """
    goal, state = goal_set[episode.active], episode.state
    if not goal.overshoot or state is None or episode.retry or rng.random() >= goal.overshoot:
        return episode
    assert goal.part.limits
    qpos, way = state.qpos.copy(), goal.place[0] - goal.part.rest[0]
    beyond = goal.place[0] + math.copysign(goal.tolerance, way), goal.part.limits[way > 0]
    goal.part.put(qpos, (rng.uniform(min(beyond), max(beyond)),))
    # It counts as the episode's one repair, since it is no usual start for the planner to go by.
    return dataclasses.replace(episode, state=goal_set.scene.posed(state, qpos), repairing=True)
