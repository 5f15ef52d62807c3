"""The state that training starts from: new, resumed, or taken from other runs and recordings."""

import dataclasses
from collections.abc import Callable, Iterable

from brigade_errors import SettingError, argument
from buffers import Episode
from checkpoints.files import CheckpointError, DamagedError
from checkpoints.run import Run
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import episodes_for_training
from meta_agent.training.checkpointing import restore_state
from meta_agent.training.controllers import resolve_backend
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.state import TrainingState
from meta_agent.viewing.console import Say
from wrappers.goals import GoalSet

Sift = Callable[[list[Episode], Say], list[Episode]]
"""Chooses among recorded episodes, and says what it did."""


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
        init_from(state, config.goals, say)
        return state

    saved = _resumable(config, run, say)
    trained = list(saved.facts["goals"])
    added = [goal for goal in config.goals if goal not in trained]
    state = restore_state(dataclasses.replace(config, goals=(*trained, *added)), goal_set, saved)
    if sift:
        say("Only recordings that are new to the run are curated; it keeps those it has.")
    add_recordings(state, config.teaching.demos, run.latest, say, sift)
    if added:
        init_from(state, added, say)
        if any(map(state.is_taught, added)):
            Curriculum(state).order_refreshers(trained)
    say(f"Resuming at step {state.progress.steps:,}.")
    return state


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
    state.experience.unsaved += episodes
    return episodes


def init_from(state: TrainingState, goals: Iterable[str], say: Say) -> None:
    """Starts each of these goals from the first run in the `init_from` setting that has it."""
    wanted = list(goals)
    for name in state.config.init_from:
        source = PolicyWeights.load(name)
        if not set(source.controllers) & set(state.config.goals):
            raise SettingError(
                f"{argument('init_from', name)} has none of the goals; "
                f"it was trained for {', '.join(source.controllers)}"
            )
        if found := [goal for goal in wanted if goal in source.controllers]:
            state.inherit(source, found, name)
            say(f"Starting {', '.join(found)} from {name}.")
        wanted = [goal for goal in wanted if goal not in found]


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
    if dropped := [goal for goal in weights.controllers if goal not in config.goals]:
        raise SettingError(
            f"{argument('goals')} leaves out {', '.join(dropped)}, which {run.folder} has; a run "
            f"can gain goals but not lose them. For fewer, {run.restart_advice()}"
        )
    return saved
