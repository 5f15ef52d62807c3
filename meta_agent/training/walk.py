"""Practice as one long walk through the kitchen's arrangements.

An episode is a stretch of the walk. It usually begins where an earlier one ended, so a controller
meets the kitchen as the others really leave it, also after a failure.
"""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from meta_agent.control.chain import Chain
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.training.state import TrainingState
from wrappers.arrangements import AT_REST, draw_start, pick, places, posed
from wrappers.goals import GoalSet
from wrappers.leaving import SQUARE, heading
from wrappers.scene import SCENE

_KEPT = 20
_BASE_WEIGHT = 0.1
"""A command is drawn in proportion to this plus its chance of failing."""
_STRAY = 3.0
"""A walk ends once a free body is this many tolerances from each of its places, or is turned by
this many times `SQUARE`."""


def keep_end(state: TrainingState, end: EpisodeState) -> None:
    """Keeps the state in which an episode ended, if the walk can go on from there."""
    if end.kitchen and _is_sound(end.kitchen.observation, state.goal_set):
        state.walk_ends = [*state.walk_ends[1 - _KEPT :], end]


def next_stretch(state: TrainingState, goals: Sequence[str]) -> EpisodeState:
    """An episode of these precise goals, from an earlier one's end or else from a reset."""
    goal_set, rng, settings = state.goal_set, state.rng, state.config.chains
    if state.walk_ends and rng.random() < settings.walk:
        end = state.walk_ends.pop(0)
        assert end.kitchen
        if commands := _commands(state, goals, end.kitchen.observation, end.previous):
            chain = dataclasses.replace(end.chain, goals=commands)
            # With a copy, the worker resets its environment even if it stands there already.
            return EpisodeState(chain, len(commands), copy.copy(end.kitchen), end.previous)
    doable = goal_set[pick(goals, rng)]
    start = draw_start(goal_set, map(goal_set.find, state.config.goals), [doable], rng)
    commands = _commands(state, goals, SCENE.observe(posed(start)), None) or [doable.name]
    return EpisodeState(Chain(commands, settings.carry_action), len(commands), arrangement=start)


def _commands(
    state: TrainingState, goals: Sequence[str], observation: np.ndarray, previous: str | None
) -> list[str]:
    """Commands that each move a part. The likelier one is to fail where it would be given, the
    likelier it is to be drawn."""
    goal_set, costs, rng = state.goal_set, state.costs, state.rng
    failure = {name: costs.fit(name)[1] for name in goals}
    holding, commands = goal_set.reached(observation), list[str]()
    for _ in range(pick(state.config.chains.chain_length, rng)):
        held = [goal_set[name] for name in holding if goal_set[name].precise]
        options = [
            goal
            for goal in map(goal_set.find, goals)
            if all(goal.is_apart_from(other) for other in held if other.part == goal.part)
        ]
        if not options:
            break
        context = costs.context(previous, holding)
        weights = _BASE_WEIGHT + np.clip([failure[goal.name] @ context for goal in options], 0, 1)
        chosen = options[rng.choice(len(options), p=weights / weights.sum())]
        commands.append(previous := chosen.name)
        holding = {name for name in holding if goal_set[name].part != chosen.part} | {previous}
    return commands


def _is_sound(observation: np.ndarray, goal_set: GoalSet) -> bool:
    """Whether every free body stands still, about square, and near one of its places."""
    return all(
        any(place.reached(observation, _STRAY) for place in places(goal_set, rest.part))
        and abs(heading(rest, observation)) < _STRAY * SQUARE
        and np.linalg.norm(observation[rest.drifting]) < rest.still
        for rest in AT_REST.values()
        if rest.loose
    )
