"""From settings and a folder to a finished run."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.evaluation.results import Evaluation
from meta_agent.training.callbacks import Callback, Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.display import Display
from meta_agent.training.loop import Recipe, Trainer
from meta_agent.training.metrics import MetricsLogger
from meta_agent.training.online import OnlineRecipe
from meta_agent.training.pool import one_thread
from meta_agent.training.starting import Sift, starting_state
from meta_agent.training.withdrawal import withdrawing
from meta_agent.viewing.console import say
from wrappers.goals import GoalSet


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
    preset: Mapping[str, Any] | None = None,
    sift: Sift | None = None,
    make_recipe: Callable[[Training], Recipe] = OnlineRecipe,
    callbacks: Sequence[Callback] = (),
) -> Summary:
    """Trains a new run, or goes on with the one in the folder. Wrong input changes nothing.

    `preset` has the values that the settings were laid over, to go back to if they fail.
    """
    with one_thread(), contextlib.ExitStack() as lock:
        if resuming := run.exists():
            lock.enter_context(run.locked())
        earlier = [run.settings()] if resuming else []
        state = starting_state(config, goal_set, run, say, sift)
        training = Training(state, run, interrupted, started)
        recipe = make_recipe(training)
        if not resuming:  # the lock makes the folder, so it waits until the input has passed
            lock.enter_context(run.locked())
            if run.exists():
                raise CheckpointError(f"another process has just started a run in {run.folder}")
        if isinstance(recipe, OnlineRecipe):
            for goal in config.goals:
                say(f"{goal}: {Curriculum(state).describe_source(goal)}")
        run.describe(flatten(config), state.goal_set.to_table())
        with withdrawing(run, *earlier, preset or {}):
            return follow_recipe(training, recipe, callbacks, test=True)


def follow_recipe(
    training: Training, recipe: Recipe, callbacks: Sequence[Callback] = (), *, test: bool = False
) -> Summary:
    """Runs the loop, with its logs and its display, in a run that is locked and described."""
    with one_thread(), recipe.workers() as pool:
        trainer = Trainer(training, recipe, pool, [MetricsLogger(), Display(), *callbacks])
        reason = trainer.train()
        result = trainer.test() if test else None
        return Summary(reason, result, dict(trainer.seconds), len(pool.goals))
