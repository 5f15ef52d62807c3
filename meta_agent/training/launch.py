"""From settings and a folder to a finished run: new, resumed, or begun from other runs."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from brigade_errors import DivergedError, SettingError, argument
from buffers import Episode
from checkpoints.files import CheckpointError, DamagedError
from checkpoints.run import Run
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten, resolve
from meta_agent.console import Say, say
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import episodes_for_training
from meta_agent.processes import one_thread
from meta_agent.training.callbacks import Callback, Display, MetricsLogger, Training
from meta_agent.training.checkpointing import restore_state
from meta_agent.training.controllers import is_trained, resolve_backend
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.growing import order_refreshers, rest_unaffected
from meta_agent.training.loop import Schedule, Trainer
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.preparing import add_enablers
from meta_agent.training.state import TrainingState
from wrappers.goals import GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.simulators.own import require_simulator

Sift = Callable[[list[Episode], Say], list[Episode]]
"""Chooses among recorded episodes, and says what it did."""

_CAN_DIVERGE = (
    *("lr", "lr_floor", "tau", "gamma", "alpha", "target_entropy", "imitation_weight"),
    *("offline_imitation", "reward_scale", "failure_penalty", "state_noise", "action_noise"),
)
_TAKE_MEMORY = ("batch_size", "buffer_size", "workers")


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
) -> Trainer:
    """Trains a new run, or goes on with the one in the folder. Wrong input changes nothing.

    `chosen` names the settings that the user chose in this command.
    """
    with one_thread(), contextlib.ExitStack() as lock:
        if resuming := run.exists():
            lock.enter_context(run.locked())
        state = starting_state(config, goal_set, run, say, sift)
        state.chosen = {*chosen, *(run.chosen_settings() if resuming else ())}
        state.adapt_goals()
        require_simulator(state.goal_set.scene)
        training = Training(state, run, interrupted, started)
        if make_schedule is OnlineSchedule:
            take_on(state, add_enablers(training), say)
        if not resuming:
            refuse_unused_runs(state)
        schedule, config = make_schedule(training), state.config
        if not resuming:  # the lock makes the folder, so it waits until the input has passed
            lock.enter_context(run.locked())
            if run.exists():
                raise CheckpointError(f"another process has just started a run in {run.folder}")
        if isinstance(schedule, OnlineSchedule):
            for goal in state.learning:
                say(f"{goal}: {Curriculum(state).describe_source(goal)}")
        with withdrawing(run):
            run.describe(flatten(config), state.chosen, state.goal_set.store(run.folder))
            return follow_schedule(training, schedule, callbacks, test=True)


def follow_schedule(
    training: Training,
    schedule: Schedule,
    callbacks: Sequence[Callback] = (),
    *,
    test: bool = False,
) -> Trainer:
    """Runs the loop, with its logs and its display, in a run that is locked and described."""
    with one_thread(), schedule.workers() as pool:
        trainer = Trainer(training, schedule, pool, [MetricsLogger(), Display(), *callbacks])
        trainer.train(test)
        return trainer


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


def starting_state(
    config: Config, goal_set: GoalSet, run: Run, say: Say, sift: Sift | None = None
) -> TrainingState:
    """The state in the run's `latest` checkpoint, or else a new one. It writes nothing."""
    config = resolve_backend(config, say)
    if not run.latest.exists():
        if run.best.exists():
            raise CheckpointError(
                f"{run.folder} has controllers but no `latest` checkpoint to resume from; "
                f"{run.restart_advice()}"
            )
        state = TrainingState.fresh(config, goal_set)
        add_recordings(state, config.teaching.demos, run.latest, say, sift)
        begin_from(state, config.goals, say)
        new = [goal for goal, controller in state.controllers.items() if not is_trained(controller)]
        rest_unaffected(state, new, say)
        return state

    saved = _resumable(config, run, say)
    trained = list(saved.facts["goals"])
    added = [goal for goal in config.goals if goal not in trained]
    state = restore_state(dataclasses.replace(config, goals=(*trained, *added)), goal_set, saved)
    if sift:
        say("Only recordings that are new to the run are curated; it keeps those it has.")
    add_recordings(state, config.teaching.demos, run.latest, say, sift)
    take_on(state, added, say, may_rest=True)
    say(f"Resuming at step {state.progress.steps:,}.")
    return state


def take_on(state: TrainingState, added: list[str], say: Say, *, may_rest: bool = False) -> None:
    """Starts these added goals from any earlier run. The others get ready for new hand-overs, or
    with `may_rest` are left alone if they have none to learn."""
    if added:
        init_from(state, added, say)
    if may_rest:
        rest_unaffected(state, added, say)
    order_refreshers(state, added)


def add_recordings(
    state: TrainingState,
    sources: Iterable[str],
    store: CheckpointStore,
    say: Say,
    sift: Sift | None = None,
) -> list[Episode]:
    """Takes in the episodes of the user's files that are new to the run, and returns them.

    `store` holds the chunks of the state's experience.
    """
    config, seen = state.config, state.recordings
    seen.recall(episode for chunk in state.experience.episodes(store) for episode in chunk)
    episodes = episodes_for_training(sources, state.goal_set, config.goals, say, seen)
    if sift and episodes:
        episodes = sift(episodes, say)
    if config.chains.let_go and episodes:
        say("Recordings end once a part is in place, so only practice can teach letting go there.")
    for episode in episodes:
        state.progress.goals[episode.goal].recorded += episode.demonstration
    width = state.practice_goals.scene.observation_size  # recordings are of the usual layout
    episodes = [episode.padded(width) for episode in episodes]
    state.experience.unsaved += episodes
    return episodes


def begin_from(state: TrainingState, goals: Sequence[str], say: Say) -> None:
    """As `init_from`, for a new run. It keeps any `say` or `grasp` that the user's files bring."""
    declared = [state.goal_set[goal] for goal in goals]
    init_from(state, goals, say)
    state.goal_set = state.goal_set.including(declared)


def init_from(state: TrainingState, goals: Iterable[str], say: Say) -> None:
    """Starts each of these goals from the first run in the `init_from` setting that has it."""
    wanted = list(goals)
    for name in state.config.init_from:
        source = PolicyWeights.load(name)
        if not Conditions(source.goal_set):  # it can't turn out to have an enabler either
            _refuse_if_unused(name, source, state)
        if found := [goal for goal in wanted if goal in source.controllers]:
            state.inherit(source, found, name)
            say(f"Starting {', '.join(found)} from {name}.")
        wanted = [goal for goal in wanted if goal not in found]


def refuse_unused_runs(state: TrainingState) -> None:
    """Refuses a run in the `init_from` setting that has none of the goals, nor any enabler."""
    for name in state.config.init_from:
        _refuse_if_unused(name, PolicyWeights.load(name), state)


def _refuse_if_unused(name: str, source: PolicyWeights, state: TrainingState) -> None:
    if source.controllers.keys().isdisjoint(state.config.goals):
        raise SettingError(
            f"{argument('init_from', name)} has none of the goals; "
            f"it was trained for {', '.join(source.controllers)}"
        )


def _resumable(config: Config, run: Run, say: Say) -> Checkpoint:
    """The run's `latest` checkpoint, provided that these settings can go on from it."""
    try:
        saved = run.latest.load()
    except DamagedError as error:
        raise DamagedError(f"{error}; {run.restart_advice()}") from None
    if saved.damage:
        say(f"{saved.damage}; resuming from the save before it.")
    weights, wanted = PolicyWeights.from_stored(saved), flatten(config)
    for name, value in weights.shape.items():
        if wanted[name] != value:
            raise SettingError(
                f"{argument(name)} is {value} in {run.folder}, and a run can't change its "
                "networks; leave that setting out, or start a new run"
            )
    if config.chains.let_go not in (None, (saved.facts["settings"] or wanted)["let_go"]):
        for goal in map(weights.goal_set.find, weights.controllers):
            if config.chains.let_go != bool(goal.clear):
                raise SettingError(
                    f"{argument('let_go')} can't change how the {goal.name} controller in "
                    f"{run.folder} ends; leave that setting out, or {run.restart_advice()}"
                )
    if saved.facts["experience"] and config.world.gravity != weights.scene.gravity:
        raise SettingError(
            f"the experience in {run.folder} is from gravity {weights.scene.gravity:g}; "
            f"for another, {run.restart_advice()}"
        )
    varies = config.randomisation.vary is not None
    varied = (saved.facts["settings"] or {}).get("vary") is not None
    if saved.facts["experience"] and weights.scene.environment and varies != varied:
        raise SettingError(
            f"the experience in {run.folder} is from a kitchen {'with' if varied else 'without'} "
            f"{argument('vary')}; to change that, {run.restart_advice()}"
        )
    kept = Conditions(weights.goal_set).with_enablers(set(config.goals) & set(weights.controllers))
    if dropped := [goal for goal in weights.controllers if goal not in kept]:
        raise SettingError(
            f"{argument('goals')} leaves out {', '.join(dropped)}, which {run.folder} has; a run "
            f"can gain goals but not lose them. For fewer, {run.restart_advice()}"
        )
    return saved
