"""The training state as the `latest` checkpoint stores it, which docs/runs.md describes.

The keys here are the file format, and so are the fields of the counters that are stored whole. To
change one, raise `checkpoints.files.FORMAT` and add a migration.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from checkpoints.run import Run
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import SeenRecordings
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.grasps import grasps_from_stored, grasps_to_stored
from meta_agent.training.correcting import Evidence
from meta_agent.training.selection import Validation
from meta_agent.training.state import GoalProgress, Progress, TrainingState
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.scene import Scene, State


def describe(run: Run, state: TrainingState) -> None:
    """Writes the run's `config.json`."""
    run.describe(flatten(state.config), state.chosen, state.goal_set.store(run.folder))


def save_state(state: TrainingState, store: CheckpointStore) -> None:
    """Call it between episodes. It changes nothing that training depends on."""
    weights, totals = state.policy_weights(), asdict(state.progress)
    facts, arrays = weights.to_stored()
    for name, controller in state.controllers.items():
        arrays[f"state/{name}"] = _labelled(controller, controller.state())
    starts, arrays["failure_starts"] = _starts_to_stored(state.failure_starts, weights.scene)
    ends, arrays["walk_ends"] = _starts_to_stored(state.walk_ends, weights.scene)
    chunks = state.experience.flush(store, state.config.replay.buffer_size)
    facts |= {
        "settings": flatten(state.config),
        "chosen": sorted(state.chosen),
        "random": state.rng.bit_generator.state,
        "goals": totals.pop("goals"),
        "seconds": totals.pop("seconds"),
        "totals": totals,
        "validation": asdict(state.validation),
        "evaluated_weights": state.evaluated_weights,
        "failure_starts": starts,
        "walk_ends": ends,
        "experience": state.experience.chunks,
        "recordings": asdict(state.recordings),
        "held_out": state.held_out,
        "grasps": grasps_to_stored(state.grasps),
        "evidence": state.evidence.to_stored(),
        "logs": state.logs,
    }
    store.save(facts, arrays, chunks)


def restore_state(config: Config, goal_set: GoalSet, saved: Checkpoint) -> TrainingState:
    """The saved state under these settings. Goals that are new to it start afresh."""
    facts, weights = saved.facts, PolicyWeights.from_stored(saved).with_simulator_of(goal_set)
    # A goal that is declared again, with the same meaning, may bring a new `grasp` or `say`.
    restated = [goal for goal in goal_set.values() if weights.goal_set.get(goal.name) == goal]
    goal_set = weights.goal_set.including(restated) | goal_set
    state = TrainingState(config, goal_set, {}, set(facts["chosen"]), logs=facts["logs"])
    for goal in config.goals:
        controller = state.add_controller(goal, weights.controllers.get(goal), str(saved.folder))
        if goal in weights.controllers:
            flat = controller.state()
            for label, part in _labelled(controller, flat).items():
                part[...] = saved.arrays[f"state/{goal}"][label]
            controller.load_state(flat)
    state.rng.bit_generator.state = facts["random"]
    goals = {goal: GoalProgress(**facts["goals"].get(goal, {})) for goal in config.goals}
    state.progress = Progress(goals, **facts["totals"], seconds=facts["seconds"])
    if goals.keys() == weights.controllers.keys():  # evaluations say nothing of a longer chain
        state.validation = Validation(**facts["validation"])
    state.evaluated_weights, state.held_out = facts["evaluated_weights"], facts["held_out"]
    state.costs.adopt(weights.costs)
    state.failure_starts = _starts_from_stored(saved, "failure_starts", state)
    state.walk_ends = _starts_from_stored(saved, "walk_ends", state)
    state.grasps = grasps_from_stored(facts["grasps"])
    state.evidence = Evidence.from_stored(facts["evidence"])
    state.experience.chunks = facts["experience"]
    state.recordings = SeenRecordings(**facts["recordings"])
    return state


def _labelled(controller: SAC, flat: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Views of a controller's state, with each flat vector cut into its named parameters."""
    arrays = {}
    for key, vector in flat.items():
        if key.startswith("log_alpha") or key.endswith("steps"):
            arrays[key] = vector
        elif key != "counts":
            parts = controller.parameters_in("actor" if "actor" in key else "critic", vector)
            arrays |= {f"{key}:{name}": part for name, part in parts.items()}
    return arrays


_START_FACTS = ("goals", "previous", "retry", "tries")
_START_ARRAYS = ("qpos", "qvel", "observation", "action")


def _starts_to_stored(
    starts: list[EpisodeState], scene: Scene
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    facts, rows = [], []
    for start in starts:
        state = start.state
        assert state
        facts.append({key: getattr(start, key) for key in _START_FACTS})
        facts[-1]["carrying"] = start.carried is not None
        action = np.zeros(scene.robot.action_size) if start.carried is None else start.carried
        rows.append((state.qpos, state.qvel, state.observation, action))
    columns = zip(_START_ARRAYS, zip(*rows, strict=True), strict=False)
    return facts, {name: np.array(column, np.float64) for name, column in columns}


def _starts_from_stored(saved: Checkpoint, key: str, state: TrainingState) -> list[EpisodeState]:
    starts = []
    for row, facts in enumerate(saved.facts[key]):
        qpos, qvel, observation, action = (saved.arrays[key][name][row] for name in _START_ARRAYS)
        layout = state.practice_goals.scene.state(observation).layout
        plain = {name: facts[name] for name in _START_FACTS}
        plain |= {"goals": tuple(facts["goals"]), "state": State(qpos, qvel, observation, layout)}
        carried = action if facts["carrying"] and state.config.chains.carry_action else None
        starts.append(EpisodeState(**plain, carried=carried))
    return starts
