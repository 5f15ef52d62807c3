"""Learning: episodes go into their goal's buffer, and batches from it into its controller."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from buffers import Augmentation, Batch, Episode, Outcome, ReplayBuffer
from meta_agent.config.settings import Config
from sac.agent import SAC
from wrappers.features import Features
from wrappers.goals import GoalSet
from wrappers.reward import Reward
from wrappers.scene import ACTION_SIZE

_IMITATION_STEPS_A_CRITIC_STEP = 4
_OFFLINE_DEMO_SHARE = 0.8
"""The successes' share of an offline batch. Long failures would otherwise crowd them out."""

Losses = dict[str, float]


@dataclass
class Learner:
    """The controllers and buffers of some goals.

    The methods that train return how many updates they made, and the mean losses.
    """

    config: Config
    goal_set: GoalSet
    controllers: dict[str, SAC]
    buffers: dict[str, ReplayBuffer]
    deadline: float = math.inf
    """The `time.monotonic()` after which no update is begun."""

    @classmethod
    def with_empty_buffers(
        cls, config: Config, goal_set: GoalSet, goals: Iterable[str], controllers: dict[str, SAC]
    ) -> "Learner":
        replay, features = config.replay, Features(config.kitchen.observation)
        gaussian = replay.augmentation == "gaussian"
        noise = Augmentation(replay.state_noise, replay.action_noise, replay.reward_scale, gaussian)
        buffers = {
            goal: ReplayBuffer(
                features.size(goal_set[goal]), ACTION_SIZE, replay.buffer_size, noise
            )
            for goal in goals
        }
        return cls(config, goal_set, controllers, buffers)

    def remember(self, episodes: Iterable[Episode]) -> None:
        """Derives the features and rewards of demonstrations and practice, and stores them."""
        config, features = self.config, Features(self.config.kitchen.observation)
        reward = Reward(config.chains.failure_penalty, config.kitchen.reward, config.replay.gamma)
        for episode in episodes:
            goal, seen = self.goal_set[episode.goal], episode.observations
            self.buffers[episode.goal].add(
                features(seen, goal),
                episode.actions,
                reward.of_attempt(goal, seen, success=episode.success, failure=episode.failure),
                terminal=episode.outcome != Outcome.TIMEOUT,
                demonstration=episode.demonstration,
            )

    def imitate(self, goal: str, updates: int, rng: np.random.Generator) -> tuple[int, Losses]:
        """Behaviour cloning, while the critics learn what the demonstrations are worth.

        A controller that has practised also clones its own experience, so as to keep its skill.
        """
        controller = self.controllers[goal]
        share = 0.5 if controller.updates else 1.0

        def update(batch: Batch) -> Losses:
            critic = controller.imitation_updates % _IMITATION_STEPS_A_CRITIC_STEP == 0
            return controller.imitate(batch, rng, critic=critic)

        return self._repeat(update, self._batches(goal, updates, rng, share))

    def learn(self, goal: str, updates: int, rng: np.random.Generator) -> tuple[int, Losses]:
        """SAC updates."""
        controller, shares = self.controllers[goal], self.config.replay.demo_share
        share = None
        if shares is not None:
            moments = np.linspace(0, self.config.sac.imitation_fade, len(shares))
            share = float(np.interp(controller.updates, moments, shares))
        batches = self._batches(goal, updates, rng, share)
        return self._repeat(lambda batch: controller.update(batch, rng), batches)

    def learn_offline(
        self, goal: str, updates: int, rng: np.random.Generator
    ) -> tuple[int, Losses]:
        """Behaviour-regularised updates, for data that the controller does not add to."""
        controller, weight = self.controllers[goal], self.config.offline_training.offline_imitation
        batches = self._batches(goal, updates, rng, _OFFLINE_DEMO_SHARE)
        return self._repeat(lambda batch: controller.offline_update(batch, rng, weight), batches)

    def _batches(
        self, goal: str, count: int, rng: np.random.Generator, share: float | None
    ) -> Iterator[Batch]:
        replay = self.config.replay
        return self.buffers[goal].batches(
            count,
            replay.batch_size,
            rng,
            gamma=replay.gamma,
            n_step=replay.n_step,
            demonstration_share=share,
        )

    def _repeat(
        self, update: Callable[[Batch], Losses], batches: Iterable[Batch]
    ) -> tuple[int, Losses]:
        done, values = 0, defaultdict(list)
        for batch in batches:
            if time.monotonic() >= self.deadline:
                break
            for name, value in update(batch).items():
                values[name].append(value)
            done += 1
        return done, {name: sum(series) / len(series) for name, series in values.items()}
