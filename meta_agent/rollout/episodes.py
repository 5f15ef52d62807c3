"""An episode in progress, and one goal's stretch of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buffers import Episode
from meta_agent.config.settings import Config
from meta_agent.control.chain import Chain
from wrappers.arrangements import Arrangement, draw_commands, draw_start, pick
from wrappers.goals import GoalSet
from wrappers.states import KitchenState

REACTION_STEPS = 3
"""A mishap this few steps ahead can no longer be avoided."""


@dataclass
class EpisodeState:
    """An episode between two attempts: all that another worker needs in order to carry it on."""

    chain: Chain
    sampled: int = 1
    """How many goals the episode set out with."""
    kitchen: KitchenState | None = None
    """The kitchen as it stands, or None if it is still to be reset."""
    previous: str | None = None
    """The goal that the arm has just left."""
    steps: int = 0
    reached: int = 0
    """How many of the sampled goals are done, and still hold."""
    repairing: bool = False
    """Whether it has already had its one chance to repair a goal that was undone, or a knob that
    was turned too far. The rest of such an episode stays out of the planner's costs."""
    retry: int = 0
    """How many times in a row the active goal has been failed from this state."""
    arrangement: Arrangement | None = None
    """With precise goals, where the reset is to put the parts."""


def draw_commanded(
    config: Config,
    goal_set: GoalSet,
    goals: Sequence[str],
    rng: np.random.Generator,
) -> EpisodeState:
    """A new episode with precise goals: a random walk over `goals`."""
    opening = goal_set[pick(goals, rng)]
    start = draw_start(goal_set, (goal_set[name] for name in config.goals), [opening], rng)
    # Long walks over few goals would leave little practice of the way from the reset pose.
    count = min(pick(config.chains.chain_length, rng), len(config.goals) + 1) - 1
    rest = draw_commands(
        (goal_set[name] for name in goals), start | {opening.part.name: opening}, count, rng
    )
    chain = Chain([goal.name for goal in (opening, *rest)], config.chains.carry_action)
    return EpisodeState(chain, len(chain.goals), arrangement=start)


@dataclass(frozen=True)
class Attempt:
    """One controller's try at its goal."""

    episode: Episode
    """Its observations and actions, which are an episode in their own right to that controller."""
    start: EpisodeState
    onward: EpisodeState
    """The state afterwards. Its chain is empty if the episode is over."""

    @property
    def avoidable(self) -> bool:
        """Whether it is a failure worth going back to. A mishap in the first steps is not: the
        momentum at the hand-over caused it."""
        return not self.episode.success and len(self.episode) > REACTION_STEPS
