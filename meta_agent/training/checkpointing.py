"""The training state as the `latest` checkpoint stores it, which docs/runs.md describes.

The keys here are the file format. They stay as they are when an attribute is renamed. To change
one, raise `checkpoints.files.FORMAT` and add a migration.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from checkpoints.run import Run
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.config.values import flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.grasps import grasps_from_stored, grasps_to_stored
from meta_agent.training.controllers import check_fit, make_controllers
from meta_agent.training.experience import FailureStart
from meta_agent.training.state import TrainingState
from sac.agent import SAC
from wrappers.goals import GoalSet
from wrappers.scene import Scene, State

# Each of these maps a stored key to the attribute that holds it.
_TOTALS = {key: key for key in ("steps", "episodes", "updates", "retry_steps")}
_GOAL = {key: key for key in ("recorded", "scripted", "teacher_attempts", "imitation_updates")}
_GOAL |= {key: key for key in ("attempts", "steps", "updates", "refresher")}
_VALIDATION = {
    "due_at": "due_at",
    "perfect_runs": "perfect_in_a_row",
    "steps": "steps",
    "improving": "unsteady",
}
_RECORDINGS = {"episodes": "copies", "paths": "paths", "counted": "counted"}


def describe(run: Run, state: TrainingState) -> None:
    """Writes the run's `config.json`."""
    run.describe(flatten(state.config), state.chosen, state.goal_set.to_table())


def save_state(state: TrainingState, store: CheckpointStore) -> None:
    """Call it between episodes. It changes nothing that training depends on."""
    weights, progress = state.policy_weights(), state.progress
    facts, arrays = weights.to_stored()
    for name in weights.networks:
        controller = state.controllers[name]
        arrays[f"state/{name}"] = _labelled(controller, controller.state())
    starts, arrays["failure_starts"] = _starts_to_stored(
        state.failure_starts.entries, weights.scene
    )
    walk_ends = [FailureStart(end) for end in state.walk_ends]
    ends, arrays["walk_ends"] = _starts_to_stored(walk_ends, weights.scene)
    chunks = state.experience.flush(store, state.config.replay.buffer_size)
    facts |= {
        "settings": flatten(state.config),
        "chosen": sorted(state.chosen),
        "random": state.rng.bit_generator.state,
        "seconds": progress.seconds,
        "epochs": progress.epochs,
        "totals": _read(progress, _TOTALS),
        "goals": {goal: _read(done, _GOAL) for goal, done in progress.goals.items()},
        "validation": _read(state.validation, _VALIDATION),
        "evaluated_weights": state.evaluated_weights,
        "failure_starts": starts,
        "walk_ends": ends,
        "experience": state.experience.chunks,
        "recordings": _read(state.recordings, _RECORDINGS),
        "held_out": state.held_out,
        "grasps": grasps_to_stored(state.grasps),
        "logs": state.logs,
    }
    store.save(facts, arrays, chunks)


def restore_state(config: Config, goal_set: GoalSet, saved: Checkpoint) -> TrainingState:
    """The saved state under these settings. Goals that are new to it start afresh."""
    facts, weights = saved.facts, PolicyWeights.from_stored(saved)
    # A goal that is declared again, with the same meaning, may bring a new `grasp` or `say`.
    restated = [goal for goal in goal_set.values() if weights.goal_set.get(goal.name) == goal]
    goal_set = weights.goal_set.including(restated) | goal_set
    added = {goal: goal for goal in config.goals if goal not in weights.controllers}
    inputs = {name: network.inputs for name, network in weights.networks.items()}
    controllers = make_controllers(config, goal_set, weights.controllers | added, inputs)
    for name, network in weights.networks.items():
        check_fit(controllers[name], network.weights, f"the {name} controller in {saved.folder}")
        counts = np.array([network.updates, network.imitation_updates])
        flat = controllers[name].state()
        for label, part in _labelled(controllers[name], flat).items():
            part[...] = saved.arrays[f"state/{name}"][label]
        controllers[name].load_state(flat | {"counts": counts})

    state = TrainingState(config, goal_set, controllers, set(facts["chosen"]), logs=facts["logs"])
    state.rng.bit_generator.state = facts["random"]
    state.progress.seconds, state.progress.epochs = facts["seconds"], facts["epochs"]
    _write(state.progress, _TOTALS, facts["totals"])
    for goal, done in facts["goals"].items():
        _write(state.progress.goals[goal], _GOAL, done)
    if not added:  # earlier evaluations say nothing of a longer chain
        _write(state.validation, _VALIDATION, facts["validation"])
    state.evaluated_weights, state.held_out = facts["evaluated_weights"], facts["held_out"]
    state.costs.adopt(weights.costs.terms, weights.costs.sums)
    state.failure_starts.entries = _starts_from_stored(saved, "failure_starts", state)
    state.walk_ends = [entry.start for entry in _starts_from_stored(saved, "walk_ends", state)]
    state.grasps = grasps_from_stored(facts["grasps"])
    state.experience.chunks = facts["experience"]
    _write(state.recordings, _RECORDINGS, facts["recordings"])
    return state


def _read(holder: object, keys: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(holder, attribute) for key, attribute in keys.items()}


def _write(holder: object, keys: Mapping[str, str], stored: Mapping[str, Any]) -> None:
    for key in keys.keys() & stored.keys():
        setattr(holder, keys[key], stored[key])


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


_START_ARRAYS = ("qpos", "qvel", "observation", "action")


def _starts_to_stored(
    entries: list[FailureStart], scene: Scene
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    facts, rows = [], []
    for entry in entries:
        start, state = entry.start, entry.start.state
        assert state is not None
        facts.append(
            {
                "goals": start.goals,
                "previous": start.previous,
                "carrying": start.carried is not None,
                "retry": start.retry,
                "tries": entry.tries,
            }
        )
        action = np.zeros(scene.robot.action_size) if start.carried is None else start.carried
        rows.append((state.qpos, state.qvel, state.observation, action))
    columns = zip(_START_ARRAYS, zip(*rows, strict=True), strict=False)
    return facts, {name: np.array(column, np.float64) for name, column in columns}


def _starts_from_stored(saved: Checkpoint, key: str, state: TrainingState) -> list[FailureStart]:
    entries, layout = [], state.goal_set.scene.layout
    for row, facts in enumerate(saved.facts[key]):
        qpos, qvel, observation, action = (saved.arrays[key][name][row] for name in _START_ARRAYS)
        start = EpisodeState(
            tuple(facts["goals"]),
            State(qpos, qvel, observation, layout),
            facts["previous"],
            action if facts["carrying"] and state.config.chains.carry_action else None,
            retry=facts["retry"],
        )
        entries.append(FailureStart(start, facts["tries"]))
    return entries
