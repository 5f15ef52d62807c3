"""Ranking runs' checkpoints by what recordings say of them."""

from collections.abc import Callable, Sequence
from typing import Any

from buffers.checks import DataError
from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.config.values import SettingError
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import require_successes, trimmed
from meta_agent.data.recordings import read_recordings
from meta_agent.studies.offline.assessing import Assessor, assess
from meta_agent.studies.splitting import require_enough
from meta_agent.training.pool import one_thread


def rank(
    runs: Sequence[str],
    sources: Sequence[str],
    goals: Sequence[str],
    gamma: float,
    caution: float,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """What `brigade rank --json` prints. With no `goals`, those that all runs and the data have."""
    checkpoints = [(run, name) for run in dict.fromkeys(runs) for name in _checkpoints(run)]
    repertoires = [PolicyWeights.load(*checkpoint) for checkpoint in checkpoints]
    if len({repertoire.gravity for repertoire in repertoires}) > 1:
        raise SettingError("the runs were trained at different gravities; rank them separately")
    recordings = read_recordings(sources)
    episodes = [part for one in recordings for whole in one.episodes for part in trimmed(whole)]
    if not (wanted := list(goals or dict.fromkeys(episode.goal for episode in episodes))):
        raise DataError(f"no episode in {', '.join(sources)} reaches a goal")
    shared = wanted
    for (run, _), repertoire in zip(checkpoints, repertoires, strict=True):
        lacking = [goal for goal in shared if goal not in repertoire.controllers]
        if lacking == shared or (goals and lacking):
            raise SettingError(
                f"{run} has no controller for the {', '.join(lacking)}; the runs and the "
                "recordings need a goal in common"
            )
        shared = [goal for goal in shared if goal not in lacking]
    own = {goal: [episode for episode in episodes if episode.goal == goal] for goal in shared}
    for goal, group in own.items():
        require_successes(", ".join(sources), recordings, [goal])
        require_enough(group, "ranking")
    say(f"Estimating {len(checkpoints)} checkpoints on the {', '.join(shared)}.")
    with one_thread():
        assessors = {goal: Assessor(group, group, gamma, caution) for goal, group in own.items()}
        found = [assess(assessors, repertoire) for repertoire in repertoires]
    rows: list[dict[str, Any]] = [
        {"run": run, "checkpoint": name} | {key: vars(one) for key, one in estimates.items()}
        for (run, name), estimates in zip(checkpoints, found, strict=True)
    ]
    return {
        "goals": shared,
        "gamma": gamma,
        "caution": caution,
        "recorded_probabilities": {goal: one.recorded for goal, one in assessors.items()},
        "checkpoints": sorted(rows, key=lambda row: -row["fqe"]["value"]),
    }


def _checkpoints(name: str) -> list[str]:
    """Every epoch, and `best` and `latest` where they are neither an epoch nor each other."""
    run = Run.open(name)
    names, steps = [str(epoch) for epoch in run.epochs()], {0} if run.epochs() else set()
    for kind in ("best", "latest"):
        if run.checkpoint(kind).exists():
            facts = run.checkpoint(kind).load().facts
            step = facts["step"] if kind == "best" else facts["totals"]["steps"]
            names += [kind] * (step not in steps)
            steps.add(step)
    if not names:
        raise CheckpointError(f"{run.folder} has no checkpoint yet")
    return names
