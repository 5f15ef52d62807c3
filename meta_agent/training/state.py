"""All that a run needs in order to go on, and its form in the `latest` checkpoint."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from buffers import ReplayBuffer
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.weights import PolicyWeights
from meta_agent.training.controllers import check_fit, make_controllers, policy_weights
from meta_agent.training.episode_store import EpisodeStore
from meta_agent.training.jobs import EpisodeState, JobResult
from meta_agent.training.learner import Learner, make_buffers
from meta_agent.training.schedule import GoalRecord, Schedule, Totals
from meta_agent.training.validation import Validation
from sac.agent import SAC


@dataclass
class TrainingState:
    """Replay buffers are not part of it: the journal holds what they are made from."""

    schedule: Schedule
    controllers: dict[str, SAC]
    journal: EpisodeStore = field(default_factory=EpisodeStore)
    validation: Validation = field(default_factory=Validation)
    logs: dict[str, int] = field(default_factory=dict)
    """The length of each log file when it was last saved."""
    epochs: int = 0
    """Of offline training."""
    held_out: dict[str, bool] = field(default_factory=dict)
    """Whether offline training has set a recorded episode aside, by the episode's checksum."""

    @property
    def config(self) -> Config:
        return self.schedule.config

    @classmethod
    def fresh(cls, config: Config) -> "TrainingState":
        return cls(Schedule(config), make_controllers(config, {g: g for g in config.goals}))

    def renew(self, config: Config) -> None:
        """Takes fresh controllers for these settings, and keeps the experience."""
        self.schedule.config = config
        self.controllers = make_controllers(config, {goal: goal for goal in config.goals})
        self.validation = Validation(due_at=self.schedule.totals.steps)
        for record in self.schedule.records.values():
            record.updates = record.imitation_updates = 0

    def take_over(self, goal: str, weights: dict[str, np.ndarray], source: str) -> None:
        """Loads an actor from elsewhere. It counts as imitated, so that cloning leaves it alone."""
        controller = self.controllers[goal]
        check_fit(controller, weights, source)
        controller.load_weights(weights)
        count = max(1, self.config.teaching.pretrain_updates)
        controller.imitation_updates = self.schedule.records[goal].imitation_updates = count

    def absorb(self, report: JobResult) -> EpisodeState | None:
        """Takes in a job's result. Returns the practice episode that ended with it, if one did."""
        self.journal.unsaved += report.stored
        return self.schedule.absorb(report)

    def buffers(self, store: CheckpointStore) -> dict[str, ReplayBuffer]:
        """New replay buffers that hold all the experience so far, whose chunks are in `store`."""
        learner = Learner(self.config, {}, make_buffers(self.config, self.config.goals))
        for episodes in self.journal.episodes(store):
            for episode in episodes:
                learner.remember(episode)
        return learner.buffers

    def policy_weights(self) -> PolicyWeights:
        return policy_weights(self.config, self.controllers, self.schedule.costs)

    def save(self, store: CheckpointStore) -> None:
        """Call it between episodes. It changes nothing that training depends on."""
        schedule, repertoire = self.schedule, self.policy_weights()
        setbacks, setback_arrays = schedule.setbacks.to_checkpoint()
        arrays = repertoire.arrays() | {"setbacks": setback_arrays}
        arrays |= {f"state/{name}": self.controllers[name].state() for name in repertoire.weights}
        chunks = self.journal.flush(store, self.config.replay.buffer_size)
        facts: dict[str, Any] = {
            "random": schedule.rng.bit_generator.state,
            "seconds": schedule.seconds,
            "totals": asdict(schedule.totals),
            "goals": {goal: asdict(record) for goal, record in schedule.records.items()},
            "setbacks": setbacks,
            "validation": asdict(self.validation),
            "journal": self.journal.chunks,
            "files": self.journal.files,
            "logs": self.logs,
            "epochs": self.epochs,
            "held_out": self.held_out,
        }
        store.save(repertoire.facts() | facts, arrays, chunks)

    @classmethod
    def restore(cls, config: Config, saved: Checkpoint) -> "TrainingState":
        """The saved state under these settings. Goals that are new to it start afresh."""
        facts, repertoire = saved.facts, PolicyWeights.from_checkpoint(saved)
        table = repertoire.controllers | {
            goal: goal for goal in config.goals if goal not in repertoire.controllers
        }
        state = cls(Schedule(config), make_controllers(config, table), logs=facts["logs"])
        for name in repertoire.weights:
            state.controllers[name].load_state(saved.arrays[f"state/{name}"])
        schedule = state.schedule
        schedule.rng.bit_generator.state = facts["random"]
        schedule.totals, schedule.seconds = Totals(**facts["totals"]), facts["seconds"]
        schedule.records |= {goal: GoalRecord(**kept) for goal, kept in facts["goals"].items()}
        schedule.costs = HandoverCosts(repertoire.costs)
        setback_arrays = saved.arrays.get("setbacks", {})
        schedule.setbacks.restore(facts["setbacks"], setback_arrays, config.chains.carry_action)
        state.journal.chunks, state.journal.files = facts["journal"], facts["files"]
        state.epochs, state.held_out = facts.get("epochs", 0), facts.get("held_out", {})
        if table == repertoire.controllers:
            state.validation = Validation(**facts["validation"])
        return state
