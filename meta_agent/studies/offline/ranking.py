"""Ranking runs' checkpoints by what recordings say of them."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

from brigade_errors import SettingError
from checkpoints.files import CheckpointError, DamagedError
from checkpoints.run import Run
from meta_agent.console import Say
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.formats.checks import DataError
from meta_agent.data.preparing import require_successes, trimmed
from meta_agent.data.recordings import read_recordings
from meta_agent.processes import one_thread
from meta_agent.studies.offline.assessing import Assessor, assess
from meta_agent.studies.splitting import require_enough


def rank(
    runs: Sequence[str],
    sources: Sequence[str],
    goals: Sequence[str],
    gamma: float,
    caution: float,
    say: Say,
) -> dict[str, Any]:
    """What `brigade rank --json` prints. With no `goals`, those that all runs and the data have."""
    checkpoints = {
        (run, name): weights
        for run in dict.fromkeys(runs)
        for name, weights in _checkpoints(run, say).items()
    }
    # The estimators see the handles of the first run here, whichever order the user gave.
    by_digest = sorted(checkpoints.values(), key=lambda weights: weights.digest)
    goal_set = functools.reduce(operator.or_, (one.goal_set for one in by_digest))
    goals = goal_set.names(Policy(next(iter(checkpoints.values()))).names(goals)) if goals else ()
    if len({weights.scene.physical for weights in checkpoints.values()}) > 1:
        raise SettingError(
            "the runs were trained at different gravities or layouts; rank them separately"
        )
    trained = dict.fromkeys(goal for one in checkpoints.values() for goal in one.controllers)
    recordings = read_recordings(sources, goal_set, goals or trained)
    wholes = (episode for recording in recordings for episode in recording.episodes)
    episodes = [part for whole in wholes for part in trimmed(goal_set.scene, whole)]
    if not (wanted := list(goals or dict.fromkeys(episode.goal for episode in episodes))):
        raise DataError(f"no episode in {', '.join(sources)} reaches a goal")
    shared = wanted
    for (run, _), weights in checkpoints.items():
        lacking = [goal for goal in shared if goal not in weights.controllers]
        if lacking == shared or (goals and lacking):
            raise SettingError(
                f"{run} has no controller for the {', '.join(lacking)}; the runs and the "
                "recordings need a goal in common"
            )
        shared = [goal for goal in shared if goal not in lacking]
    for goal in shared:
        if len({weights.goal_set[goal] for weights in by_digest}) > 1:
            raise SettingError(f"the runs mean different goals by {goal}; rank them separately")
    own = {goal: [episode for episode in episodes if episode.goal == goal] for goal in shared}
    for goal, group in own.items():
        require_successes(", ".join(sources), recordings, [goal])
        require_enough(group, "ranking")
    say(f"Estimating {len(checkpoints)} checkpoints on the {', '.join(shared)}.")
    with one_thread():
        assessors = {goal: Assessor(goal_set, own[goal], own[goal], gamma, caution) for goal in own}
        rows: list[dict[str, Any]] = [
            {"run": run, "checkpoint": name, "weights": weights.provenance()}
            | {key: dataclasses.asdict(one) for key, one in assess(assessors, weights).items()}
            for (run, name), weights in checkpoints.items()
        ]
    return {
        "goals": shared,
        "gamma": gamma,
        "caution": caution,
        "recorded_probabilities": {goal: one.recorded for goal, one in assessors.items()},
        "checkpoints": sorted(rows, key=lambda row: -row["fqe"]["value"]),
    }


def _checkpoints(name: str, say: Say) -> dict[str, PolicyWeights]:
    """Every epoch that is whole, and `best` and `latest` if their weights are not among those."""
    run, found = Run.open(name), dict[str, PolicyWeights]()
    for checkpoint in (*map(str, run.epochs()), "best", "latest"):
        if not run.checkpoint(checkpoint).exists():
            continue
        try:
            weights = PolicyWeights.load(name, checkpoint)
        except DamagedError as error:
            say(f"{error}; it is left out.")
            continue
        if checkpoint.isdecimal() or weights.digest not in {one.digest for one in found.values()}:
            found[checkpoint] = weights
    if not found:
        raise CheckpointError(f"{run.folder} has no checkpoint that is whole")
    return found
