"""Bringing what earlier releases stored up to today's format, as it is loaded.

Nothing on disk is changed. Format 1 left its goals and its networks' inputs to the code of its day,
so format_1.json holds a copy of those, which must never be edited.
"""

import functools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, dict[str, np.ndarray]]
"""Named groups of named arrays."""
Facts = dict[str, Any]

_ONCE_OFF = {"filtered_imitation": 0.0, "self_imitation": 0.0}
"""Settings that are on by default, and that a run was trained without if it does not name them."""


def migrate_settings(settings: Facts) -> Facts:
    """A run's settings, with those that its release lacked set as that release behaved."""
    return settings | {name: value for name, value in _ONCE_OFF.items() if name not in settings}


def migrate_description(version: int, description: Facts) -> Facts:
    """A run's `config.json` in today's format."""
    return description | {"goal_set": _format_1()["goal_set"]} if version < 2 else description


def migrate_checkpoint(version: int, facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    """A checkpoint in today's format. A saved curator is the same in every format so far."""
    if version < 2 and "repertoire" in facts:
        return _checkpoint_from_1(facts, arrays)
    return facts, arrays


def _checkpoint_from_1(old: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    facts: Facts = {"policy": _policy_from_1(old["repertoire"], arrays)}
    if "merit" in old:
        return facts | {"selection": {"merit": old["merit"], "step": old["step"]}}, arrays
    facts |= {name: old[name] for name in ("random", "seconds", "totals", "goals", "logs")}
    facts |= {
        "settings": None,
        "validation": old["validation"],
        "evaluated_weights": None,
        "failure_starts": old["setbacks"],
        "experience": old["journal"],
        "recordings": {"episodes": {}, "paths": list(old["files"]), "counted": old["files"]},
        "epochs": old.get("epochs", 0),
        "held_out": old.get("held_out", {}),
    }
    arrays = {"failure_starts" if name == "setbacks" else name: arrays[name] for name in arrays}
    for name in old["repertoire"]["counts"]:
        arrays[f"state/{name}"] = _state_from_1(arrays[f"state/{name}"], arrays[f"weights/{name}"])
    return facts, arrays


def _policy_from_1(old: Facts, arrays: Arrays) -> Facts:
    frozen = _format_1()
    goals, weights = frozen["goal_set"], arrays[f"weights/{next(iter(old['counts']))}"]
    networks = {
        name: {
            "updates": updates,
            "imitation_updates": imitation_updates,
            "inputs": _inputs_in_1(old["observation"], goals[name]["joints"]),
            "outputs": frozen["actions"],
        }
        for name, (updates, imitation_updates) in old["counts"].items()
    }
    widths = [len(weights[name]) for name in _in_order(weights, "actor") if name.endswith("bias")]
    after, done = [f"after/{goal}" for goal in ("reset", *goals)], [f"done/{g}" for g in goals]
    return {
        name: old[name] for name in ("controllers", "observation", "carry_action", "gravity")
    } | {
        "goal_set": goals,
        "networks": networks,
        "hidden": widths[:-1],
        "layer_norm": "critic.first.2.weight" not in weights,  # with it, layer 2 is a ReLU
        "edited_actor": None,
        "cost_terms": ["constant", *after, *done, "steps"],
    }


def _inputs_in_1(observation_set: str, joints: list[str]) -> list[str]:
    observed = _format_1()["observation"]
    if observation_set == "raw":
        own = [n for n in observed if n.partition(".")[0].removeprefix("position/") in joints]
        return observed + [f"{kind}/{name}" for kind in ("achieved", "desired") for name in own]
    left_out = {
        "full": (),
        "no-joint-velocities": ("velocity/robot:",),
        "no-joint-positions": ("position/robot:",),
        "no-joints": ("position/robot:", "velocity/robot:"),
    }[observation_set]
    kept = [f"scaled/{name}" for name in observed if not name.startswith(left_out)]
    return [*kept, *_format_1()["derived"]]


def _state_from_1(
    state: dict[str, np.ndarray], weights: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Format 1 kept each network's weights, and each of Adam's moments, as one flat vector."""
    labelled = {}
    for key, flat in state.items():
        if key.startswith("log_alpha") or key.endswith("steps"):
            labelled[key] = flat
        elif key != "counts":
            names = _in_order(weights, "actor" if "actor" in key else "critic")
            ends = np.cumsum([math.prod(weights[name].shape) for name in names])
            for name, part in zip(names, np.split(flat, ends[:-1]), strict=True):
                labelled[f"{key}:{name.partition('.')[2]}"] = part.reshape(weights[name].shape)
    return labelled


def _in_order(weights: dict[str, np.ndarray], network: str) -> list[str]:
    """A network's parameters in torch's order: by twin, by layer, and weight before bias."""

    def place(name: str) -> tuple[list[str], bool]:
        *layer, kind = name.split(".")
        return [part.zfill(4) for part in layer], kind == "bias"

    return sorted((name for name in weights if name.startswith(f"{network}.")), key=place)


@functools.cache
def _format_1() -> Any:
    return json.loads(Path(__file__).with_name("format_1.json").read_bytes())
