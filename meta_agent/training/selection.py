"""Evaluations during training: when they fall, when they say to stop, and which is the best.

Twenty episodes can't tell 90% from 99%. Later weights are usually the better ones, so they replace
the best unless the episodes speak against them, and a close call gets more episodes.
"""

import math
import statistics
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from meta_agent.evaluation.results import Evaluation

_PRACTICE_A_TEST_STEP = 35
"""Practice steps between evaluations, for each step of one. A stock step costs 3.5 of practice."""
_FIRST_GAP = 4000
"""Early evaluations are at most this many steps a goal apart, however long their failures take."""
_STEADY = 0.25
"""The pace is steady if an evaluation's steps are within this share of the last one's."""


@dataclass
class Validation:
    """The part of the evaluations' history that decisions rest on."""

    due_at: int = 0
    """The practice step of the next evaluation. The first measures imitation alone."""
    perfect_in_a_row: int = 0
    """How many evaluations in a row had no failure."""
    steps: float | None = None
    """The mean steps in the last evaluation after practice. A median would hide a slow order."""
    unsteady: bool = True
    """Whether the pace is still changing. Weights that have just got much slower are in a dip."""

    def record(
        self, result: Evaluation, step: int, gap: int | None = None, goals: int | None = None
    ) -> None:
        """Takes in an evaluation, while so many `goals` are trained, or else all. The next is due
        at the next multiple of `gap`, or else so late that evaluations cost a tenth of the run."""
        cost = sum(trial.steps for trial in result.trials)
        perfect = result.in_order == 1
        nearly_done = perfect or self.perfect_in_a_row  # it then looks again sooner
        longest = max(_FIRST_GAP * (goals or len(result.goals)), step // 3 if nearly_done else step)
        usual = min(longest, max(_PRACTICE_A_TEST_STEP * cost, 1000))
        self.due_at = step + (gap - step % gap if gap else usual)
        self.perfect_in_a_row = self.perfect_in_a_row + 1 if perfect else 0
        lengths = [trial.steps for trial in result.trials if trial.held]
        # Imitation alone has the teacher's pace, and being near it does not mean having settled.
        before, self.steps = self.steps, statistics.fmean(lengths) if step and lengths else None
        self.unsteady = not (before and self.steps and abs(self.steps - before) < _STEADY * before)

    @property
    def ready(self) -> bool:
        """Whether the last evaluation had no failure, and showed a steady pace."""
        return self.perfect_in_a_row > 0 and not self.unsteady


class Merit(NamedTuple):
    """What evaluations are compared by. A checkpoint stores it as a list."""

    reliability: float
    """`held` plus `in_order`."""
    pace: float
    """Minus the median steps."""
    episodes: float


_PROMISING = 0.9
"""Weights that succeed less often than this in their first episodes get no more."""
_CLOSE_CALL = (0.62, 0.9)
"""Between these chances that they are worse than the best, more episodes are played."""
_DOUBT = 0.75
"""In the end the chance that they are worse must be below this."""
_PRICE_OF_PACE = 0.3
"""Weights that take a tenth more steps than the best lose a tenth of this from their success rate.
Quicker ones gain nothing, so reliability is never traded for pace."""


def merit(result: Evaluation) -> Merit:
    steps = result.steps or result.max_steps
    return Merit(result.held + result.in_order, -steps, result.episodes)


def beats(candidate: Merit, best: Merit | None) -> bool:
    """Whether to replace the best."""
    return best is None or _chance_worse(candidate, best) < _DOUBT


def is_close_call(candidate: Merit, best: Merit | None) -> bool:
    """Whether more episodes could well change the choice."""
    low, high = _CLOSE_CALL
    if best is None or candidate.reliability / 2 < _PROMISING:
        return False
    return low < _chance_worse(candidate, best) < high


def _chance_worse(candidate: Merit, best: Merit) -> float:
    """The chance that the candidate's true success rate, less its handicap, is below the best's."""
    handicap = _PRICE_OF_PACE * max(0.0, math.log(candidate.pace / best.pace))
    return (_belief(candidate) - _belief(best)).cdf(handicap)


def _belief(merit: Merit) -> NormalDist:
    """The posterior for a success rate under Jeffreys' prior, as a normal distribution."""
    episodes = merit.episodes
    mean = (merit.reliability / 2 * episodes + 0.5) / (episodes + 1)
    return NormalDist(mean, math.sqrt(mean * (1 - mean) / (episodes + 2)))
