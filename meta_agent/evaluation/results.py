"""What a test found: by episode, by goal, by hand-over and in all; and how sure that is."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from meta_agent.config.settings import NO_RANDOMISATION, Randomisation
from meta_agent.control.executive import Turn
from wrappers.kitchen.stock import MAX_STEPS
from wrappers.scene import Scene

START = "reset"
"""Stands for the goal before the first one."""


def interval(successes: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a rate, which stays honest at 0 and at 100%."""
    z = 1.959964
    centre = successes + z**2 / 2
    spread = z * math.sqrt(successes * (total - successes) / total + z**2 / 4)
    return max(0.0, (centre - spread) / (total + z**2)), (centre + spread) / (total + z**2)


def describe_weights(weights: Mapping[str, str | None]) -> str:
    """`Evaluation.weights` in words."""
    source = f" from {weights['save']}" if weights["save"] else ""
    fallback = f", an older save, since {weights['fallback']}" if weights["fallback"] else ""
    return f"{weights['digest']}{source}{fallback}"


def describe_test(
    scene: Scene,
    max_steps: int | None = None,
    disturb: bool = False,
    randomisation: Randomisation = NO_RANDOMISATION,
) -> str:
    """The label that goes with every figure. `max_steps` is given if it is not the usual limit."""
    limit = [] if max_steps is None else [f"{max_steps} steps"]
    name = scene.label(*randomisation.differences(), *limit)
    return f"{name}, disturbed" if disturb else name


@dataclass(frozen=True)
class EpisodeResult:
    """One episode of the stock test."""

    goals: tuple[str, ...]
    """In the order commanded, or chosen by the policy."""
    reached_at: dict[str, int]
    """The step at which each goal was first reached."""
    satisfied: frozenset[str]
    """The goals that were satisfied at the end."""
    steps: int

    @property
    def finished(self) -> bool:
        return len(self.reached_at) == len(self.goals)

    @property
    def held(self) -> bool:
        return len(self.satisfied) == len(self.goals)

    @property
    def in_order(self) -> bool:
        return self.held and sorted(self.goals, key=self.reached_at.__getitem__) == [*self.goals]

    def steps_for(self, goal: str) -> int | None:
        """Steps since the goal reached before it; None unless it was satisfied at the end."""
        if goal not in self.satisfied:
            return None
        at = self.reached_at[goal]
        return at - max((step for step in self.reached_at.values() if step < at), default=0)

    def turns(self) -> list[tuple[str, int | None, bool]]:
        """Each goal with its steps, and whether the robot got as far as trying it."""
        tried = 1 + len(list(itertools.takewhile(self.reached_at.__contains__, self.goals)))
        return [(goal, self.steps_for(goal), n < tried) for n, goal in enumerate(self.goals)]


@dataclass(frozen=True)
class CommandsResult:
    """One episode of the test of commands. It ends at the first that is not done in time."""

    goals: tuple[str, ...]
    """The commands, in the order given or chosen by the policy. They may repeat."""
    done: tuple[int | None, ...]
    """For each command that was given, the steps that it took, or None if it failed."""
    steps: int
    cause: str | None = None
    """Why it failed: `not reached`, `not still`, or `moved` and the parts that are out of place."""

    @property
    def held(self) -> bool:
        return None not in self.done

    finished = in_order = held

    def turns(self) -> list[tuple[str, int | None, bool]]:
        """As `EpisodeResult.turns`. The commands after a failure were never given."""
        tried = 1 + len(self.done) - self.done.count(None)
        return [(self.goals[n], steps, n < tried) for n, steps in enumerate(self.done)]


Played = EpisodeResult | CommandsResult


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`."""

    goals: tuple[str, ...]
    trials: Sequence[Played]
    scene: Scene
    max_steps: int = MAX_STEPS
    disturb: bool = False
    weights: dict[str, str | None] | None = None
    """For one of Brigade's policies: its actors' `digest`, the `save` that they were loaded from,
    and as `fallback` what was wrong with a later save, if anything."""
    usual_steps: int = MAX_STEPS
    """What `max_steps` is for these goals unless it is changed."""
    histories: Sequence[Sequence[Turn]] = field(default=(), kw_only=True)
    """For one of Brigade's policies, its `history` in each episode."""
    randomisation: Randomisation = field(default=NO_RANDOMISATION, kw_only=True)

    @property
    def gravity(self) -> float:
        return self.scene.gravity

    @property
    def episodes(self) -> int:
        return len(self.trials)

    @property
    def finished(self) -> float:
        """The share of episodes in which every goal was reached at some time."""
        return statistics.fmean(trial.finished for trial in self.trials)

    @property
    def held(self) -> float:
        """The share in which they were all satisfied at once: the headline."""
        return statistics.fmean(trial.held for trial in self.trials)

    @property
    def in_order(self) -> float:
        """The share in which they were, besides, first reached in the order commanded."""
        return statistics.fmean(trial.in_order for trial in self.trials)

    @property
    def steps(self) -> float | None:
        """The median length of the held episodes."""
        lengths = [trial.steps for trial in self.trials if trial.held]
        return statistics.median(lengths) if lengths else None

    @property
    def kitchen(self) -> str:
        """Where the figures come from, in words."""
        changed = None if self.max_steps == self.usual_steps else self.max_steps
        return describe_test(self.scene, changed, self.disturb, self.randomisation)

    def whole_chain(self) -> dict[str, Any]:
        """Figures for whole episodes, in the form that `figures` has for each goal."""
        return _tally([trial.steps if trial.held else None for trial in self.trials])

    def figures(self) -> dict[str, Any]:
        """Everything, as `brigade test --json` prints it."""
        by_goal: dict[str, list[int | None]] = {goal: [] for goal in self.goals}
        by_pair: dict[str, dict[str, list[int | None]]] = defaultdict(lambda: defaultdict(list))
        for trial in self.trials:
            before = START, *trial.goals
            for previous, (goal, steps, tried) in zip(before, trial.turns(), strict=False):
                by_goal[goal].append(steps)
                if tried:
                    by_pair[previous][goal].append(steps)
        return {
            "episodes": self.episodes,
            "finished": round(self.finished, 3),
            "held": round(self.held, 3),
            "in_order": round(self.in_order, 3),
            "steps": self.steps,
            "mujoco": mujoco.__version__,
            "interval": self.whole_chain()["interval"],
            "kitchen": self.kitchen,
            "weights": self.weights,
            "goals": {goal: _tally(steps) for goal, steps in by_goal.items() if steps},
            "handovers": {
                previous: {goal: _tally(steps) for goal, steps in row.items()}
                for previous, row in by_pair.items()
            },
            "unasked": self._unasked(),
            "dropped": self._dropped(),
            "first_episode": [turn._asdict() for turn in next(iter(self.histories), ())],
        }

    def _dropped(self) -> dict[str, list[str]]:
        """The reasons for which each goal was given up, or not put back."""
        reasons: dict[str, dict[str, None]] = defaultdict(dict)
        for turn in itertools.chain(*self.histories):
            if turn.event in ("given up", "not put back"):
                reasons[turn.goal][turn.reason] = None
        return {goal: list(found) for goal, found in reasons.items()}

    def _unasked(self) -> dict[str, dict[str, int]]:
        """How often each goal was added, repaired or given up, commonest first."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for turn in itertools.chain(*self.histories):
            if turn.event != "asked":
                counts[turn.event][turn.goal] += 1
        return {event: dict(goals.most_common()) for event, goals in counts.items()}


@dataclass(frozen=True)
class CommandsEvaluation(Evaluation):
    """The result of `evaluate` with `commands` or `arrange`. An arrangement is one command."""

    trials: Sequence[CommandsResult]
    arrange: bool = field(default=False, kw_only=True)
    instructions: str | None = field(default=None, kw_only=True)
    """If the commands were given in words, how: for example "unseen phrasings"."""

    @property
    def length(self) -> float:
        """The mean number of commands done before an episode's first failure."""
        return len(self._commands_done) / self.episodes

    @property
    def in_a_row(self) -> list[float]:
        """The shares of the episodes with at least one command done, at least two, and so on."""
        return [count / self.episodes for count in self._in_a_row]

    @property
    def steps(self) -> float | None:
        """The mean steps of a command that was done."""
        return round(statistics.fmean(done), 1) if (done := self._commands_done) else None

    def figures(self) -> dict[str, Any]:
        """As `Evaluation.figures`, with the failures by goal and by cause, commonest first."""
        failures = Counter(
            (goal, trial.cause)
            for trial in self.trials
            for goal, steps, _ in trial.turns()
            if steps is None
        )
        causes: dict[str, dict[str | None, int]] = defaultdict(dict)
        for (goal, cause), count in failures.most_common():
            causes[goal][cause] = count
        figures = super().figures() | {
            "success": round(self.held, 3),
            "length": round(self.length, 3),
            "failed": dict(Counter(goal for goal, _ in failures.elements()).most_common()),
            "causes": dict(causes),
        }
        if self.arrange:  # goals that held from the start would count as done in no time
            del figures["goals"], figures["handovers"]
        if self.instructions:
            bounds = [interval(count, self.episodes) for count in self._in_a_row]
            figures |= {
                "instructions": self.instructions,
                "in_a_row": np.round(self.in_a_row, 3).tolist(),
                "in_a_row_intervals": np.round(bounds, 3).tolist(),
            }
        return figures

    @property
    def _in_a_row(self) -> list[int]:
        lengths = [len(trial.done) - trial.done.count(None) for trial in self.trials]
        most = max(len(trial.goals) for trial in self.trials)
        return [sum(length > count for length in lengths) for count in range(most)]

    @property
    def _commands_done(self) -> list[int]:
        if self.arrange:
            return [trial.steps for trial in self.trials if trial.held]
        return [steps for trial in self.trials for steps in trial.done if steps is not None]


def _tally(attempts: Sequence[int | None]) -> dict[str, Any]:
    """Figures for attempts that each took some steps, or failed."""
    steps = [count for count in attempts if count is not None]
    return {
        "attempts": len(attempts),
        "successes": len(steps),
        "success": round(len(steps) / len(attempts), 3),
        "interval": [round(bound, 3) for bound in interval(len(steps), len(attempts))],
        "steps": statistics.median(steps) if steps else None,
    }


def margin(values: ArrayLike) -> np.ndarray:
    """Half the width of Student's 95% interval for a mean. `values` has a row for each seed."""
    rows = np.asarray(values)
    error = rows.std(axis=0, ddof=1) / np.sqrt(len(rows))
    return np.asarray(stdtrit(len(rows) - 1, 0.975) * error)


def across_seeds(rates: Sequence[float], episodes: int) -> list[float] | None:
    """A 95% interval for the mean of seeds' success rates; None for a single seed.

    It is Student's, widened to hold Wilson's for all the `episodes`: seeds that happen to agree
    are no proof of certainty.
    """
    if len(rates) < 2:
        return None
    mean, spread = statistics.fmean(rates), float(margin(rates))
    low, high = interval(round(mean * episodes), episodes)
    bounds = np.clip([min(low, mean - spread), max(high, mean + spread)], 0.0, 1.0)
    return list(bounds.round(3).tolist())
