"""From settings and a folder to a finished run: the checks, the starting state and the pool."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import gymnasium as gym

from buffers import Episode, ReplayBuffer
from checkpoints.files import CheckpointError, DamagedError
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import NETWORK_SHAPE, SettingError, flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import episodes_for_training
from meta_agent.evaluation.results import Evaluation
from meta_agent.training.controllers import adopt, resolve_backend
from meta_agent.training.display import Display
from meta_agent.training.learner import Learner, make_buffers
from meta_agent.training.loop import Trainer
from meta_agent.training.pool import LocalPool, ProcessPool, WorkerPool, one_thread, worker_count
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Worker

Sift = Callable[[list[Episode], Callable[[str], None]], list[Episode]]
"""Chooses among recorded episodes, and says what it did."""


@dataclass(frozen=True)
class Summary:
    """How a run ended."""

    reason: str
    test: Evaluation | None
    seconds: dict[str, float]
    """Wall-clock time by activity."""


def train_run(
    config: Config,
    run: Run,
    display: Display,
    stop: threading.Event,
    *,
    started: float,
    sift: Sift | None = None,
) -> Summary:
    """Trains a new run, or goes on with the one in the folder. Wrong input changes nothing."""
    with opened(config, run, display, sift) as state:
        for goal in config.goals:
            display.say(f"{goal}: {describe_source(state, goal)}")
        with start_workers(state, run) as pool:
            trainer = Trainer(state, run, pool, display, stop, started)
            reason = trainer.train()
            return Summary(reason, trainer.test(), dict(trainer.seconds))


@contextlib.contextmanager
def opened(
    config: Config,
    run: Run,
    display: Display,
    sift: Sift | None = None,
    check: Callable[[TrainingState, Run], object] | None = None,
) -> Iterator[TrainingState]:
    """Locks the run and gives its state, new or restored. `check` may refuse it, unchanged."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(one_thread())
        resuming = run.exists()
        if resuming:
            stack.enter_context(run.locked())
        state = _starting_state(config, run, display, sift)
        if check:
            check(state, run)
        if not resuming:
            stack.enter_context(run.locked())
            if run.exists():
                raise CheckpointError(f"another process has just started a run in {run.folder}")
        run.describe(flatten(config))
        yield state


@contextlib.contextmanager
def start_workers(
    state: TrainingState,
    run: Run,
    env: gym.Env | None = None,
    buffers: dict[str, ReplayBuffer] | None = None,
) -> Iterator[WorkerPool]:
    """Workers whose buffers hold the journal's episodes. An `env` keeps it all in this process.

    A single worker uses `buffers`, if they are given, as they are.
    """
    config = state.config
    pool: WorkerPool
    if env is None and worker_count(config) > 1:
        pool, buffers = ProcessPool(config, state.controllers, worker_count(config)), None
    else:
        learner = Learner(config, state.controllers, buffers or make_buffers(config, config.goals))
        pool = LocalPool(Worker(learner, env), config.goals)
    with contextlib.closing(pool):
        for episodes in () if buffers else state.journal.episodes(run.latest):
            for worker, goals in enumerate(pool.goals):
                pool.send(worker, "remember", [item for item in episodes if item.goal in goals])
            for _ in pool.goals:
                pool.receive()
        yield pool


def add_recordings(
    state: TrainingState, paths: Iterable[str], display: Display, sift: Sift | None = None
) -> list[Episode]:
    """Takes in the episodes of the user's files that are new to the run, and returns them."""
    config, taken = state.config, state.journal.files
    episodes = episodes_for_training(
        paths, config.goals, config.kitchen.gravity, display.say, taken
    )
    if sift and episodes:
        episodes = sift(episodes, display.say)
    for episode in episodes:
        state.schedule.records[episode.goal].recorded += episode.demonstration
    state.journal.unsaved += episodes
    return episodes


def inherit(state: TrainingState, source: PolicyWeights, goals: list[str], name: str) -> None:
    """Starts these goals from another run's controllers, which need no imitation again."""
    adopt(source, goals, state.controllers, name)
    for goal in goals:
        record, controller = state.schedule.records[goal], state.controllers[goal]
        record.updates, record.imitation_updates = controller.updates, controller.imitation_updates
        if goal in source.costs:
            state.schedule.costs.sums[goal] = source.costs[goal]


def describe_source(state: TrainingState, goal: str) -> str:
    """Where a goal's demonstrations come from."""
    if recorded := state.schedule.records[goal].recorded:
        return f"{recorded} recorded demonstrations; the teacher is off"
    if state.schedule.is_taught(goal):
        return "demonstrations by the scripted teacher"
    return "the teacher is off, and there are no recordings; it learns from practice alone"


def _starting_state(config: Config, run: Run, display: Display, sift: Sift | None) -> TrainingState:
    before = run.settings() if run.exists() else {}
    config = resolve_backend(config, display.say)
    if not run.latest.exists():
        if run.best.exists():
            raise CheckpointError(
                f"{run.folder} has controllers but no `latest` checkpoint to resume from; "
                f"start a new run from them with --init-from {run.folder}"
            )
        state = TrainingState.fresh(config)
        add_recordings(state, config.teaching.demos, display, sift)
        init_from(state, config.goals, display)
        return state

    now = flatten(config)
    for name in NETWORK_SHAPE:
        if now[name] != (tuple(before[name]) if name == "hidden" else before[name]):
            raise SettingError(
                f"--{name.replace('_', '-')} is {before[name]} in {run.folder}, and a run can't "
                "change its networks; leave the flag out, or start a new run"
            )
    try:
        saved = run.latest.load()
    except DamagedError as error:
        way_out = f"; start anew from its best controllers with --init-from {run.folder}"
        raise DamagedError(f"{error}{way_out if run.best.exists() else ''}") from None
    if saved.damage:
        display.say(f"{saved.damage}; resuming from the save before it.")
    if saved.facts["journal"] and config.kitchen.gravity != before["gravity"]:
        raise SettingError(
            f"the experience in {run.folder} is from gravity {before['gravity']:g}; for another, "
            f"start a new run from its controllers with --init-from {run.folder}"
        )
    trained = list(saved.facts["goals"])
    if dropped := [goal for goal in trained if goal not in config.goals]:
        raise SettingError(
            f"--goals leaves out {', '.join(dropped)}, which {run.folder} has; a run can gain "
            f"goals but not lose them. For fewer, start a new one with --init-from {run.folder}"
        )
    added = [goal for goal in config.goals if goal not in trained]
    state = TrainingState.restore(dataclasses.replace(config, goals=(*trained, *added)), saved)
    if sift:
        display.say("Only recordings that are new to the run are curated; it keeps those it has.")
    add_recordings(state, config.teaching.demos, display, sift)
    if added:
        init_from(state, added, display)
        if any(map(state.schedule.is_taught, added)):
            state.schedule.order_refreshers(trained)
    display.say(f"Resuming at step {state.schedule.totals.steps:,}.")
    return state


def init_from(state: TrainingState, goals: Iterable[str], display: Display) -> None:
    """Starts each of these goals from the first run in `init_from` that has it."""
    wanted = list(goals)
    for name in state.config.init_from:
        source = PolicyWeights.load(name)
        found = [goal for goal in wanted if goal in source.controllers]
        if not set(source.controllers) & set(state.config.goals):
            raise SettingError(
                f"--init-from {name} has none of the goals; "
                f"it was trained for {', '.join(source.controllers)}"
            )
        inherit(state, source, found, name)
        if found:
            display.say(f"Starting {', '.join(found)} from {name}.")
        wanted = [goal for goal in wanted if goal not in found]
