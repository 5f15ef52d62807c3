"""All that a run needs in order to go on. checkpointing.py has its stored form."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from brigade_errors import SettingError, argument
from buffers import ReplayBuffer
from checkpoints.store import CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.control.costs import HandoverCosts
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.seen import SeenRecordings
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.grasps import Grasps
from meta_agent.training.controllers import check_fit, make_controllers, policy_weights
from meta_agent.training.experience import EpisodeStore, FailureStarts
from meta_agent.training.jobs import GoalProgress, Progress
from meta_agent.training.learner import Learner
from meta_agent.training.selection import Validation
from sac.agent import SAC
from wrappers.goals import GoalSet


@dataclass
class TrainingState:
    """Replay buffers are not part of it: they are built again from its `experience`."""

    config: Config
    goal_set: GoalSet
    controllers: dict[str, SAC]
    """Each goal's controller."""
    chosen: set[str] = field(default_factory=set)
    """The names of the settings that the user chose."""
    experience: EpisodeStore = field(default_factory=EpisodeStore)
    recordings: SeenRecordings = field(default_factory=SeenRecordings)
    failure_starts: FailureStarts = field(default_factory=FailureStarts)
    walk_ends: list[EpisodeState] = field(default_factory=list)
    """Where the latest episodes ended, for the next ones to go on from."""
    grasps: Grasps = field(default_factory=dict)
    """What the teacher has found for the goals that have no grasp of their own."""
    validation: Validation = field(default_factory=Validation)
    evaluated_weights: str | None = None
    """The digest of the weights that were evaluated last."""
    logs: dict[str, int] = field(default_factory=dict)
    """The length of each TensorBoard file, as of this state."""
    held_out: dict[str, bool] = field(default_factory=dict)
    """Whether offline training has set a recorded episode aside, by the episode's checksum."""

    def __post_init__(self) -> None:
        self.goal_set = self.goal_set.at_gravity(self.config.world.gravity)
        self.rng = np.random.default_rng(self.config.seed)
        self.progress = Progress({goal: GoalProgress() for goal in self.config.goals})
        self.costs = HandoverCosts(self.goal_set)

    @classmethod
    def fresh(cls, config: Config, goal_set: GoalSet) -> "TrainingState":
        """The state of a new run, with an untrained controller for each goal."""
        return cls(config, goal_set, make_controllers(config, goal_set))

    def renew(self, config: Config) -> None:
        """Takes untrained controllers for these settings, and keeps the experience."""
        self.config, self.controllers = config, make_controllers(config, self.goal_set)
        self.validation = Validation(due_at=self.progress.steps)
        for done in self.progress.goals.values():
            done.updates = done.imitation_updates = 0

    def inherit(self, source: PolicyWeights, goals: list[str], name: str) -> None:
        """Starts these goals from another run's controllers, which need not imitate again.

        They go on reading the same features, and being practised by the same rules.
        """
        if source.observation != self.config.world.observation:
            raise SettingError(
                f"the controllers in {name} have other inputs: {argument('observation')} must be "
                f"{source.observation}, as theirs is"
            )
        self.goal_set = self.goal_set.replacing(source.goal_set[goal] for goal in goals)
        inputs = {goal: source.inputs(goal) for goal in goals}
        self.controllers |= make_controllers(
            self.config, self.goal_set, {g: g for g in goals}, inputs
        )
        for goal in goals:
            network, controller = source.network(goal), self.controllers[goal]
            check_fit(controller, network.weights, f"the {goal} controller in {name}")
            controller.load_weights(network.weights)
            for counts in (controller, self.progress.goals[goal]):
                counts.updates = network.updates
                counts.imitation_updates = network.imitation_updates
        known = {goal: sums for goal, sums in source.costs.sums.items() if goal in goals}
        self.costs.adopt(source.costs.terms, known)

    def take_over(self, goal: str, weights: dict[str, np.ndarray], source: str) -> None:
        """Loads an actor from elsewhere. It counts as imitated, so that cloning leaves it alone."""
        controller = self.controllers[goal]
        check_fit(controller, weights, source)
        controller.load_weights(weights)
        self.goal_set = self.goal_set.replacing([self.goal_set[goal].untaught()])
        count = max(1, self.config.teaching.pretrain_updates)
        controller.imitation_updates = self.progress.goals[goal].imitation_updates = count

    def is_taught(self, goal: str) -> bool:
        """Whether the teacher demonstrates this goal. A user's recordings take its place."""
        return self.config.teaching.teacher and not self.progress.goals[goal].recorded

    def adapt_goals(self) -> None:
        """Fits the goals that have not been practised yet to how they will be learned."""
        let_go = self.config.chains.let_go
        for name, done in self.progress.goals.items():
            goal = self.goal_set[name]
            if done.steps:
                continue
            trained = done.updates or done.imitation_updates
            if not (self.is_taught(name) or done.scripted or trained):
                goal = goal.untaught()
            self.goal_set = self.goal_set.replacing(
                [goal if let_go is None else goal.letting_go(let_go)]
            )

    def buffers(self, store: CheckpointStore) -> dict[str, ReplayBuffer]:
        """New replay buffers that hold all the experience so far, whose chunks are in `store`."""
        learner = Learner.with_empty_buffers(
            self.config, self.goal_set, self.config.goals, self.controllers
        )
        for episode in itertools.chain.from_iterable(self.experience.episodes(store)):
            learner.remember(episode)
        return learner.buffers

    def policy_weights(self) -> PolicyWeights:
        """A copy of what the controllers have learned."""
        return policy_weights(self.config, self.goal_set, self.controllers, self.costs)
