"""Evaluations during training: when they fall, and when they say that the robot is ready."""

from dataclasses import dataclass

from meta_agent.evaluation.results import Evaluation

_PRACTICE_A_TEST_STEP = 20  # a stock step takes as long as two of practice
_FIRST_GAP = 5000
"""Steps a goal. Early evaluations are long, since failures are, but they are not put off for it."""
_STILL_IMPROVING = 0.96


@dataclass
class Validation:
    """The part of the evaluations' history that decisions rest on."""

    due_at: int = 0
    """The practice step of the next one. The first measures imitation alone."""
    perfect_runs: int = 0
    """How many in a row had no failure."""
    steps: float | None = None
    improving: bool = True

    def record(self, result: Evaluation, step: int) -> None:
        """Takes in an evaluation, and spaces the next so that they cost about a tenth of a run."""
        cost = sum(trial.steps for trial in result.trials)
        longest = max(_FIRST_GAP * len(result.goals), step // 2)
        self.due_at = step + min(longest, max(_PRACTICE_A_TEST_STEP * cost, 1000))
        self.perfect_runs = self.perfect_runs + 1 if result.in_order == 1 else 0
        before, self.steps = self.steps, result.steps
        self.improving = not (before and self.steps and self.steps > _STILL_IMPROVING * before)

    @property
    def ready(self) -> bool:
        """Two evaluations running without a failure, the second hardly quicker than the first."""
        return self.perfect_runs >= 2 and not self.improving


def merit(result: Evaluation) -> list[float]:
    """Orders checkpoints: by success, then by speed."""
    return [result.held + result.in_order, -(result.steps or result.max_steps)]
