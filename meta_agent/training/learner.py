"""Learning: episodes go into their goal's buffer, and batches from it into its controller."""

import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from buffers import Augmentation, Batch, Episode, Outcome, ReplayBuffer
from meta_agent.config.settings import Config
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.goals.features import Features
from wrappers.goals.reward import Reward

_IMITATION_STEPS_A_CRITIC_STEP = 4
_MOST_UPDATES = 200
"""More than this are made at once instead, where a limit in minutes can cut them short."""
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
    buffers: dict[str, ReplayBuffer] = dataclasses.field(default_factory=dict)
    """Without any, it makes an empty one for each controller, or else for each of the goals."""
    deadline: float = math.inf
    """The `time.monotonic()` after which no update is begun."""

    def __post_init__(self) -> None:
        config = self.config
        self._features = Features(self.goal_set.scene, config.world.observation)
        shaping = config.world.reward, config.replay.gamma, self._features.kinematics
        self._reward = Reward(config.chains.failure_penalty, *shaping)
        replay, gaussian = config.replay, config.replay.augmentation == "gaussian"
        noise = Augmentation(replay.state_noise, replay.action_noise, replay.reward_scale, gaussian)
        for goal in () if self.buffers else self.controllers or config.goals:
            sizes = len(self._inputs(goal)), self.goal_set.scene.robot.action_size
            self.buffers[goal] = ReplayBuffer(*sizes, replay.buffer_size, noise)

    def see(self, goal: str, observation: np.ndarray) -> np.ndarray:
        """The features that this goal's controller reads, for one observation or many.

        Observations are first rounded as they are stored, so that resuming gives the same features.
        """
        stored = observation.astype(np.float32, copy=False)
        return self._features(stored, self.goal_set[goal], self._inputs(goal))

    def remember(self, episode: Episode, features: np.ndarray | None = None) -> None:
        """Derives an episode's rewards, and its features unless they are given, and stores them."""
        goal, seen = self.goal_set[episode.goal], episode.observations
        self.buffers[episode.goal].add(
            self.see(episode.goal, seen) if features is None else features,
            episode.actions,
            self._reward.of_attempt(goal, seen, success=episode.success, failure=episode.failure),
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

    def _inputs(self, goal: str) -> tuple[str, ...]:
        """A `MetaAgent` may have buffers before it has controllers."""
        if goal in self.controllers:
            return self.controllers[goal].inputs
        return self._features.names(self.goal_set[goal])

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


class OverlappedUpdates:
    """Learning on a second core while the next attempt is played.

    A thread is enough, since both the compiled update and MuJoCo release Python's lock.

    Attempts are played by a copy of the controller that is one attempt's updates behind, so the
    outcome does not depend on which of the two is quicker.
    """

    def __init__(self, learner: Learner) -> None:
        self._learner, self._thread = learner, ThreadPoolExecutor(1)
        self._pending: Future[tuple[int, Losses]] | None = None
        self._players: dict[str, SAC] = {}

    def player(self, goal: str) -> SAC:
        """The copy that plays this goal."""
        if goal not in self._players:
            self.wait()
            own = self._learner.controllers[goal]
            self._players[goal] = SAC(own.state_size, own.action_size, own.settings, fast=True)
            self._players[goal].load_state(own.state())
        return self._players[goal]

    def learn(self, goal: str, updates: int, rng: np.random.Generator) -> tuple[int, Losses]:
        """As `Learner.learn`, but it returns at once, with the losses of the call before."""
        losses = self.wait()
        self.player(goal).load_state(self._learner.controllers[goal].state())
        if updates > _MOST_UPDATES:
            return self._learner.learn(goal, updates, rng)
        unhurried = dataclasses.replace(self._learner, deadline=math.inf)
        self._pending = self._thread.submit(unhurried.learn, goal, updates, rng)
        return updates, losses

    def wait(self) -> Losses:
        """Call it before touching a controller or a buffer. It raises what the updates raised."""
        return self._pending.result()[1] if self._pending else {}
