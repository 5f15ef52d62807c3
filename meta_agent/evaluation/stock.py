"""The stock test: the environment's own tasks, from its own reset and by its own scoring.

A task counts whenever it is reached, and an episode ends once each has been reached at some time.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from meta_agent.evaluation.playing import AT_ONCE, Candidate, Observer, Playable, Request
from meta_agent.evaluation.results import EpisodeResult
from meta_agent.rollout.loop import play
from meta_agent.rollout.randomising import Delayed, draw_physics
from wrappers.goals import Goal, GoalError
from wrappers.goals.starts import Arrangement, at_rest
from wrappers.kitchen.stock import MAX_STEPS
from wrappers.scene import State
from wrappers.simulators import Simulator, true_observation


class StockTest(Request):
    """Its methods are those of `CommandTest`, and its step limit is for an episode."""

    def usual_steps(self, goals: Sequence[Goal]) -> int:
        return MAX_STEPS

    def draw(
        self, goals: Sequence[Goal], rng: np.random.Generator
    ) -> tuple[Arrangement, list[Goal]]:
        if repeated := [goal.name for goal, count in Counter(goals).items() if count > 1]:
            raise GoalError(f"the goal {repeated[0]!r} is given twice; name each goal once")
        return at_rest(self.goal_set.scene), list(goals[: self.count])

    def first_state(self, reset: State, start: Arrangement, rng: np.random.Generator) -> State:
        settings = self.randomisation
        is_moved = self.disturb or settings.vary is not None or settings.any_heading
        return self.moved(reset, {}, rng) if is_moved else reset

    def is_done(self, goals: Iterable[Goal], expected: Arrangement, truth: np.ndarray) -> bool:
        return all(goal.is_done(truth) for goal in goals)

    def play(
        self,
        simulator: Simulator,
        policy: Playable,
        goals: Sequence[Goal],
        seed: int,
        limit: int,
        observer: Observer | None = None,
        state: State | None = None,
    ) -> EpisodeResult:
        """It starts from `state`, if one is given, in place of the reset."""
        rng, planned = np.random.default_rng(seed), self.kind in AT_ONCE
        start, goals = self.draw(goals, rng)
        names = [goal.name for goal in goals]
        policy.reset(list(names), order="best" if planned else "given")
        draw_physics(simulator, self.randomisation, rng)
        simulator.reset(seed)
        state = state or self.first_state(simulator.get_state(), start, rng)
        simulator.set_state(state)
        player = Candidate(policy, simulator.scene, names, observer, rng if self.disturb else None)
        reached_at: dict[str, int] = {}
        satisfied: list[str] = []

        def referee(_: np.ndarray, truncated: bool) -> bool:
            truth = true_observation(simulator)
            satisfied[:] = [goal.name for goal in goals if goal.is_done(truth)]
            reached_at.update({name: player.steps for name in satisfied if name not in reached_at})
            return len(reached_at) == len(goals) or truncated or player.steps == limit

        delayed = Delayed(simulator, self.randomisation.delay)
        player.show(play(delayed, state.observation, player, referee).observations[-1])
        if planned:  # the result then lists the goals in the order that the policy chose
            stuck = getattr(policy, "active_goal", None)
            names = sorted(names, key=lambda name: (reached_at.get(name, np.inf), name != stuck))
        return EpisodeResult(tuple(names), reached_at, frozenset(satisfied), player.steps)
