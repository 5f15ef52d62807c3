"""From settings and a folder to a finished run."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from brigade_errors import DivergedError, argument
from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten, resolve
from meta_agent.evaluation.results import Evaluation
from meta_agent.processes import one_thread
from meta_agent.training.callbacks import Callback, Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.logs import Display, MetricsLogger
from meta_agent.training.loop import Schedule, Trainer
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.pool import WorkerError
from meta_agent.training.starting import Sift, starting_state
from meta_agent.viewing.console import say
from wrappers.goals import GoalSet

_CAN_DIVERGE = (
    *("lr", "tau", "gamma", "alpha", "target_entropy", "imitation_weight", "offline_imitation"),
    *("reward_scale", "failure_penalty", "state_noise", "action_noise"),
)
_TAKE_MEMORY = ("batch_size", "buffer_size", "workers")


@dataclass(frozen=True)
class Summary:
    """How a run ended."""

    reason: str
    test: Evaluation | None
    seconds: dict[str, float]
    """Wall-clock time by activity."""
    workers: int


def train_run(
    config: Config,
    goal_set: GoalSet,
    run: Run,
    interrupted: threading.Event,
    started: float,
    *,
    chosen: Iterable[str] = (),
    sift: Sift | None = None,
    make_schedule: Callable[[Training], Schedule] = OnlineSchedule,
    callbacks: Sequence[Callback] = (),
) -> Summary:
    """Trains a new run, or goes on with the one in the folder. Wrong input changes nothing.

    `chosen` names the settings that the user chose in this command.
    """
    with one_thread(), contextlib.ExitStack() as lock:
        if resuming := run.exists():
            lock.enter_context(run.locked())
        state = starting_state(config, goal_set, run, say, sift)
        state.chosen = {*chosen, *(run.chosen_settings() if resuming else ())}
        state.adapt_goals()
        training = Training(state, run, interrupted, started)
        schedule = make_schedule(training)
        if not resuming:  # the lock makes the folder, so it waits until the input has passed
            lock.enter_context(run.locked())
            if run.exists():
                raise CheckpointError(f"another process has just started a run in {run.folder}")
        if isinstance(schedule, OnlineSchedule):
            for goal in config.goals:
                say(f"{goal}: {Curriculum(state).describe_source(goal)}")
        with withdrawing(run):
            run.describe(flatten(config), state.chosen, state.goal_set.to_table())
            return follow_schedule(training, schedule, callbacks, test=True)


def follow_schedule(
    training: Training,
    schedule: Schedule,
    callbacks: Sequence[Callback] = (),
    *,
    test: bool = False,
) -> Summary:
    """Runs the loop, with its logs and its display, in a run that is locked and described."""
    with one_thread(), contextlib.ExitStack() as workers:
        try:
            pool = workers.enter_context(schedule.workers())
        except WorkerError:  # on Windows, Ctrl-C also reaches the workers that are still starting
            if training.interrupted.is_set():
                raise KeyboardInterrupt from None
            raise
        trainer = Trainer(training, schedule, pool, [MetricsLogger(), Display(), *callbacks])
        reason = trainer.train()
        result = trainer.test() if test else None
        return Summary(reason, result, dict(trainer.seconds), len(pool.goals))


@contextlib.contextmanager
def withdrawing(run: Run) -> Iterator[None]:
    """Takes back the settings that made a run fail, so that resuming does not inherit them.

    If training diverges or runs out of memory, the settings that can cause that go back to what the
    run had on entering. If they were the same then, those that the user chose go back to the
    recipe's, or the preset's.
    """
    earlier = (run.settings(), run.chosen_settings()) if run.exists() else None
    try:
        yield
    except (DivergedError, MemoryError) as error:
        suspects = _TAKE_MEMORY if isinstance(error, MemoryError) else _CAN_DIVERGE
        failed, chosen = run.settings(), set(run.chosen_settings())
        before, chosen_before = earlier or (failed, [])
        changes = {name: before[name] for name in suspects if before[name] != failed[name]}
        if not changes:
            usual, chosen_before = flatten(resolve({"preset": failed["preset"]})), []
            changes = {n: usual[n] for n in suspects if n in chosen and usual[n] != failed[n]}
        if changes:
            chosen -= changes.keys() - chosen_before
            run.describe(failed | changes, chosen, run.goal_table())
            now = ", ".join(argument(n, str(v) if v is None else v) for n, v in changes.items())
            say(f"So that resuming need not fail again, the run's settings now have {now}.")
        raise
