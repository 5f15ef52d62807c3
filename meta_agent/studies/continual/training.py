"""One stage: an ordinary one-goal run of the controller that the method chose."""

import math
import shutil
import threading
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffers import ReplayBuffer
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import configure, flatten
from meta_agent.control.chain import Chain
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.policy import Policy
from meta_agent.evaluation.protocol import VALIDATION_SEED, evaluate
from meta_agent.rollout.collector import Collector, practice_env
from meta_agent.training import launch
from meta_agent.training.controllers import policy_weights
from meta_agent.training.display import Display
from meta_agent.training.jobs import EpisodeState
from meta_agent.training.loop import Trainer
from meta_agent.training.schedule import Schedule
from meta_agent.training.state import TrainingState
from sac.agent import SAC
from wrappers.goals import GOALS
from wrappers.shaping import Shaping

_CURVE_PARTS = 4


@dataclass
class StageTrainer:
    """`config` has the stage's one goal, and its budget as `steps`."""

    config: Config
    run: Run
    display: Display
    stop: threading.Event
    spent: int = 0
    """Steps of the budget that went on trying controllers out."""

    def __post_init__(self) -> None:
        self._goal, self._budget = self.config.goals[0], self.config.limits.steps or 0

    def try_out(self, controller: SAC) -> float:
        """How near its arm and the object come, from 0 to 1, in one practice attempt."""
        rng = np.random.default_rng(self.config.seed)
        attempt = Collector(practice_env(self.config), self.config).attempt(
            EpisodeState(Chain([self._goal])),
            lambda features, _: controller.explore(features, rng),
            rng,
            min(self.config.chains.goal_steps, math.ceil(self._budget / 20)),
        )
        if attempt is None:
            return 0.0
        self.spent += len(attempt.episode)
        seen = attempt.episode.observations[1:]
        return float(Shaping("exp-euclidean").potential(seen, GOALS[self._goal]).max())

    def train(self, controller: SAC) -> list[list[float]]:
        """Trains from the stage's beginning. Returns the learning curve, as (step, success).

        Its first point is before any learning, so imitation counts towards the first quarter.
        """
        shutil.rmtree(self.run.folder, ignore_errors=True)
        controller.updates = controller.imitation_updates = 0  # every goal gets the same schedule
        config = configure({"eval_episodes": 0}, self.config)
        state = TrainingState(Schedule(config), {self._goal: controller})
        launch.add_recordings(state, config.teaching.demos, self.display)
        self.display.say(f"{self._goal}: {launch.describe_source(state, self._goal)}")
        curve, totals = [[0, self._validate(controller)]], state.schedule.totals
        with self.run.locked(), launch.start_workers(state, self.run) as pool:
            self.run.describe(flatten(self.config))
            for part in range(1, _CURVE_PARTS + 1):
                until = math.ceil(self._budget * part / _CURVE_PARTS)
                steps = max(0, until - self.spent - totals.steps)
                state.schedule.config = configure({"steps": steps}, config)
                Trainer(state, self.run, pool, self.display, self.stop, time.monotonic()).train()
                curve.append([until, self._validate(controller)])
                self.display.say(f"{self._goal}, step {until:,}: {curve[-1][1]:.0%} held")
        return curve

    def load(self, controller: SAC) -> ReplayBuffer:
        """Makes the controller what the stage saved, and returns the stage's replay buffer."""
        state = TrainingState.restore(self.config, self.run.latest.load())
        controller.load_state(state.controllers[self._goal].state())
        return state.buffers(self.run.latest)[self._goal]

    def success(self, controller: SAC, goal: str, **options: Any) -> float:
        """The share of episodes in which this controller, alone, does the goal."""

        def watch(*_: object) -> None:
            if self.stop.is_set():
                raise KeyboardInterrupt

        policy = Policy(policy_weights(self.config, {goal: controller}, HandoverCosts()))
        return evaluate(policy, [goal], gravity=policy.gravity, observer=watch, **options).held

    def _validate(self, controller: SAC) -> float:
        episodes = self.config.eval_episodes
        return self.success(controller, self._goal, episodes=episodes, seed=VALIDATION_SEED)
