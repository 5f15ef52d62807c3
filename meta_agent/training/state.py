"""All that a run needs in order to go on. checkpointing.py has its stored form."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brigade_errors import SettingError, argument
from buffers import ReplayBuffer
from buffers.episode import Episode, pack, unpack
from checkpoints.store import CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.weights import Network, PolicyWeights
from meta_agent.data.preparing import SeenRecordings
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.randomising import randomised_scene
from meta_agent.teacher.grasps import Grasps
from meta_agent.training.controllers import check_fit, make_controller, policy_weights
from meta_agent.training.correcting import Evidence
from meta_agent.training.learner import Learner
from meta_agent.training.selection import Validation
from meta_agent.training.worker import Demonstrate, Imitate, JobResult
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.goals.goal_set import MOST_GOALS

Chunk = dict[str, Any]
"""A file of episodes: its `name`, whether it holds `demonstrations`, and its `steps` by goal."""


class EpisodeStore:
    """Episodes in order of arrival: the older ones in chunks on disk, the newest in memory.

    Replay buffers can be built again from them. A save appends what is new.
    """

    def __init__(self) -> None:
        self.unsaved: list[Episode] = []
        self.chunks: list[Chunk] = []

    def episodes(
        self, store: CheckpointStore, capacity: float = math.inf
    ) -> Iterator[list[Episode]]:
        """Gives the episodes that buffers of `capacity` need, a chunk at a time. `store` is where
        the chunks were written."""
        for chunk, goals in _needed(self.chunks, capacity):
            arrays = store.read_chunk(chunk["name"])
            yield [episode for goal in goals for episode in unpack(goal, arrays[goal])]
        yield list(self.unsaved)

    def flush(self, store: CheckpointStore, capacity: int) -> list[str]:
        """Writes the unsaved episodes. Returns the chunks that buffers of `capacity` still need."""
        written = []
        for demonstrations in (True, False):
            by_goal: dict[str, list[Episode]] = {}
            for episode in self.unsaved:
                if episode.demonstration == demonstrations:
                    by_goal.setdefault(episode.goal, []).append(episode)
            if by_goal:
                name = store.write_chunk({goal: pack(group) for goal, group in by_goal.items()})
                steps = {goal: sum(map(len, group)) for goal, group in by_goal.items()}
                written.append({"name": name, "demonstrations": demonstrations, "steps": steps})
        kept = [chunk for chunk, _ in _needed(self.chunks + written, capacity)]
        self.unsaved, self.chunks = [], kept
        return [chunk["name"] for chunk in kept]


def _needed(chunks: list[Chunk], capacity: float) -> list[tuple[Chunk, list[str]]]:
    """The chunks of which buffers of `capacity` still hold something, each with those goals."""
    needed, newer = [], Counter[str]()
    for chunk in reversed(chunks):
        if goals := [g for g in chunk["steps"] if chunk["demonstrations"] or newer[g] < capacity]:
            needed.append((chunk, goals))
        if not chunk["demonstrations"]:
            newer.update(chunk["steps"])
    return needed[::-1]


@dataclass
class GoalProgress:
    """One goal's counters."""

    recorded: int = 0
    """Demonstrations from the user's files."""
    scripted: int = 0
    """Demonstrations and lessons by the teacher."""
    teacher_attempts: int = 0
    imitation_updates: int = 0
    attempts: int = 0
    """Practice attempts, not counting retries from stored starts."""
    steps: int = 0
    updates: int = 0
    refresher: int = 0
    """Imitation updates that it still owes because an added goal brought new hand-overs."""
    resting: bool = False
    """Whether it is left as it is while added goals are trained, which change nothing for it."""


@dataclass
class Progress:
    """The counters of a whole run, over all the commands that have trained it.

    Only practice counts as steps and episodes.
    """

    goals: dict[str, GoalProgress]
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    retry_steps: int = 0
    """The steps of attempts from stored starts."""
    epochs: int = 0
    """The epochs of offline training."""
    seconds: float = 0.0
    """Wall-clock time. It is only reported: no decision rests on it."""

    def count(self, result: JobResult) -> None:
        """Adds what a job did."""
        job, attempt = result.job, result.attempt
        if isinstance(job, Imitate):
            goal = self.goals[job.goal]
            goal.imitation_updates += result.updates
            goal.refresher = max(0, goal.refresher - result.updates)
            return
        goal = self.goals[job.start.active]
        goal.scripted += sum(episode.demonstration for episode in result.stored)
        if isinstance(job, Demonstrate):
            goal.teacher_attempts += 1
            return
        self.episodes += result.ended is not None
        if attempt:
            for counts in (goal, self):
                counts.steps += len(attempt.episode)
                counts.updates += result.updates
            if job.start.retry:
                self.retry_steps += len(attempt.episode)
            else:
                goal.attempts += 1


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
    failure_starts: list[EpisodeState] = field(default_factory=list)
    """The starts of the latest failures, of all goals, to be tried again."""
    walk_ends: list[EpisodeState] = field(default_factory=list)
    """Where the latest episodes ended, for the next ones to go on from."""
    grasps: Grasps = field(default_factory=dict)
    """What the teacher has found for the goals that have no grasp of their own."""
    evidence: Evidence = field(default_factory=Evidence)
    """What practice has seen for and against the goals' conditions."""
    validation: Validation = field(default_factory=Validation)
    evaluated_weights: str | None = None
    """The digest of the weights that were evaluated last."""
    logs: dict[str, int] = field(default_factory=dict)
    """The length of each TensorBoard file, as of this state."""
    held_out: dict[str, bool] = field(default_factory=dict)
    """Whether offline training has set a recorded episode aside, by the episode's checksum."""

    def __post_init__(self) -> None:
        if (count := len(self.config.goals)) > MOST_GOALS:
            raise SettingError(f"a run can have at most {MOST_GOALS} goals, not {count:,}")
        self.goal_set = self.goal_set.at_gravity(self.config.world.gravity)
        randomised_scene(self.goal_set.scene, self.config.randomisation)  # this may refuse them
        self.rng = np.random.default_rng(self.config.seed)
        self.progress = Progress({goal: GoalProgress() for goal in self.config.goals})
        self.costs = HandoverCosts(self.goal_set)

    @property
    def practice_goals(self) -> GoalSet:
        """The goals in the scene that they are practised in, whose observations may be longer."""
        scene = randomised_scene(self.goal_set.scene, self.config.randomisation)
        return self.goal_set if scene is self.goal_set.scene else self.goal_set.in_scene(scene)

    @property
    def learning(self) -> list[str]:
        """The goals that are trained. The others rest."""
        return [goal for goal, done in self.progress.goals.items() if not done.resting]

    @classmethod
    def fresh(cls, config: Config, goal_set: GoalSet) -> "TrainingState":
        """The state of a new run, with an untrained controller for each goal."""
        (state := cls(config, goal_set, {})).renew(config)
        return state

    def renew(self, config: Config) -> None:
        """Takes untrained controllers for these settings, and keeps the experience."""
        self.config, self.controllers = config, {}
        for goal in config.goals:
            self.add_controller(goal)
        self.validation = Validation(due_at=self.progress.steps)
        self.end_rest()
        for done in self.progress.goals.values():
            done.updates = done.imitation_updates = 0

    def add_controller(self, goal: str, network: Network | None = None, source: str = "") -> SAC:
        """Gives the goal a new controller: an untrained one, or this network from that source."""
        inputs = network.inputs if network else ()
        controller = make_controller(self.config, self.goal_set.scene, self.goal_set[goal], inputs)
        if network:
            check_fit(controller, network.weights, f"the {goal} controller in {source}")
            controller.load_weights(network.weights)
            for counts in (controller, self.progress.goals[goal]):
                counts.updates = network.updates
                counts.imitation_updates = network.imitation_updates
        self.controllers[goal] = controller
        return controller

    def add_goal(self, goal: str) -> None:
        """Trains this goal too. It gets an untrained controller if the others have theirs."""
        self.config = dataclasses.replace(self.config, goals=(*self.config.goals, goal))
        self.progress.goals[goal], self.validation = GoalProgress(), Validation()
        if self.controllers:
            self.add_controller(goal)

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
        for goal in goals:
            self.add_controller(goal, source.controllers[goal], name)
        self.costs.adopt(source.costs, goals)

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
        done = self.progress.goals[goal]
        return self.config.teaching.teacher and not (done.recorded or done.resting)

    def end_rest(self) -> None:
        """From now on, every goal is trained."""
        for done in self.progress.goals.values():
            done.resting = False

    def adapt_goals(self) -> None:
        """Fits the goals that have not been practised yet to how they will be learned, and all the
        goals to the headings at which bodies start."""
        let_go = self.config.chains.let_go
        for name, done in self.progress.goals.items():
            goal = self.goal_set[name]
            if done.steps:
                continue
            trained = done.updates or done.imitation_updates
            if not (self.is_taught(name) or done.scripted or trained):
                goal = goal.untaught()
            goal = goal if let_go is None else goal.letting_go(let_go)
            self.goal_set = self.goal_set.replacing([goal])
        if self.config.randomisation.any_heading:
            goals = map(self.goal_set.find, self.progress.goals)
            turned = [dataclasses.replace(goal, square=math.inf) for goal in goals]
            self.goal_set = self.goal_set.replacing(turned)

    def buffers(self, store: CheckpointStore) -> dict[str, ReplayBuffer]:
        """New replay buffers that hold all the experience so far, whose chunks are in `store`."""
        learner = Learner(self.config, self.practice_goals, self.controllers)
        chunks = self.experience.episodes(store, self.config.replay.buffer_size)
        for episode in itertools.chain.from_iterable(chunks):
            learner.remember(episode)
        return learner.buffers

    def policy_weights(self) -> PolicyWeights:
        """A copy of what the controllers have learned."""
        return policy_weights(self.config, self.goal_set, self.controllers, self.costs)
