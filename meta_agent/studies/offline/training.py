"""Offline training: epochs of behaviour-regularised SAC on frozen recordings.

It is a schedule for the one training loop, so it makes an ordinary run, which `--resume` can go on
from with practice.
"""

import contextlib
import math
from collections.abc import Sequence

from brigade_errors import SettingError, argument
from buffers.episode import Episode, checksum
from checkpoints.run import Run
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.formats.checks import DataError
from meta_agent.studies.offline.assessing import Assessor, assess
from meta_agent.studies.splitting import hold_out, require_enough
from meta_agent.training.callbacks import Callback, Score, Training
from meta_agent.training.learner import Learner
from meta_agent.training.loop import Play
from meta_agent.training.pool import LocalPool, WorkerPool
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Imitate, Job, JobResult, Worker

_DEFAULT_EPOCHS = 10
_UPDATES_A_TURN = 50
_ESTIMATE_SECONDS, _TEST_EPISODE_SECONDS = 1.0, 0.2
"""About what an estimate and a test episode take, for each goal."""


class OfflineSchedule:
    """A `loop.Schedule`. The goals take short turns, and each epoch ends with an estimate."""

    evaluates = True

    def __init__(self, training: Training) -> None:
        self._state = state = training.state
        config = state.config
        self._learner = Learner(config, state.goal_set, state.controllers)
        self._assessors, gamma = {}, config.replay.gamma
        for goal, (learned, held) in _split(state, training.run).items():
            for episode in learned:
                self._learner.remember(episode)
            self._assessors[goal] = Assessor(state.goal_set, learned + held, held, gamma)
            training.say(f"{goal}: {len(learned)} episodes to train on, {len(held)} to evaluate.")
        default = _DEFAULT_EPOCHS if config.limits.minutes is None else math.inf
        self._last_epoch = state.progress.epochs + (config.offline_training.epochs or default)
        self._begin_epoch()

    def workers(self) -> contextlib.AbstractContextManager[WorkerPool]:
        return contextlib.nullcontext(LocalPool(Worker(self._learner), self._state.config.goals))

    def activity(self) -> str:
        return "learning"

    def next_job(self, goals: Sequence[str], pausing: bool) -> Job | None:
        if pausing:
            return None
        goal = max(goals, key=self._owed.__getitem__)
        return Imitate(goal, min(_UPDATES_A_TURN, self._owed[goal]), self._state.rng, offline=True)

    def absorb(self, result: JobResult) -> None:
        assert isinstance(result.job, Imitate)
        goal, state = result.job.goal, self._state
        self._owed[goal] -= result.updates
        self._losses |= {f"{goal}/{name}": value for name, value in result.losses.items()}
        # Practice, if it follows, starts from this actor as it is, with no cloning first.
        made = state.controllers[goal].imitation_updates
        wanted = state.config.teaching.pretrain_updates
        state.progress.goals[goal].imitation_updates = max(made, wanted)

    def evaluation_due(self) -> bool:
        return not any(self._owed.values())

    def evaluate(self, weights: PolicyWeights, play: Play, best: list[float]) -> Score | None:
        """Ends the epoch, even one that the clock or a signal has cut short."""
        if not self._losses:
            return None
        estimates, progress = assess(self._assessors, weights), self._state.progress
        curves: dict[str, dict[str, float | None]] = {
            "offline_loss": self._losses,
            "estimate": {name: found.value for name, found in estimates.items()},
            "effective_samples": {
                name: found.effective_samples for name, found in estimates.items()
            },
        }
        progress.epochs += 1
        self._begin_epoch()
        value = estimates["fqe"].value
        summary = f"Epoch {progress.epochs}: fitted Q value {value:.3f}"
        return Score([value], [value] >= best, summary, curves, progress.epochs)

    def merit_of(self, best: PolicyWeights, stored: list[float]) -> list[float]:
        """The estimate is made anew, since the data may have grown."""
        return [assess(self._assessors, best)["fqe"].value]

    def reason_to_stop(self) -> str | None:
        return "the epochs are done" if self._state.progress.epochs >= self._last_epoch else None

    def closing_seconds(self) -> float:
        config = self._state.config
        each = _ESTIMATE_SECONDS + _TEST_EPISODE_SECONDS * config.test_episodes
        return len(config.goals) * each

    def _begin_epoch(self) -> None:
        config = self._state.config
        self._owed = dict.fromkeys(config.goals, config.offline_training.epoch_updates)
        self._losses: dict[str, float | None] = {}


class EpochRecorder(Callback):
    """Keeps each epoch's actors, to be ranked and tested later."""

    def on_evaluation(self, training: Training) -> None:
        store = training.run.epoch(training.state.progress.epochs)
        training.state.policy_weights().actors_only().write(store)


def _split(state: TrainingState, run: Run) -> dict[str, tuple[list[Episode], list[Episode]]]:
    """Each goal's episodes to train on, and to evaluate on. Refuses what can't be trained."""
    if state.progress.steps or any(done.scripted for done in state.progress.goals.values()):
        raise SettingError(
            f"{run.folder} has been trained online; for offline training, {run.restart_advice()}"
        )
    if state.config.limits.steps is not None or state.config.limits.episodes is not None:
        raise SettingError(
            f"offline training does not practise; "
            f"limit it by {argument('epochs')} or {argument('minutes')}"
        )
    everything = [episode for chunk in state.experience.episodes(run.latest) for episode in chunk]
    everything.sort(key=lambda episode: not episode.demonstration)  # the order in saved chunks
    parts = {}
    for goal in state.config.goals:
        if not (own := [episode for episode in everything if episode.goal == goal]):
            raise DataError(
                f"offline training needs recordings of the {goal}; add them to {argument('demos')}"
            )
        require_enough(own, "offline training")
        # An episode stays on its side for good. Later ones are split too, if there are enough.
        if new := {checksum(e): e for e in own if checksum(e) not in state.held_out}:
            sides = [False] * len(new)
            with contextlib.suppress(DataError):
                sides = hold_out(list(new.values()), state.config.seed, "").tolist()
            state.held_out |= zip(new, sides, strict=True)
        training = [episode for episode in own if not state.held_out[checksum(episode)]]
        held = [episode for episode in own if state.held_out[checksum(episode)]]
        if not held:
            raise DataError(f"too few episodes of the {goal} to split, since most are copies")
        parts[goal] = training, held
    return parts
