"""Bringing what earlier releases stored up to today's format, as it is loaded.

Nothing on disk is changed. Earlier formats left much to the code of their day: format 1 its goals
and its networks' inputs, and format 2 its scene, its defaults and the rules of each kind of goal.
format_1.json and format_2.json hold a copy of those, which must never be edited.
"""

import functools
import hashlib
import json
import math
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, dict[str, np.ndarray]]
"""Named groups of named arrays."""
Facts = dict[str, Any]
_ADDED_SETTINGS: dict[int, Facts] = {
    6: {"vary": None, "any_heading": False, "vary_physics": 1.0, "delay": 0},
    8: {"lr_floor": 1.0, "averaging_span": 1 / 30},
}
"""By the format that added them, settings with the values that they had before they existed."""


def migrate_description(version: int, description: Facts) -> Facts:
    """A run's `config.json` in today's format."""
    if version < 3:
        rows = _frozen(1)["goal_set"] if version < 2 else description["goal_set"]
        description = description | _described_from_2(description["settings"], rows)
    return description if description.get("student") else _with_added(version, description)


def migrate_checkpoint(version: int, facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    """A checkpoint in today's format: a run's, or a saved curator."""
    if version < 3 and "curator" in facts:
        facts = {"curator": {goal: _curator_inputs_in_2(goal) for goal in facts["curator"]}}
    if version < 8 and "curator" in facts:  # it did not keep its goals' rows
        return facts | {"goal_set": {}}, arrays
    if version < 2 and "repertoire" in facts:
        facts, arrays = _checkpoint_from_1(facts, arrays)
    if version < 3 and "policy" in facts:
        facts = _checkpoint_from_2(facts, arrays)
    if version < 5 and "grasps" in facts:
        facts = facts | {"evidence": {}}
    if version < 6 and "selection" in facts:
        facts = facts | {"selection": facts["selection"] | {"test": []}}
    if "chosen" in facts:  # only the `latest` of a run of controllers has these settings
        facts = _with_added(version, facts)
    return facts, arrays


def migrate_scenario(version: int, record: Facts) -> Facts:
    """A `scenario.json` in today's format. Format 1 has no digest of the recordings."""
    if version >= 3 or not record:
        return _with_added(version, record)
    old = dict(record["plan"])
    kept = ("method", "tasks", "tests", "recordings")
    plan = {name: old.pop(name) for name in kept if name in old}
    rows = _frozen(1)["goal_set"] | old.pop("own_goals", {})
    settings = _frozen(2)["study_settings"] | old
    return _with_added(version, record | {"plan": plan} | _described_from_2(settings, rows))


def migrate_sweep(version: int, record: Facts, goals: Iterable[str]) -> Facts:
    """A `sweep.json` in today's format. Before format 3 it was empty, and the defaults of its
    trials depended on whether their `goals` were all stock ones."""
    if version >= 3:
        return _with_added(version, record)
    settings = _frozen(2)["study_settings"] | {"workers": 1, "test_episodes": 20}
    if set(goals) - _frozen(1)["goal_set"].keys():
        settings |= _frozen(2)["precise_study_settings"]
    return _with_added(version, _described_from_2(settings, _frozen(1)["goal_set"]))


def migrate_trial(result: Facts) -> Facts:
    """A sweep's `trial.json` in today's format. Format 1 did not name the weights, and before
    format 3 every trial was tested on the same episodes."""
    return {"weights": None, "test_seed": 10_000} | result


def earlier_trial_names(settings: Facts, goal_table: Facts) -> tuple[str, ...]:
    """The folders that such a trial had in earlier formats. Before 4 there was only the kitchen."""
    stem = f"{settings['observation']}_{settings['reward']}_seed{settings['seed']}"
    texts = (json.dumps(facts, sort_keys=True) for facts in _trial_known_by(settings, goal_table))
    return tuple(f"{stem}_{hashlib.sha256(text.encode()).hexdigest()[:10]}" for text in texts)


def _with_added(version: int, record: Facts) -> Facts:
    """The record with the settings that later formats have added, if it has settings at all."""
    if not record.get("settings"):
        return record
    later = (added for since, added in _ADDED_SETTINGS.items() if since > version)
    return record | {"settings": {**ChainMap(record["settings"], *later)}}


def _trial_known_by(settings: Facts, goal_table: Facts) -> Iterator[Any]:
    """What each earlier format named a trial by, back to the first that could have had it."""
    if not _ADDED_SETTINGS[8].items() <= settings.items():
        return
    yield [settings := _without(settings, *_ADDED_SETTINGS[8]), goal_table]
    if not _ADDED_SETTINGS[6].items() <= settings.items():
        return
    settings, in_5 = _without(settings, *_ADDED_SETTINGS[6]), _goal_table_in_5(goal_table)
    yield [settings, in_5]
    yield [settings, in_4 := _goal_table_in_4(in_5)]
    if goal_table["scene"]["environment"]:
        yield [settings, _goal_table_in_3(in_4)]
        yield _trial_facts_in_2(settings, in_5)


def _goal_table_in_5(table: Facts) -> Facts:
    """Format 6 added fields to handles, grasps and goals, whose defaults mean what format 5 did."""
    handles = {n: _without(one, "bar", "pivot") for n, one in table["scene"]["handles"].items()}
    rows = {
        name: _without(row, "home")
        | {"grasp": row["grasp"] and _without(row["grasp"], "bar", "pivot")}
        | {"handle": row["handle"] and row["handle"][:2]}
        for name, row in table["goal_set"].items()
    }
    return {"scene": table["scene"] | {"handles": handles}, "goal_set": rows}


def _goal_table_in_4(table: Facts) -> Facts:
    """Format 5 added fields to models, scenes and goals, whose defaults mean what format 4 did."""
    scene = _without(table["scene"], "actions", "model")
    scene["model"] = _without(table["scene"]["model"], "latches")
    rows = {name: _without(row, "blockers") for name, row in table["goal_set"].items()}
    return {"scene": scene, "goal_set": rows}


def _goal_table_in_3(table: Facts) -> Facts:
    """Format 4 added fields to scenes and goals, whose defaults mean what format 3 did."""
    added = {"vary", "size", "hand", "gains", "handles", "scales", "fewer_substeps"}
    rows = {n: _without(row, "frame", "spot", "handle") for n, row in table["goal_set"].items()}
    return {"scene": _without(table["scene"], *added), "goal_set": rows}


def _without(facts: Facts, *keys: str) -> Facts:
    return {key: value for key, value in facts.items() if key not in keys}


def _trial_facts_in_2(settings: Facts, goal_table: Facts) -> Facts:
    """The settings that differed from the studies' defaults, and the declared goals."""
    frozen = _frozen(2)
    usual = frozen["settings"] | frozen["study_settings"]
    changed = {name: value for name, value in settings.items() if value != usual.get(name, value)}
    handles = {part: handle for handle, (part, _) in frozen["parts"].items()}
    built_in = {name for group in frozen["scene"]["groups"].values() for name in group}
    own = {
        name: {key: row.get(key) for key in ("joints", "target", "tolerance", "settled", "say")}
        | {"handle": handles.get(row["part"]), "precise": True}
        | {"grasp": row["grasp"] and {k: v for k, v in row["grasp"].items() if v or k != "slack"}}
        for name, row in goal_table["goal_set"].items()
        if name not in built_in
    }
    if own and set(settings["goals"]) - _frozen(1)["goal_set"].keys():
        changed["own_goals"] = own
    return changed


def migrate_dataset_plan(version: int, record: Facts) -> Facts:
    """The `plan.json` of an unfinished dataset in today's format."""
    settings = {"vary_looks": 0.0, "vary": None} | record["settings"]
    if version >= 3:
        return record | {"settings": settings}
    described = _described_from_2({"gravity": settings["gravity"]}, settings.pop("definitions"))
    return record | {"settings": settings} | {key: described[key] for key in ("scene", "goal_set")}


def _checkpoint_from_2(facts: Facts, arrays: Arrays) -> Facts:
    """Goals could share a network. Each now gets its own entry, in `arrays` too."""
    policy, settings = dict(facts["policy"]), facts.get("settings")
    table = policy.pop("controllers")
    networks = {goal: dict(policy["networks"][name]) for goal, name in table.items()}
    arrays |= {f"weights/{goal}": arrays[f"weights/{name}"] for goal, name in table.items()}
    letting_go = [name for name, row in networks.items() if row.pop("lets_go", False)]
    known = (settings or {}) | {"gravity": policy.pop("gravity"), "goals": table}
    described = _described_from_2(known, policy["goal_set"], letting_go)
    policy |= {"networks": networks} | {key: described[key] for key in ("scene", "goal_set")}
    policy["cost_terms"] = dict.fromkeys(arrays.get("costs", {}), policy["cost_terms"])
    if "selection" in facts:
        merit = facts["selection"]["merit"]  # it was not always stored with its episodes
        selection = facts["selection"] | {"merit": [*merit, 20] if len(merit) == 2 else merit}
        return facts | {"policy": policy, "selection": selection}
    settings = settings and _described_from_2(settings, facts["policy"]["goal_set"])["settings"]
    names = {"perfect_runs": "perfect_in_a_row", "improving": "unsteady"}
    validation = {names.get(key, key): value for key, value in facts["validation"].items()}
    unused = ("success", "length")
    goals = {
        g: {k: v for k, v in row.items() if k not in unused} for g, row in facts["goals"].items()
    }
    totals = facts["totals"] | {"epochs": facts["epochs"]}
    newer = {"policy": policy, "settings": settings, "validation": validation, "totals": totals}
    return {"walk_ends": [], "grasps": {}, "chosen": []} | facts | newer | {"goals": goals}


def _curator_inputs_in_2(goal: str) -> list[str]:
    """It read the `full` features, of which a precise goal had nine more."""
    fine = [f"to_handle_in_gripper/{axis}" for axis in "xyz"]
    fine += [f"{kind}/{axis}" for kind in ("error", "error_fine", "speed") for axis in "xy"]
    return _inputs_in_1("full", []) + ([] if goal in _frozen(1)["goal_set"] else fine)


def _described_from_2(old: Facts, rows: Facts, letting_go: Collection[str] = ()) -> Facts:
    """All the settings that a run had, its scene, and its goals' rows. What its user chose is not
    known, so none of its settings count as chosen, and none are ever taken back."""
    settings, scene = _frozen(2)["settings"] | old, _frozen(2)["scene"]
    precise = [rows.get(name, {}).get("precise", False) for name in settings["goals"]]
    if (gravity := settings["gravity"]) != -9.81:
        changes = {"opt": {"gravity": [0.0, 0.0, float(gravity)]}}
        scene = scene | {"model": scene["model"] | {"changes": changes}}
    straight, overshoot = settings.pop("straight_push"), settings.pop("overshoot")
    goal_set = {}
    for name, row in rows.items():
        part, rest = _frozen(2)["parts"][row["handle"]]
        new = {key: row[key] for key in ("joints", "target", "tolerance", "settled")}
        new |= {"part": part, "say": row.get("say", []), "grasp": row.get("grasp")}
        if row.get("precise"):
            speed = row["tolerance"] / 0.25
            new |= {"speed": speed, "resting": 0.9 * speed, "upright": part == "kettle"}
            new |= {"slack": 1.8, "leeway": 1.0}
            if settings["let_go"] or name in letting_go:
                new |= {"clear": 0.16, "square": 0.35}
        else:
            pushes_straight = straight and name == "kettle"
            grasp = _frozen(2)["grasps"].get("straight_push" if pushes_straight else row["handle"])
            grasp = new["grasp"] or grasp
            new |= {"starts": [rest], "grasp": grasp and grasp | {"gain": 100.0}}
            new |= {"leeway": 1.0} if any(precise) else {}
            new |= {"resting": 0.12, "overrun": 0.06} if part == "kettle" else {}
            new |= {"course": 0.15} if pushes_straight else {}
            new |= {"overshoot": overshoot} if name in ("bottom burner", "top burner") else {}
        goal_set[name] = new
    settings |= {"preset": "default", "walk": settings["walk"] if all(precise) else 0.0}
    return {"settings": settings, "chosen": [], "scene": scene, "goal_set": goal_set}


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
    frozen = _frozen(1)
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
    observed = _frozen(1)["observation"]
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
    return [*kept, *_frozen(1)["derived"]]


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
def _frozen(version: int) -> Any:
    return json.loads(Path(__file__).with_name(f"format_{version}.json").read_bytes())
