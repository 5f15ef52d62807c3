"""One stage: an ordinary one-goal run of the controller that the method chose."""

import functools
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffers import ReplayBuffer
from checkpoints.run import Run
from meta_agent.config.settings import VALIDATION_SEED, Config
from meta_agent.config.values import configure, flatten
from meta_agent.console import say
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import evaluate
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.studies.continual.scenario import other_recordings
from meta_agent.training.callbacks import Callback, Training
from meta_agent.training.checkpointing import restore_state
from meta_agent.training.controllers import make_controller, policy_weights
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.launch import add_recordings, follow_schedule
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.state import TrainingState
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.goals.features import Features
from wrappers.goals.reward import potential

_CURVE_PARTS = 4
_TRY_OUT_SHARE = 20
"""Trying a controller out takes at most one part in so many of the budget."""


class LearningCurve(Callback):
    """Measures success before any learning, and then at each of these steps of a stage's budget.

    `spent` steps of that budget are gone before practice begins.
    """

    def __init__(self, marks: list[int], spent: int, measure: Callable[[], float]) -> None:
        self._marks, self._spent, self._measure = list(marks), spent, measure
        self.points: list[list[float]] = [[0, measure()]]

    def on_start(self, training: Training) -> None:
        training.pause_at = self._marks[0] - self._spent

    def on_pause(self, training: Training) -> None:
        if training.activity == "practising":
            self.catch_up(training)

    def catch_up(self, training: Training) -> None:
        """Takes the points whose steps have been reached, and lets practice go on to the next."""
        while self._marks and training.steps + self._spent >= self._marks[0]:
            self.points.append([mark := self._marks.pop(0), held := self._measure()])
            say(f"{training.state.config.goals[0]}, step {mark:,}: {held:.0%} held")
        training.pause_at = self._marks[0] - self._spent if self._marks else math.inf


@dataclass
class StageTrainer:
    """`config` has the stage's one goal, and its budget as `steps`."""

    config: Config
    goal_set: GoalSet
    run: Run
    interrupted: threading.Event
    chosen: set[str]
    """The names of the settings that the user chose."""
    spent: int = 0
    """Steps of the budget that went on trying controllers out."""

    def __post_init__(self) -> None:
        self.goal, self._budget = self.config.goals[0], self.config.limits.steps or 0
        self._features = Features(self.goal_set.scene, self.config.world.observation)

    def fresh(self, earlier: Mapping[str, SAC], finished: bool = False) -> SAC:
        """It ignores no feature, since a method may go on to use it for other goals. It reads what
        the `earlier` controllers read, so that weights can pass between them; or, in a `finished`
        stage, what the stored one reads."""
        inputs = next((one.inputs for one in earlier.values() if self.can_read(one, self.goal)), ())
        if finished:
            inputs = PolicyWeights.from_stored(self.run.latest.load()).controllers[self.goal].inputs
        goal = self.goal_set[self.goal]
        return make_controller(self.config, self.goal_set.scene, goal, inputs, focus=False)

    def can_read(self, controller: SAC, goal: str) -> bool:
        """The raw observation has other features for each goal."""
        return self._features.has(self.goal_set[goal], controller.inputs)

    def try_out(self, controller: SAC) -> float:
        """How near its arm and the object come, from 0 to 1, in one practice attempt."""
        rng, goal = np.random.default_rng(self.config.seed), self.goal_set[self.goal]
        attempt = Collector(self.config, self.goal_set).attempt(
            EpisodeState((self.goal,)),
            lambda seen: controller.explore(self._features(seen, goal, controller.inputs), rng),
            rng,
            min(self.config.chains.goal_steps, math.ceil(self._budget / _TRY_OUT_SHARE)),
        )
        if attempt is None:
            return 0.0
        self.spent += len(attempt.episode)
        seen = attempt.episode.observations[1:]
        return float(potential("exp-euclidean", seen, goal, self._features.kinematics).max())

    def train(self, controller: SAC) -> list[list[float]]:
        """Trains from the stage's beginning. Returns the learning curve, as (step, success).

        Its first point is before any learning, so imitation counts towards the first quarter.
        """
        self.run.discard()
        controller.updates = controller.imitation_updates = 0  # every goal gets the same schedule
        settings = {"eval_episodes": 0, "steps": max(0, self._budget - self.spent)}
        config = configure(settings, self.config)
        state = TrainingState(config, self.goal_set, {self.goal: controller}, self.chosen)
        add_recordings(state, self.config.teaching.demos, self.run.latest, say)
        training = Training(state, self.run, self.interrupted)
        schedule = OnlineSchedule(training)
        self.goal_set = state.goal_set
        say(f"{self.goal}: {Curriculum(state).describe_source(self.goal)}")
        marks = [math.ceil(self._budget * (n + 1) / _CURVE_PARTS) for n in range(_CURVE_PARTS)]
        test = {"episodes": self.config.eval_episodes, "seed": VALIDATION_SEED}
        measure = functools.partial(self.success, controller, self.goal, **test)
        curve = LearningCurve(marks, self.spent, measure)
        with self.run.locked():
            self.run.describe(
                flatten(self.config), self.chosen, self.goal_set.store(self.run.folder)
            )
            follow_schedule(training, schedule, [curve])
        curve.catch_up(training)  # there was no practice if the tries took the whole budget
        return curve.points

    def load(self, controller: SAC) -> ReplayBuffer:
        """Makes the controller what the stage saved, and returns the stage's replay buffer."""
        state = restore_state(self.config, self.goal_set, self.run.latest.load())
        if add_recordings(state, self.config.teaching.demos, self.run.latest, say):
            raise other_recordings(self.run.folder)
        self.goal_set = self.goal_set.replacing([state.goal_set[self.goal]])
        controller.load_state(state.controllers[self.goal].state())
        return state.buffers(self.run.latest)[self.goal]

    def success(self, controller: SAC, goal: str, **options: Any) -> float:
        """The share of episodes in which this controller, alone, does the goal."""

        def watch(*_: object) -> None:
            if self.interrupted.is_set():
                raise KeyboardInterrupt

        policy = Policy(policy_weights(self.config, self.goal_set, {goal: controller}))
        return evaluate(policy, [goal], gravity=policy.gravity, observer=watch, **options).held
