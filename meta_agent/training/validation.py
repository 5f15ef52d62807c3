"""Evaluations during training: when they fall, and when they say that the robot is ready."""

import statistics
from dataclasses import dataclass

from meta_agent.evaluation.results import Evaluation

_PRACTICE_A_TEST_STEP = 35
"""Practice steps between evaluations, for each step of one. A stock step costs 3.5 of practice."""
_FIRST_GAP = 5000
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

    def record(self, result: Evaluation, step: int, gap: int | None = None) -> None:
        """Takes in an evaluation. The next is due at the next multiple of `gap`, or else so late
        that evaluations cost about a tenth of the run."""
        cost = sum(trial.steps for trial in result.trials)
        perfect = result.in_order == 1
        nearly_done = perfect or self.perfect_in_a_row  # it then looks again sooner
        longest = max(_FIRST_GAP * len(result.goals), step // 3 if nearly_done else step)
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
