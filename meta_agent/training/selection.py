"""Choosing the best checkpoint, on as much evidence as the choice needs.

Twenty episodes can't tell 90% from 99%. Later weights are usually the better ones, so they replace
the best unless the episodes speak against them, and a close call gets more episodes.
"""

import math
from statistics import NormalDist

from meta_agent.evaluation.results import Evaluation

Merit = list[float]
"""`held` plus `in_order`, minus the median steps, and the episodes that those are from."""

_PROMISING = 0.9
"""Weights that succeed less often than this in their first episodes get no more."""
_CLOSE_CALL = (0.62, 0.9)
"""Between these chances that they are less reliable than the best, more episodes are played."""
_DOUBT, _DOUBT_IF_SLOWER = 0.75, 0.35
"""In the end that chance must be below one of these."""
_SLOWER = 1.05
_USUAL_EPISODES = 20
"""What a merit is taken to rest on if it was stored without its episodes."""


def merit(result: Evaluation) -> Merit:
    return [result.held + result.in_order, -(result.steps or result.max_steps), result.episodes]


def beats(candidate: Merit, best: Merit) -> bool:
    """Whether to replace the best. Slower weights must be the more reliable in order to."""
    if not best:
        return True
    slower = -candidate[1] > _SLOWER * -best[1]
    return _chance_worse(candidate, best) < (_DOUBT_IF_SLOWER if slower else _DOUBT)


def is_close_call(candidate: Merit, best: Merit) -> bool:
    """Whether more episodes could well change the choice."""
    low, high = _CLOSE_CALL
    promising = bool(best) and candidate[0] / 2 >= _PROMISING
    return promising and low < _chance_worse(candidate, best) < high


def _chance_worse(candidate: Merit, best: Merit) -> float:
    """The chance that the candidate's true success rate is below the best's."""
    return (_belief(candidate) - _belief(best)).cdf(0.0)


def _belief(merit: Merit) -> NormalDist:
    """The posterior for a success rate under Jeffreys' prior, as a normal distribution."""
    episodes = merit[2] if len(merit) > 2 else _USUAL_EPISODES
    mean = (merit[0] / 2 * episodes + 0.5) / (episodes + 1)
    return NormalDist(mean, math.sqrt(mean * (1 - mean) / (episodes + 2)))
