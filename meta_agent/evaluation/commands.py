"""The test of commands: goals in turn, from a random arrangement and a moved arm.

A command is done once its goal is, while every other part stands within twice its tolerance of
where it started or was last sent. A part that had to be moved, and can't be put back, is expected
where it was moved to.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from annotated_types import Interval

from meta_agent.evaluation.playing import AT_ONCE, Acting, Candidate, Observer, Playable, Request
from meta_agent.evaluation.results import CommandsResult
from meta_agent.rollout.loop import play
from meta_agent.rollout.randomising import Delayed, draw_physics
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.goal import SLACK
from wrappers.goals.starts import (
    Arrangement,
    Outcome,
    draw_apart,
    draw_commands,
    draw_start,
    is_touched,
    pick,
)
from wrappers.scene import State
from wrappers.simulators import Simulator, true_observation

COMMAND_STEPS = 200
STEPS_A_PART = 80
"""With all the goals asked for at once, the episode has so many steps for each."""
USUAL_COMMANDS = 5
"""In an episode of random commands, unless more or fewer are asked for."""
CommandCount = Annotated[int, Interval(ge=1, le=10_000)]
_TRIES = 200


class CommandTest(Request):
    def usual_steps(self, goals: Sequence[Goal]) -> int:
        """The step limit. It is for each command, or for all if they are asked for at once."""
        parts = self.count or len({goal.part for goal in goals})
        return STEPS_A_PART * parts if self.kind in AT_ONCE else COMMAND_STEPS

    def draw(
        self, goals: Sequence[Goal], rng: np.random.Generator
    ) -> tuple[Arrangement, list[Goal]]:
        """An episode's start, and its commands.

        For `arrange` they are one goal for each part, which may hold already. Otherwise none holds
        as its turn begins: they are drawn for `commands` and `random`, or else are the first goals.
        A part that no `spare` goal could move does not start in their way.
        """
        goal_set, count, conditions = self.goal_set, self.count, self.conditions
        outcome = functools.partial(conditions.outcome, spare=self.spare)
        if self.kind == "arrange":
            return draw_arrangement(goal_set, goals, rng, outcome)
        if self.kind == "commands":
            start = draw_start(goal_set, goals, [], rng)
            if commands := draw_commands(goals, start, count or USUAL_COMMANDS, rng, outcome):
                return start, commands
        if self.kind in ("commands", "random"):  # this start is sure to leave something to do
            first = pick(goals, rng)
            start = draw_start(goal_set, goals, [first], rng)
            if not outcome([first], start):
                start = conditions.draw_start(goals, first, rng)
            more = (count or min(len(goals) + 1, USUAL_COMMANDS)) - 1
            later = draw_commands(goals, outcome([first], start) or start, more, rng, outcome)
            return start, [first, *later]
        commands = list(goals[:count])
        if needless := Counter(commands) - Counter(doable_in_turn(commands)):
            raise GoalError(
                f"{next(iter(needless)).name} could hold already after the goal before it on its "
                "part, and would count without being done; put another goal on that part "
                "between them"
            )

        def draw() -> Arrangement:
            now = start = draw_start(goal_set, goals, commands, rng)
            for goal in commands:
                if not (now := outcome([goal], now) or {}):
                    return conditions.cleared(commands, start, rng)
            return start

        return draw_apart(goal_set.scene, draw), commands

    @functools.cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.goal_set)

    def first_state(self, reset: State, start: Arrangement, rng: np.random.Generator) -> State:
        """What becomes of a simulator's `reset` state."""
        return self.moved(reset, start, rng)

    def is_done(self, goals: Sequence[Goal], expected: Arrangement, truth: np.ndarray) -> bool:
        """Whether these goals are all done, while every part stands about where it is expected.

        A body that has a spot to rest on must have been let go of, unless its goal never lets go.
        """
        scene, set_down = self.goal_set.scene, (g.part for g in goals if g.spot and g.clear)
        held = (is_touched(scene, scene.state(truth), part) for part in set_down)
        in_place = (goal.reached(truth, SLACK) for goal in expected.values())
        return all(goal.is_done(truth) for goal in goals) and all(in_place) and not any(held)

    def play(
        self,
        simulator: Simulator,
        policy: Playable,
        goals: Sequence[Goal],
        seed: int,
        limit: int,
        observer: Observer | None = None,
    ) -> CommandsResult:
        """Plays an episode with a policy that is given all of its commands at the reset."""
        episode = CommandEpisode(self, simulator, goals, seed, limit)
        order = "best" if self.kind in AT_ONCE else "given"
        policy.reset([goal.name for goal in episode.commands], order=order)
        return episode.play(policy, observer)


class CommandEpisode:
    """One episode of a test, and its `Referee`. Making one brings the simulator to its start.

    It has a stage for each command, or one for them all if they are asked for at once. It fails at
    the first stage that takes more than `limit` steps. Each step that the goals' conditions add to
    a stage gets as long as one of the stage's own goals.
    """

    def __init__(
        self,
        test: CommandTest,
        simulator: Simulator,
        goals: Sequence[Goal],
        seed: int,
        limit: int,
        rng: np.random.Generator | None = None,
    ) -> None:
        """It is drawn from its `seed`, or from `rng` if that is given."""
        self._test, self._simulator, self._limit, self.seed = test, simulator, limit, seed
        self.scene = simulator.scene
        self._rng, at_once = rng or np.random.default_rng(seed), test.kind in AT_ONCE
        self._expected, self.commands = test.draw(goals, self._rng)
        self._stages = [self.commands] if at_once else [[goal] for goal in self.commands]
        apart = (g for g in self.commands if g.is_apart_from(self._expected[g.part.name]))
        self._to_do = [goal.name for goal in (apart if at_once else self.commands)]
        draw_physics(simulator, test.randomisation, self._rng)
        simulator.reset(seed)
        state = test.first_state(simulator.get_state(), self._expected, self._rng)
        simulator.set_state(state)
        self.first = state.observation
        """The first observation."""
        self.done, self.is_over = 0, False
        """How many stages are done, and whether the episode has ended."""
        self._turns: list[tuple[str, int | None]] = []
        self._since: dict[Goal, int] = {}
        """The step of the current stage from which each of its goals has held."""
        self._begin_stage()

    @property
    def number(self) -> int:
        """The current stage's, from 0. Once all are done, it stays at the last."""
        return min(self.done, len(self._stages) - 1)

    def __call__(self, _: np.ndarray, truncated: bool) -> bool:
        goals, truth = self._stages[self.number], true_observation(self._simulator)
        self._steps += 1
        self._since = {g: self._since.get(g, self._steps) for g in goals if g.reached(truth)}
        if self._test.is_done(goals, self._expected, truth):
            self._turns += _turns(goals, self._since, self._steps)
            self.done += 1
            self.is_over = self.done == len(self._stages)
            if not self.is_over:
                self._begin_stage()
        else:
            self.is_over = truncated or self._steps == self._stage_limit
        return self.is_over

    def moved(self, observation: np.ndarray) -> list[str]:
        """The parts that are out of place, other than those that the current stage is to move."""
        others = {p: g for p, g in self._expected.items() if g not in self._stages[self.number]}
        return [part for part, goal in others.items() if not goal.reached(observation, SLACK)]

    def play(self, policy: Acting, observer: Observer | None = None) -> CommandsResult:
        test, simulator = self._test, self._simulator
        shove = self._rng if test.disturb else None
        player = Candidate(policy, simulator.scene, self._to_do, observer, shove)
        rollout = play(Delayed(simulator, test.randomisation.delay), self.first, player, self)
        turns, cause = self._turns, None
        if self.done < len(self._stages):
            failed = self._stages[self.done]
            turns = turns + _turns(failed, self._since, None)
            truth = true_observation(simulator)
            cause = _cause(failed, self.moved(truth), truth)
        player.show(rollout.observations[-1])
        names, counts = zip(*turns, strict=True)
        not_given = [goal.name for goal in self.commands[len(names) :]]
        return CommandsResult((*names, *not_given), counts, player.steps, cause)

    def _begin_stage(self) -> None:
        goals = self._stages[self.number]
        steps = self._test.conditions.steps(goals, self._expected, self._test.spare) or goals
        self._expected = self._expected | {goal.part.name: goal for goal in (*steps, *goals)}
        added = sum(step not in goals for step in steps)
        self._steps, self._stage_limit = 0, self._limit + self._limit * added // len(goals)
        self._since = {}


def draw_arrangement(
    goal_set: GoalSet,
    goals: Sequence[Goal],
    rng: np.random.Generator,
    outcome: Outcome,
    undone: int = 0,
) -> tuple[Arrangement, list[Goal]]:
    """A start, and one of these goals for each of their parts, which all have an `outcome` from
    there. So many of them, drawn at random, are sure to be `undone` at the start."""
    parts = dict.fromkeys(goal.part for goal in goals)
    for _ in range(_TRIES):
        wanted = [pick([goal for goal in goals if goal.part == part], rng) for part in parts]
        start = draw_start(goal_set, goals, [pick(wanted, rng) for _ in range(undone)], rng)
        if outcome(wanted, start):
            return start, wanted
    raise GoalError("no plan makes a goal on each of these parts hold at once")


def doable_in_turn(goals: Iterable[Goal]) -> list[Goal]:
    """These goals, without any that could hold already after the one before it on its part."""
    kept, last = [], Arrangement()
    for goal in goals:
        if goal.part.name not in last or goal.is_apart_from(last[goal.part.name]):
            kept.append(goal)
            last[goal.part.name] = goal
    return kept


def _cause(stage: Sequence[Goal], moved: Sequence[str], truth: np.ndarray) -> str:
    """Why a stage is not done. A moved part comes first, since a policy turns back to repair it."""
    if moved:
        return f"moved {', '.join(moved)}"
    if not all(goal.reached(truth) for goal in stage):
        return "not reached"
    return "not let go of" if all(goal.is_done(truth) for goal in stage) else "not still"


def _turns(
    stage: Sequence[Goal], since: dict[Goal, int], ended: int | None
) -> list[tuple[str, int | None]]:
    """A stage's goals in the order done, each with its steps, or with None if it failed.

    `since` has the step from which each goal has held, and `ended` the step at which the stage was
    done. If a stage failed although all its goals hold, the last of them counts as the failure.
    """
    held = sorted(since, key=since.__getitem__)
    ends = [since[goal] for goal in held]
    if len(held) == len(stage):
        ends[-1:] = [] if ended is None else [ended]
    names = [goal.name for goal in (*held, *(goal for goal in stage if goal not in since))]
    return list(itertools.zip_longest(names, np.diff([0, *ends]).tolist()))
