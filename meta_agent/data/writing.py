"""Writing episodes out, as tutorial files or as a Minari dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from buffers import Episode
from buffers.checks import DataError
from buffers.minari import write_minari
from buffers.tutorial import write_tutorial
from meta_agent.config.extras import require
from wrappers.goals import GoalSet
from wrappers.scene import ACTION_SIZE, OBSERVATION_SIZE

Format = Literal["npz", "minari"]


def tutorial_name(goal: str) -> str:
    return f"controller_{goal.replace(' ', '_')}_memory.npz"


def destinations(out: Path, form: Format, goals: Sequence[str]) -> list[Path]:
    """What `write_episodes` would make. It refuses to overwrite anything."""
    if form == "minari":
        require("data", "writing a Minari dataset")
    one_file = out.suffix.lower() == ".npz"
    if form == "npz" and one_file and len(goals) > 1:
        raise DataError(
            f"an .npz file holds one goal, and there are {len(goals)} ({', '.join(goals)}); "
            "give --out a folder, which gets a file for each"
        )
    paths = [out] if form == "minari" or one_file else [out / tutorial_name(g) for g in goals]
    for path in paths:
        if path.exists():
            raise DataError(f"{path} exists already; move it, or choose another --out")
    return paths


def write_episodes(
    episodes: Sequence[Episode], goal_set: GoalSet, out: Path, form: Format, about: str
) -> list[Path]:
    """Writes a Minari dataset at `out`, or a tutorial file: `out`, or one a goal in that folder."""
    goals = list(dict.fromkeys(episode.goal for episode in episodes))
    paths = destinations(out, form, goals)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    if form == "minari":
        fields = [_minari_fields(episode, goal_set) for episode in episodes]
        write_minari(out, fields, _minari_spaces(), about)
        return paths
    for path, goal in zip(paths, goals, strict=True):
        own = [episode for episode in episodes if episode.goal == goal]
        write_tutorial(path, own, goal_set[goal].observed, goal_set[goal].target)
    return paths


def _minari_fields(episode: Episode, goal_set: GoalSet) -> dict[str, Any]:
    """As in the D4RL datasets, the reward counts the goals satisfied after each step."""
    seen, last = episode.observations, np.arange(len(episode)) == len(episode) - 1
    satisfied = [goal.distance(seen[1:]) < goal.tolerance for goal in goal_set.values()]
    return {
        "observations": {"observation": seen},
        "actions": episode.actions,
        "rewards": np.sum(satisfied, axis=0, dtype=float),
        "terminations": last & episode.success,
        "truncations": last & (not episode.success),
        "infos": {} if episode.log_probs is None else {"action_log_probs": episode.log_probs},
    }


def _minari_spaces() -> dict[str, gym.Space]:
    numbers = gym.spaces.Box(-np.inf, np.inf, (OBSERVATION_SIZE,), np.float32)
    return {
        "observation_space": gym.spaces.Dict({"observation": numbers}),
        "action_space": gym.spaces.Box(-1.0, 1.0, (ACTION_SIZE,), np.float32),
    }
