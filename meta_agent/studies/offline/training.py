"""Offline training: epochs of behaviour-regularised SAC on frozen recordings.

It makes an ordinary run, so that `--resume` can go on from it with practice.
"""

import contextlib
import hashlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

from buffers import Episode
from buffers.checks import DataError
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import SettingError
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import TEST_SEED, draw_orders, kitchen, play
from meta_agent.evaluation.results import Evaluation
from meta_agent.studies.offline.assessing import Assessor, assess
from meta_agent.studies.offline.estimators import Estimate
from meta_agent.studies.splitting import hold_out, require_enough
from meta_agent.training import launch
from meta_agent.training.display import Display
from meta_agent.training.learner import Learner, make_buffers
from meta_agent.training.metrics import MetricsLogger
from meta_agent.training.state import TrainingState
from wrappers.stock import MAX_STEPS

_DEFAULT_EPOCHS, _TURN = 10, 50
_EXIT_SECONDS, _ESTIMATE_SECONDS, _TEST_EPISODE_SECONDS = 2.0, 1.0, 0.2
_TEST_SHARE = 0.2


def train_offline(
    config: Config,
    run: Run,
    display: Display,
    stop: threading.Event,
    *,
    started: float,
    sift: launch.Sift | None = None,
) -> launch.Summary:
    """As `launch.train_run`, with no teacher and no practice."""
    with launch.opened(config, run, display, sift, check=_split) as state:
        budget = 60 * (config.limits.minutes or math.inf)
        deadline = started + budget - _EXIT_SECONDS
        reserve = _TEST_EPISODE_SECONDS * config.test_episodes * len(config.goals)
        trainer = _OfflineTrainer(state, run, display, stop)
        reason = trainer.train(
            deadline - min(reserve, _TEST_SHARE * budget) - _ESTIMATE_SECONDS * len(config.goals)
        )
        return launch.Summary(reason, _test(state.config, run, stop, deadline), trainer.seconds)


def _split(state: TrainingState, run: Run) -> dict[str, tuple[list[Episode], list[Episode]]]:
    """Each goal's episodes to train on, and to evaluate on. Refuses what can't be trained."""
    if state.schedule.totals.steps or any(r.scripted for r in state.schedule.records.values()):
        raise SettingError(
            f"{run.folder} has been trained online; for offline training from its controllers, "
            f"start a new run with --init-from {run.folder}"
        )
    if state.config.limits.steps is not None or state.config.limits.episodes is not None:
        raise SettingError("--offline does not practise; limit it by --epochs or --minutes")
    everything = [episode for chunk in state.journal.episodes(run.latest) for episode in chunk]
    everything.sort(key=lambda episode: not episode.demonstration)  # as a saved journal has them
    parts = {}
    for goal in state.config.goals:
        if not (own := [episode for episode in everything if episode.goal == goal]):
            raise DataError(f"--offline needs recordings of the {goal}; add them to --demos")
        require_enough(own, "offline training")
        # An episode stays on its side for good. Later ones are split too, if there are enough.
        if new := {_checksum(e): e for e in own if _checksum(e) not in state.held_out}:
            sides = [False] * len(new)
            with contextlib.suppress(DataError):
                sides = hold_out(list(new.values()), state.config.seed, "").tolist()
            state.held_out |= zip(new, sides, strict=True)
        training, held = (
            [episode for episode in own if state.held_out[_checksum(episode)] == side]
            for side in (False, True)
        )
        if not held:
            raise DataError(f"too few episodes of the {goal} to split, since most are copies")
        parts[goal] = training, held
    return parts


def _checksum(episode: Episode) -> str:
    content = episode.goal.encode() + episode.observations.tobytes() + episode.actions.tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


class _OfflineTrainer:
    def __init__(
        self, state: TrainingState, run: Run, display: Display, stop: threading.Event
    ) -> None:
        self._state, self._config = state, state.config
        self._run, self._display, self._stop = run, display, stop
        config, parts = state.config, _split(state, run)
        self._learner = Learner(config, state.controllers, make_buffers(config, config.goals))
        self._assessors = {}
        for goal, (training, held) in parts.items():
            for episode in training:
                self._learner.remember(episode)
            self._assessors[goal] = Assessor(training + held, held, config.replay.gamma)
            display.say(f"{goal}: {len(training)} episodes to train on, {len(held)} to evaluate.")
        self.seconds: dict[str, float] = defaultdict(float)

    def train(self, deadline: float) -> str:
        """Returns why it stopped. The clock or a signal cuts the last epoch short; it is saved."""
        config, state = self._config, self._state
        default = _DEFAULT_EPOCHS if config.limits.minutes is None else math.inf
        last_epoch = state.epochs + (config.offline_training.epochs or default)
        best = self._stored_best()
        with contextlib.closing(MetricsLogger(self._run.folder, state.logs)) as logbook:
            while True:
                with self._timed("learning"):
                    losses = self._learn(deadline)
                with self._timed("estimating"):
                    repertoire = state.policy_weights()
                    estimates = assess(self._assessors, repertoire)
                value = estimates["fqe"].value
                with self._timed("saving"):
                    state.epochs += 1
                    _log(logbook, losses, estimates, state)
                    self._save(repertoire, logbook, is_best=value >= best)
                note = " (best so far)" if value >= best else ""
                self._display.say(f"Epoch {state.epochs}: fitted Q value {value:.3f}{note}")
                best = max(best, value)
                if self._stop.is_set():
                    raise KeyboardInterrupt
                if state.epochs >= last_epoch:
                    return "the epochs are done"
                if time.monotonic() > deadline:
                    return "the time is up"

    def _learn(self, deadline: float) -> dict[str, float]:
        """The goals take short turns. Returns the losses of each one's last."""
        schedule, updates = self._state.schedule, self._config.offline_training.epoch_updates
        losses: dict[str, float] = {}
        for done in range(0, updates, _TURN):
            for goal, record in schedule.records.items():
                found = self._learner.offline_update(goal, min(_TURN, updates - done), schedule.rng)
                losses |= {f"{goal}/{name}": value for name, value in found.items()}
                # Practice, if it follows, starts from this actor as it is, with no cloning first.
                count = self._state.controllers[goal].imitation_updates
                record.imitation_updates = max(count, self._config.teaching.pretrain_updates)
            if self._stop.is_set() or time.monotonic() > deadline:
                break
        return losses

    def _save(self, repertoire: PolicyWeights, logbook: MetricsLogger, *, is_best: bool) -> None:
        """`best` has no merit, so the first evaluation of any later practice replaces it."""
        state, run = self._state, self._run
        repertoire.actors_only().save(run.epoch(state.epochs))
        state.logs = logbook.flush()
        state.save(run.latest)
        if is_best:
            repertoire.save(run.best)

    def _stored_best(self) -> float:
        """The estimate of the best epoch so far, made anew, since the data may have grown."""
        if not self._run.best.exists():
            return -math.inf
        best = PolicyWeights.load(self._run.folder)
        if set(best.controllers) != set(self._config.goals):
            return -math.inf
        return assess(self._assessors, best)["fqe"].value

    @contextlib.contextmanager
    def _timed(self, activity: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[activity] += time.monotonic() - began


def _log(
    logbook: MetricsLogger,
    losses: dict[str, float],
    estimates: dict[str, Estimate],
    state: TrainingState,
) -> None:
    logbook.scalars("offline_loss", losses, state.epochs)
    logbook.scalars("estimate", {name: e.value for name, e in estimates.items()}, state.epochs)
    sizes = {name: estimate.effective_samples for name, estimate in estimates.items()}
    logbook.scalars("effective_samples", sizes, state.epochs)


def _test(config: Config, run: Run, stop: threading.Event, deadline: float) -> Evaluation | None:
    """The final test, for as many episodes as there is time."""
    if not (config.test_episodes and run.best.exists()):
        return None
    policy, trials = Policy(PolicyWeights.load(run.folder)), []
    env, goals = kitchen(MAX_STEPS, policy.gravity), policy.goals
    orders = draw_orders(goals, "random", config.test_episodes, TEST_SEED)
    for seed, order in enumerate(orders, TEST_SEED):
        if stop.is_set() or time.monotonic() > deadline:
            break
        trials.append(play(env, policy, order, seed))
    return Evaluation(goals, trials, policy.gravity) if trials else None
