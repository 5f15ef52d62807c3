"""A sweep's trials: every combination of the values to try, each checked before any is run."""

import functools
import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brigade_errors import SettingError, checked
from checkpoints.migrations import earlier_trial_names
from checkpoints.run import Run
from checkpoints.toml_files import parse_toml
from meta_agent.config.settings import OfflineSettings
from meta_agent.config.values import GOALS_REQUIRED, configure, flatten, resolve, settings_in
from meta_agent.data.recordings import locate
from meta_agent.rollout.randomising import randomised_scene
from meta_agent.studies.sweep.inputs import PATH_SETTINGS, check_runs, input_files, share_demos
from sac.settings import PositiveCount
from wrappers.goals import GoalError, GoalSet

Grid = dict[str, Sequence[Any]]
"""The values to try for each setting that varies."""

AXES = {"observations": "observation", "rewards": "reward"}
"""The settings that can be varied by a flag, and by a key outside any grid."""
_MAX_TRIALS = 100_000


@dataclass(frozen=True)
class Trial:
    """One run to train and test."""

    name: str
    """Its folder. It is a digest of all its settings, its goals and scene, and its input files."""
    settings: dict[str, Any]
    varied: dict[str, Any]
    """Its values of the settings that the sweep varies, the seed aside."""
    goal_set: GoalSet
    """It carries the scene's files to wherever the trial runs."""
    chosen: list[str]
    """The names of the settings that the user chose."""
    earlier_names: tuple[str, ...]
    """Its folders in sweeps that earlier releases began."""


def read_sweep_file(path: Path) -> tuple[dict[str, Any], list[Grid], Any]:
    """A TOML file's fixed settings, its grids, and its number of seeds or None."""
    content = parse_toml(path)
    seeds, grids = content.pop("seeds", None), content.pop("grid", {})
    grids = grids if isinstance(grids, list) else [grids]
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise SettingError(f"{path}: grid must be a table, [grid], or several, [[grid]]")
    shared = {key: content.pop(key) for key in AXES if key in content}
    try:
        fixed = settings_in(content, path)
    except SettingError as error:
        raise SettingError(f"{error}. Values to try go under [grid]") from None
    return fixed, [_axes([*shared.items(), *grid.items()], path) for grid in grids], seeds


def expand(
    chosen: Mapping[str, Any],
    stored: Mapping[str, Any],
    grids: Sequence[Grid],
    seeds: Any,
    goal_set: GoalSet,
) -> list[Trial]:
    """The trials of all the grids, each once. Their seeds count up from the `chosen` one.

    `stored` has the settings that lie beneath the chosen ones.
    """
    seeds = checked("seeds", PositiveCount, seeds)
    grids = [{name: _checked(name, grid[name], goal_set) for name in grid} for grid in grids]
    count = seeds * sum(math.prod(map(len, grid.values())) for grid in grids)
    if count > _MAX_TRIALS:
        raise SettingError(f"the grid has {count:,} trials; the limit is {_MAX_TRIALS:,}")
    varied = list(dict.fromkeys(name for grid in grids for name in grid))
    designs, digest = [], functools.cache(_digest)
    for grid in grids:
        for values in itertools.product(*grid.values()):
            config = resolve({**chosen, **dict(zip(grid, values, strict=True))}, stored)
            designs.append(_complete(flatten(config), goal_set))
    check_runs(designs)
    share_demos(designs, goal_set)
    first, table, trials = designs[0]["seed"], goal_set.to_table(), {}
    typed = sorted({*chosen, *varied, "seed"})
    for seed, design in itertools.product(range(first, first + seeds), designs):
        settings = design | {"seed": seed}
        digests = {key: [digest(key, path) for path in settings[key]] for key in PATH_SETTINGS}
        name, own = _name(settings | digests, table), {key: settings[key] for key in varied}
        earlier = earlier_trial_names(settings | digests, table)
        trials[name] = Trial(name, settings, own, goal_set, typed, earlier)
    return list(trials.values())


def goals_of(chosen: Mapping[str, Any], grids: Sequence[Grid], goal_set: GoalSet) -> list[str]:
    """The names of the goals that some trial has."""
    tried = [_checked("goals", grid["goals"], goal_set) for grid in grids if "goals" in grid]
    typed = [*resolve(chosen).goals, *(goal for axis in tried for goals in axis for goal in goals)]
    return list(goal_set.names(typed)) if typed else []


def _axes(entries: list[tuple[str, Any]], path: Path) -> Grid:
    grid: Grid = {}
    for key, values in entries:
        name = AXES.get(key, key)
        if name in grid:
            raise SettingError(f"{path} varies {name} twice in one grid")
        grid[name] = values
    return grid


def _checked(name: str, values: Any, goal_set: GoalSet) -> list[Any]:
    """An axis's values in the form that the settings hold them."""
    if name in ("seed", "seeds"):
        raise SettingError(f"grid entry {name}: give their number instead, as seeds = N")
    if name in ("early_stop", *vars(OfflineSettings())):
        raise SettingError(
            f"grid entry {name} has no effect: trials practise for their whole budget"
        )
    if not isinstance(values, list | tuple) or not values:
        raise SettingError(f"grid entry {name} must be a list of values to try, not {values!r}")
    axis = []
    for value in values:
        try:
            taken = flatten(configure({name: value}))[name]
            axis.append(goal_set.names(taken) if name == "goals" else taken)
        except (SettingError, GoalError) as error:
            raise SettingError(f"grid entry {name} = {value!r}: {error}") from None
        if axis[-1] in axis[:-1]:
            raise SettingError(f"grid entry {name} lists {value!r} twice")
    return axis


def _complete(settings: dict[str, Any], goal_set: GoalSet) -> dict[str, Any]:
    """A trial's settings as JSON holds them. It uses its whole budget, so it needs one."""
    if not settings["goals"]:
        raise SettingError(GOALS_REQUIRED)
    if all(settings[name] is None for name in ("minutes", "steps", "episodes")):
        raise SettingError("each trial needs a budget: give --minutes, or --steps")
    if settings["epochs"] is not None:
        raise SettingError("--epochs is for offline training; give --minutes, or --steps")
    if settings["test_episodes"] < 1:
        raise SettingError("--test-episodes must be at least 1: trials are ranked by their tests")
    randomised_scene(goal_set.scene, configure(settings).randomisation)  # this may refuse them
    changes: dict[str, Any] = {"goals": goal_set.names(settings["goals"]), "early_stop": False}
    changes["workers"] = settings["workers"] or 1  # the trials run side by side instead
    changes["demos"] = [str(locate(path)) for path in settings["demos"]]
    changes["init_from"] = [str(Run.open(run).folder.resolve()) for run in settings["init_from"]]
    return dict(json.loads(json.dumps(settings | changes)))


def _digest(setting: str, path: str) -> str:
    return hashlib.sha256(b"".join(input_files(setting, path).values())).hexdigest()


def _name(settings: Mapping[str, Any], goal_table: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([settings, goal_table], sort_keys=True).encode()).hexdigest()
    return f"{settings['observation']}_{settings['reward']}_seed{settings['seed']}_{digest[:10]}"
