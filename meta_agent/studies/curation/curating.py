"""Scoring episodes by either method, choosing which to keep, and checking that choice."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from brigade_errors import checked
from buffers import Episode
from checkpoints.files import CheckpointError, expanded
from checkpoints.migrations import Arrays
from checkpoints.store import CheckpointStore
from meta_agent.data.formats.checks import DataError
from meta_agent.data.recordings import Recording
from meta_agent.studies.curation.controller import SampleScorer, train_controller
from meta_agent.studies.curation.predictor import basis_for, cross_validated_errors, fit
from meta_agent.studies.splitting import hold_out
from sac.settings import Rate
from wrappers.goals import Goal, GoalSet
from wrappers.goals.features import Features

METHODS = ("loss", "controller")
_FAILURE_FACTOR = 0.5
_LEEWAY = 0.115
"""A score this near the median is never dropped. For `loss`, that is 1.6 times the median loss."""
_RANDOM_SUBSETS = 10


@dataclass
class Curation:
    """A score from 0 to 1 for each episode, higher for better, and whether to keep it."""

    scores: np.ndarray
    kept: np.ndarray
    holdout: dict[str, dict[str, float]] = field(default_factory=dict)
    """By goal, the imitation error after training on `all`, on the `kept`, or on as many `random`
    episodes. It is the median step's, in the median episode set aside; scores don't weight it."""

    def findings(self, recordings: list[Recording]) -> dict[str, Any]:
        """A file's episode that does several goals has a row for each, and the lowest of their
        scores. One that does none scores 0."""
        verdicts = zip(self.scores.round(6).tolist(), self.kept.tolist(), strict=True)
        scores, rows = [], []
        for recording in recordings:
            parts = iter(recording.episodes)
            for number, count in enumerate(recording.cuts or [1] * len(recording.episodes)):
                own: list[dict[str, Any]] = []
                for part in itertools.islice(parts, count):
                    score, kept = next(verdicts)
                    row = {"file": str(recording.path), "episode": number, "goal": part.goal}
                    row |= {"steps": len(part), "success": part.success}
                    own.append(row | {"score": score, "kept": kept})
                scores.append(min((row["score"] for row in own), default=0.0))
                rows += own
        return {"scores": scores, "episodes": rows, "holdout": self.holdout}


class Curator:
    """Scores by cross-validated imitation `loss`, by a `controller` that it trains, or by the
    controllers saved in a folder."""

    def __init__(
        self, goal_set: GoalSet, method: str = "loss", seed: int = 0, keep: float | None = None
    ) -> None:
        self._goal_set, self._method, self._seed = goal_set, method, seed
        self._keep = checked("keep", Rate | None, keep)
        self._controllers: dict[str, SampleScorer] = {}
        self._inputs: dict[str, Sequence[str]] = {}
        self._rows: dict[str, Any] = {}
        """Each goal as its controller learned it. Its features depend on that row's handle."""
        if method not in METHODS:
            self._controllers, self._inputs, self._rows = _load(expanded(method))

    def curate(self, episodes: Sequence[Episode], say: Callable[[str], None]) -> Curation:
        """Each goal's episodes are judged among themselves. A goal with too few is kept whole."""
        goals, refusals = np.array([episode.goal for episode in episodes]), []
        result = Curation(np.full(len(episodes), np.nan), np.ones(len(episodes), bool))
        for goal in dict.fromkeys(goals.tolist()):
            places = np.flatnonzero(goals == goal).tolist()
            try:
                self._curate_goal([episodes[place] for place in places], places, result)
            except DataError as error:
                refusals.append(str(error))
        unscored = np.isnan(result.scores)
        if unscored.all():
            raise DataError(refusals[0] if refusals else "no episode in the data reaches a goal")
        for refusal in refusals:
            say(f"Kept without judging, at the median score: {refusal}.")
        result.scores[unscored] = np.median(result.scores[~unscored])
        return result

    def sift(self, episodes: list[Episode], say: Callable[[str], None]) -> list[Episode]:
        """Leaves out the demonstrations that would hurt. Failures stay, since none is imitated."""
        verdicts = zip(episodes, self.curate(episodes, say).kept, strict=True)
        left = [episode for episode, kept in verdicts if kept or not episode.demonstration]
        shown = [sum(episode.demonstration for episode in group) for group in (left, episodes)]
        say("Curation kept {} of {} demonstrations.".format(*shown))
        return left

    def save(self, folder: Path) -> None:
        arrays: Arrays = {}
        for goal, controller in self._controllers.items():
            arrays |= controller.arrays(goal)
        inputs = {goal: self._inputs[goal] for goal in self._controllers}
        rows = {goal: self._goal_set[goal].to_row() for goal in self._controllers}
        CheckpointStore(folder).save({"curator": inputs, "goal_set": rows}, arrays)

    def _as_learned(self, goal: Goal, features: Features) -> tuple[Goal, Sequence[str]]:
        """The goal as its controller sees it, and the features that it reads."""
        inputs = self._inputs.setdefault(goal.name, features.names(goal))
        fault = f"the controller in {self._method} learned the {goal.name}"
        if not features.has(goal, inputs):
            raise DataError(f"{fault} in another scene")
        row = self._rows.get(goal.name)
        learned = Goal.from_row(goal.name, row, features.scene) if row else goal
        if learned != goal:
            raise DataError(f"{fault} with another target or tolerance")
        return learned, inputs

    def _curate_goal(self, episodes: list[Episode], places: list[int], result: Curation) -> None:
        """Fills in these `places` of the result, which are those of one goal's episodes."""
        features = Features(self._goal_set.scene)
        goal, inputs = self._as_learned(self._goal_set[episodes[0].goal], features)
        shown = [replace(e, observations=features(e.observations, goal, inputs)) for e in episodes]
        success = np.array([episode.success for episode in shown])
        held = hold_out(shown, self._seed, "curation") if self._method in METHODS else None
        if self._method == "loss":
            errors = cross_validated_errors(basis_for(shown), shown)
            losses = np.array([np.square(error).mean() for error in errors]) + 1e-12
            scores = 1 / (1 + losses / np.median(losses[success]))
        elif held is not None:
            scores = self._train(shown, held)
        elif goal.name in self._controllers:
            scores = np.array([self._controllers[goal.name].score(one) for one in shown])
        else:
            known = ", ".join(self._controllers)
            raise DataError(
                f"the controller in {self._method} knows the {known}, not the {goal.name}"
            )
        scores = np.where(success, scores, _FAILURE_FACTOR * scores)
        kept = _choose(scores, success, self._keep)
        result.scores[places], result.kept[places] = scores, kept
        if held is not None and (kept & success & ~held).any():
            result.holdout[goal.name] = _holdout_errors(shown, held, kept, self._seed)

    def _train(self, shown: list[Episode], held: np.ndarray) -> np.ndarray:
        """The controller never sees the `held` episodes, and validates on a fifth of the rest."""
        rest = [shown[place] for place in np.flatnonzero(~held)]
        validation = hold_out(rest, self._seed, "the controller, after setting a fifth aside,")
        scores = np.zeros(len(shown))
        controller, scores[~held] = train_controller(rest, validation, self._seed)
        scores[held] = [controller.score(shown[place]) for place in np.flatnonzero(held)]
        self._controllers[shown[0].goal] = controller
        return scores


def _choose(scores: np.ndarray, success: np.ndarray, share: float | None) -> np.ndarray:
    """The best `share`; or else those that lie no further below the successes' median than their
    90th percentile lies above it. The better half is taken to be sound, and shows the spread."""
    if share is not None:
        return np.argsort(np.argsort(-scores, kind="stable")) < max(1, round(share * len(scores)))
    median, high = np.quantile(scores[success] if success.any() else scores, [0.5, 0.9])
    return np.asarray(scores >= median - max(high - median, _LEEWAY))


def _holdout_errors(
    shown: list[Episode], held: np.ndarray, kept: np.ndarray, seed: int
) -> dict[str, float]:
    success = np.array([one.success for one in shown])
    usable, rng = np.flatnonzero(success & ~held), np.random.default_rng(seed)
    basis = basis_for([shown[place] for place in usable])

    def error(places: np.ndarray) -> float:
        predictor = fit(basis, [shown[place] for place in places])
        errors = (predictor.errors(shown[place]) for place in np.flatnonzero(held & success))
        return float(np.median([np.median(np.square(part).mean(axis=1)) for part in errors]))

    chosen = usable[kept[usable]]
    chance = [error(rng.permutation(usable)[: len(chosen)]) for _ in range(_RANDOM_SUBSETS)]
    return {"all": error(usable), "kept": error(chosen), "random": float(np.mean(chance))}


def _load(folder: Path) -> tuple[dict[str, SampleScorer], dict[str, Any], dict[str, Any]]:
    """Each goal's controller, the names of the features that it reads, and the goal's row."""
    store = CheckpointStore(folder)
    saved = store.load() if store.exists() else None
    if saved and saved.damage:
        warnings.warn(f"{saved.damage}; using the save before it", stacklevel=1)
    if saved is None or "curator" not in saved.facts:
        raise CheckpointError(
            f"{folder} is neither {' nor '.join(METHODS)}, nor a folder that "
            "`brigade demos curate --save` wrote"
        )
    inputs = saved.facts["curator"]
    controllers = {goal: SampleScorer.from_arrays(saved.arrays, goal) for goal in inputs}
    return controllers, inputs, saved.facts["goal_set"]
