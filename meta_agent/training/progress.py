"""A run's counters. Only practice counts as steps and episodes."""

from dataclasses import dataclass

from meta_agent.training.jobs import Demonstrate, Imitate, JobResult, LearnOffline


@dataclass
class GoalProgress:
    """One goal's counters."""

    recorded: int = 0
    """Demonstrations from the user's files."""
    scripted: int = 0
    """Demonstrations and lessons by the teacher."""
    teacher_attempts: int = 0
    imitation_updates: int = 0
    attempts: int = 0
    """Practice attempts, not counting retries from stored starts."""
    steps: int = 0
    updates: int = 0
    refresher: int = 0
    """Imitation updates that it still owes because an added goal brought new hand-overs."""


@dataclass
class Progress:
    """The counters of a whole run, over all the commands that have trained it."""

    goals: dict[str, GoalProgress]
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    retry_steps: int = 0
    """The steps of attempts from stored starts."""
    epochs: int = 0
    """The epochs of offline training."""
    seconds: float = 0.0
    """Wall-clock time. It is only reported: no decision rests on it."""

    def count(self, result: JobResult) -> None:
        """Adds what a job did."""
        job, attempt = result.job, result.attempt
        if isinstance(job, Imitate | LearnOffline):
            goal = self.goals[job.goal]
            goal.imitation_updates += result.updates
            goal.refresher = max(0, goal.refresher - result.updates)
            return
        goal = self.goals[job.start.chain.active]
        goal.scripted += sum(episode.demonstration for episode in result.stored)
        if isinstance(job, Demonstrate):
            goal.teacher_attempts += 1
            return
        self.episodes += result.ended is not None
        if attempt:
            for counts in (goal, self):
                counts.steps += len(attempt.episode)
                counts.updates += result.updates
            if job.start.retry:
                self.retry_steps += len(attempt.episode)
            else:
                goal.attempts += 1
