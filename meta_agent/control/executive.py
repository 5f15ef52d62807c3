"""A policy's executive. It follows one episode, and says whose turn it is: a command's, that of a
step which the command needs first, or a repair's."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from meta_agent.control.agenda import Agenda
from meta_agent.control.handover import HandOver
from meta_agent.control.recovery import HOPELESS, Recovery
from wrappers.goals import Goal, GoalSet
from wrappers.goals.conditions import Conditions, Holding
from wrappers.scene import Kinematics

Event = Literal["asked", "added", "repaired", "given up", "not put back", "cancelled"]
Plan = Callable[[list[str], Holding, str | None], Sequence[str]]
"""As `Planner.plan`, with proper names in its answer."""


class Turn(NamedTuple):
    """An entry in `Policy.history`."""

    step: int
    goal: str
    event: Event
    """Why the goal's controller was started, or that the goal was dropped."""
    reason: str = ""
    """The same in words, unless it was simply asked for."""


class Executive:
    """`goals` are those that have controllers. It may add any of the `spare` ones as steps."""

    def __init__(
        self,
        goal_set: GoalSet,
        conditions: Conditions,
        goals: Sequence[str],
        spare: Collection[str],
        plan: Plan,
        hand_over: HandOver,
        recovers: bool,
    ) -> None:
        self.hand_over = hand_over
        self.agenda = Agenda(goal_set)
        self.history: list[Turn] = []
        self._goal_set, self._conditions, self._goals = goal_set, conditions, goals
        self._may_add, self._planner, self._recovers = set(spare), plan, recovers
        self._recovery = Recovery(goal_set.only(goals))
        self._steps = 0
        self._previous: str | None = None
        self._has_chosen = False
        """Whether the active goal was chosen from an observation. Until then it is provisional."""
        self._in_hand: Goal | None = None
        """The active goal, while the gripper has the body that it carries."""
        self._guarded: set[str] = set()
        """The goals that it turns back to repair if they come undone."""
        self._relied_on: set[str] = set()
        """The goals that keep other parts out of the active goal's way."""
        self._failed: set[str] = set()
        """The goals that were tried in vain. It adds none of them as a step again."""

    @property
    def active_goal(self) -> str | None:
        return self.hand_over.goal.name if self.hand_over.goal else None

    def add(self, commands: Sequence[str], at_once: bool = False) -> None:
        """Queues commands. Only an episode's first can be asked for `at_once`."""
        self.agenda.add(commands, at_once)
        if self.hand_over.goal is None:
            self._failed.clear()  # whatever was in the way may have gone since
            plan = self._plan(self.agenda.due, frozenset()) if at_once else []
            self._begin_provisionally(self._goal_set[[*plan, *self.agenda.due][0]])

    def cancel(self) -> None:
        """Drops all that is to be done. From the next observation on, it keeps what holds there."""
        for name in self.agenda.waiting:
            self._note(name, "cancelled", "")
        self.agenda = Agenda(self._goal_set)
        self._failed.clear()
        self._begin_provisionally(self._in_hand)

    def whose_turn(self, observation: np.ndarray, kinematics: Kinematics) -> str | None:
        """The controller that is to act on this observation, if any. Call it once a step."""
        reached = {name for name in self._goals if self._goal_set[name].reached(observation)}
        if not self.agenda.has_started:
            self.agenda.start_from(name for name in self._goals if name in reached)
        self.agenda.notice(reached)
        begun = self._go_on(observation, reached, kinematics)
        while begun and begun.is_done(observation):  # one that has nothing to do takes no step
            begun = self._go_on(observation, reached, kinematics)
        self._steps += 1
        goal = self.hand_over.goal
        self._in_hand = goal if goal and goal.is_in_hand(observation, kinematics) else None
        if goal and self._recovers:
            return self._recovery.whose_turn(goal, observation, reached, bool(self._in_hand))
        return self.active_goal

    def _begin_provisionally(self, goal: Goal | None) -> None:
        self.hand_over.begin(goal)
        self._has_chosen = False

    def _go_on(
        self, observation: np.ndarray, reached: set[str], kinematics: Kinematics
    ) -> Goal | None:
        """Goes on if the active goal is finished, and turns back if another has come undone. It
        returns the goal that it has begun, if any."""
        agenda, goal = self.agenda, self.hand_over.goal
        finished = self.hand_over.is_due(observation, kinematics)
        may_give_up = self._recovers and not finished
        gave_up = may_give_up and self._recovery.is_hopeless(
            goal, observation, agenda.commands_over
        )
        if goal and (finished or gave_up):
            self._end(goal, finished)
        elif self._has_chosen and not self._must_turn_back(observation, reached):
            return None
        elif self._has_chosen:
            self._recovery.blame(self.active_goal)
        if self._in_hand:
            self._set_down(self._in_hand, observation)
        else:
            self._begin_next(observation, reached)
        self._has_chosen = True
        return self.hand_over.goal

    def _end(self, goal: Goal, finished: bool) -> None:
        self._previous = goal.name if self._steps else None
        self._in_hand = None
        if finished:
            self.agenda.complete(goal.name)
        else:
            self._failed.add(goal.name)
            self.agenda.give_up(goal.name)
            self._note(goal.name, "given up", f"it came no closer in {HOPELESS} steps")

    def _must_turn_back(self, observation: np.ndarray, reached: set[str]) -> bool:
        """Whether the active goal is blocked now, or another needs repair and the hand is free."""
        if self._goal_set.standing(self._relied_on, observation) != self._relied_on:
            return True
        undone = self._guarded.intersection(self._kept()) - self._standing(observation, reached)
        return bool(undone) and not self._in_hand

    def _kept(self) -> list[str]:
        """The goals that it repairs if they come undone."""
        return self.agenda.to_keep() if self._recovers else []

    def _standing(self, observation: np.ndarray, reached: set[str]) -> set[str]:
        """The goals that need no repair. A command has no slack until all is put back, since it
        must then be within its tolerance. Those asked for all at once never have any."""
        if self.agenda.at_once:
            return reached
        slipped = self.agenda.unconfirmed - reached
        return self._goal_set.standing(self._kept(), observation) - slipped

    def _set_down(self, carrying: Goal, observation: np.ndarray) -> None:
        """Hands over to the controller with the nearest free place for the body in hand."""
        holding = self._goal_set.reached(observation)
        goals = (self._goal_set[name] for name in self._goals)
        places = [goal for goal in goals if goal.part == carrying.part and goal.carries]
        free = [goal for goal in places if not self._conditions.in_the_way(goal.name, holding)]
        nearest = min(free or [carrying], key=lambda goal: float(goal.distance(observation)))
        self._begin(nearest, (), ())
        self._note(nearest.name, "added", f"it sets {nearest.part.name} down")

    def _begin_next(self, observation: np.ndarray, reached: set[str]) -> None:
        """Hands over to the first step towards a repair, or else towards what is due.

        That repair, or what is due, is `wanted`. With all that must stay done, it makes up the
        `goals` to plan for. Where no plan has them all, those that were `asked` for are kept.
        """
        agenda = self.agenda
        while True:  # giving up a command brings on the next
            standing = self._standing(observation, reached)
            holding = frozenset(self._goal_set.reached(observation) | standing)
            repairs = [name for name in self._kept() if name not in standing]
            wanted = repairs[:1] or sorted(agenda.due, key=agenda.owed.__contains__)
            goals = [*wanted, *(name for name in agenda.to_keep() if name in holding)]
            holding |= self._conditions.nearly_holding(observation, holding, {*goals, *repairs})
            asked = [name for name in agenda.at_once if name in goals]
            asked += [name for name in wanted if name not in (*asked, *agenda.owed)]
            ranked = list(dict.fromkeys((*asked, *goals)))
            if not (refusals := self._conditions.refusals(ranked, holding, self._spare)):
                break
            for refused, reason in refusals.items():
                agenda.drop(refused)
                self._note(refused, "given up" if refused in asked else "not put back", reason)
        plan = self._plan(goals, holding) if agenda.due and not repairs else []
        name = next(iter([*plan, *wanted]), None)
        if name and self._conditions.in_the_way(name, holding):
            name = next(iter(self._conditions.route(goals, holding, self._spare) or []), name)
        self._begin(self._goal_set[name] if name else None, standing, holding)
        if name:
            self._note(name, *self._why(name, repairs, wanted, holding))

    def _begin(self, goal: Goal | None, standing: Collection[str], holding: Iterable[str]) -> None:
        """Hands over, and notes which of the goals that stand or hold it must watch meanwhile."""
        self.hand_over.begin(goal)
        self._recovery.begin(self.active_goal)
        # Of the other goals that are kept, some wait for repair, and an added step moves the rest.
        moving = goal and goal.part
        self._guarded = {
            n for n in self._kept() if n in standing and self._goal_set[n].part != moving
        }
        in_play = {one.part for one in goal.blockers} if goal and self._recovers else ()
        self._relied_on = {name for name in holding if self._goal_set[name].part.name in in_play}

    def _why(
        self, name: str, repairs: list[str], wanted: list[str], holding: Holding
    ) -> tuple[Event, str]:
        """The event and the reason for which this goal is begun."""
        if name in repairs:
            return "repaired", "it had come undone"
        if name in self.agenda.owed:
            return "added", f"it puts {self._goal_set[name].part.name} back"
        if name in wanted:
            return "asked", ""
        served = self._conditions.outstanding(wanted, holding, self._goals).get(name)
        return "added", f"{served} needs it" if served else "the planner expects it to help"

    def _note(self, name: str, event: Event, reason: str) -> None:
        self.history.append(Turn(self._steps, name, event, reason))

    @property
    def _spare(self) -> set[str]:
        """The goals that it may add as steps."""
        return self._may_add - self._failed

    def _plan(self, goals: list[str], holding: Holding) -> list[str]:
        """The planner's answer, from its first goal that does not hold yet."""
        names = self._planner(list(goals), holding, self._previous)
        if self._failed.intersection(names).difference(goals):  # it adds a step that has failed
            return []
        return list(itertools.dropwhile(holding.__contains__, names))
