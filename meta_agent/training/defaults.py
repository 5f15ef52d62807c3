"""Which defaults a new run starts from, which depends on its goals."""

from collections.abc import Sequence
from typing import Any

from meta_agent.config.presets import LONG_CHAIN_DEFAULTS, PRECISE_DEFAULTS, WALK_DEFAULTS
from meta_agent.config.settings import Config
from meta_agent.control.weights import PolicyWeights
from wrappers.goals import GoalSet

_LONG_CHAIN = 3


def stock_defaults(config: Config) -> dict[str, Any]:
    """The defaults of a run of stock goals that inherits no controller.

    Only the teacher is known to push the kettle straight. A user's recordings may not.
    """
    length = min(len(config.goals), max(config.chains.chain_length))
    long_chain = length >= _LONG_CHAIN and not config.chains.reset_between_goals
    return dict(LONG_CHAIN_DEFAULTS) if long_chain and _is_taught(config) else {}


def precise_defaults(
    config: Config, goal_set: GoalSet, sources: Sequence[PolicyWeights]
) -> dict[str, Any]:
    """The defaults of a run with precise goals, whose controllers start from those in `sources`.

    Only the teacher shows how to let go. Inherited controllers go on as they were trained.
    """
    goals = [goal_set[name] for name in goal_set.names(config.goals)]
    precise = [goal.name for goal in goals if goal.precise]
    inherited = [
        name in source.letting_go
        for source in sources
        for name in precise
        if name in source.controllers
    ]
    several_parts = len(precise) == len(goals) and len({goal.part for goal in goals}) > 1
    walks = _is_taught(config) and several_parts and all(inherited)
    defaults = WALK_DEFAULTS if walks else PRECISE_DEFAULTS
    return defaults | {"let_go": inherited[0]} if inherited else defaults


def _is_taught(config: Config) -> bool:
    return config.teaching.teacher and not config.teaching.demos
