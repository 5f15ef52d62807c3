"""From an expert, some settings and a folder to a finished student: new or resumed."""

import contextlib
import dataclasses
import threading
from collections.abc import Mapping
from typing import Any

from brigade_errors import SettingError, argument
from checkpoints.files import CheckpointError
from checkpoints.run import Run
from checkpoints.store import Checkpoint
from meta_agent.config.distillation import USUAL_MINUTES, Distillation
from meta_agent.config.values import replaced
from meta_agent.console import say
from meta_agent.control.policy import Policy
from meta_agent.control.student import StudentWeights
from meta_agent.control.weights import PolicyWeights
from meta_agent.distilling.loop import Distiller, Totals
from meta_agent.rollout.randomising import vary_for
from wrappers.rendering.opengl import backend
from wrappers.rendering.screen import checked_cameras, checked_size
from wrappers.simulators.own import require_simulator

_FIXED = "goals", "cameras", "size", "blind", "width"
"""The settings that shape a student, so that resuming can't change them."""


def distil(
    expert: PolicyWeights,
    chosen: Mapping[str, Any],
    run: Run,
    interrupted: threading.Event,
    started: float,
) -> Totals:
    """Trains a new student, or goes on with the one in the folder. Wrong input changes nothing.

    `chosen` has the settings that the user gave in this command.
    """
    with contextlib.ExitStack() as lock:
        if resuming := run.exists():
            lock.enter_context(run.locked())
        stored = run.settings(of_student=True) if resuming else {}
        chosen_before = run.chosen_settings() if resuming else []
        saved = _resumable(expert, run) if run.latest.exists() or run.best.exists() else None
        settings = _resolve(expert, chosen, stored)
        if saved:
            _refuse_changes(settings, saved)
            say(f"Resuming at step {saved.facts['totals']['steps']:,}.")
        require_simulator(expert.scene)
        if not settings.blind:
            backend()
        distiller = Distiller(expert, settings, run, saved)
        if not resuming:  # the lock makes the folder, so it waits until the input has passed
            lock.enter_context(run.locked())
        goal_table = expert.goal_set.store(run.folder)
        run.describe(vars(settings), {*chosen, *chosen_before}, goal_table, of_student=True)
        say(f"Distilling weights {expert.digest} into {run.folder}. Ctrl-C saves and stops.")
        distiller.train(interrupted, started)
        return distiller.totals


def _resolve(
    expert: PolicyWeights, chosen: Mapping[str, Any], stored: Mapping[str, Any]
) -> Distillation:
    """The chosen settings over the stored ones, with proper names. A limit replaces both limits."""
    limits = {"minutes": None, "steps": None} if chosen.keys() & {"minutes", "steps"} else {}
    settings = replaced(Distillation(), {**stored, **limits, **chosen})
    if not settings.cameras:
        raise SettingError(f"{argument('cameras')} needs at least one camera")
    vary_for(expert.scene, settings.layouts)
    return dataclasses.replace(
        settings,
        goals=tuple(dict.fromkeys(Policy(expert).names(settings.goals or expert.controllers))),
        cameras=checked_cameras(expert.scene, settings.cameras),
        size=checked_size(settings.size),
        minutes=settings.minutes or (None if settings.steps else USUAL_MINUTES),
    )


def _resumable(expert: PolicyWeights, run: Run) -> Checkpoint:
    """The run's `latest` checkpoint, provided that this expert fits it."""
    try:
        saved = run.latest.load()
    except CheckpointError as error:
        kept = "its student can still be played, but" if run.best.is_whole() else "so"
        raise CheckpointError(f"{error}; {kept} to train on, start a new run") from None
    if saved.damage:
        say(f"{saved.damage}; resuming from the save before it.")
    student = StudentWeights.from_stored(saved)
    same_goals = all(expert.goal_set.get(n) == student.goal_set[n] for n in student.reader.goals)
    if student.goal_set.scene.physical != expert.scene.physical or not same_goals:
        raise CheckpointError(
            f"the student in {run.folder} learned from a run with another scene or other goals"
        )
    return saved


def _refuse_changes(settings: Distillation, saved: Checkpoint) -> None:
    before = replaced(Distillation(), saved.facts["settings"])
    for name in _FIXED:
        if (value := getattr(before, name)) != getattr(settings, name):
            typed = " ".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
            raise SettingError(
                f"{argument(name)} is {typed} in {saved.run}, and a student can't change that; "
                "leave that setting out, or start a new run"
            )
