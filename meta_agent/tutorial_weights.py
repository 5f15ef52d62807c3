"""Actors saved by the tutorial scripts, converted into weights for ours."""

import pickle
from pathlib import Path

import numpy as np
import torch

from checkpoints.files import CheckpointError
from sac.agent import FIRST_SPREAD
from wrappers.features import CENTRE, SCALE, Features
from wrappers.goals import ACTION_SIZE, OBSERVATION_SIZE, Goal

_LAYER_NAMES = (("linear1", "linear2", "mean_linear"), ("fc1", "fc2", "mu"))


def find_actor(folder: Path, goal: Goal) -> Path | None:
    """The goal's actor file in this folder, under any of the tutorials' names."""
    spellings = (goal.name.replace(" ", "_"), goal.name)
    paths = (folder / f"{kind}_{name}" for kind in ("policy", "actor") for name in spellings)
    return next((path for path in paths if path.is_file()), None)


def read_actor(path: Path, goal: Goal, features: Features) -> dict[str, np.ndarray]:
    """Weights for `SAC.load_weights` that choose the same actions from `features`.

    The spread of exploration starts afresh, since ours is bounded in another way.
    """
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        names = next(names for names in _LAYER_NAMES if f"{names[0]}.weight" in saved)
        (first, first_bias), (second, second_bias), (mean, mean_bias) = (
            (saved[f"{name}.weight"].double().numpy(), saved[f"{name}.bias"].double().numpy())
            for name in names
        )
    except (pickle.PickleError, EOFError, RuntimeError, StopIteration, LookupError, TypeError):
        raise CheckpointError(f"{path} is not a tutorial actor, or is damaged") from None
    width = OBSERVATION_SIZE + 2 * len(goal.target)
    if first.shape[1] != width or len(mean) != ACTION_SIZE:
        raise CheckpointError(
            f"{path} maps {first.shape[1]} numbers to {len(mean)}, "
            f"but an actor for the {goal.name} maps {width} to {ACTION_SIZE}"
        )
    if features.name == "full":
        first, first_bias = _on_full_features(first, first_bias, goal, features.size(goal))
    last = np.vstack((mean, np.zeros_like(mean)))
    last_bias = np.append(mean_bias, np.full(ACTION_SIZE, FIRST_SPREAD))
    layers = {0: (first, first_bias), 2: (second, second_bias), 4: (last, last_bias)}
    return {
        f"actor.layers.{number}.{part}": array.astype(np.float32)
        for number, layer in layers.items()
        for part, array in zip(("weight", "bias"), layer, strict=True)
    }


def _on_full_features(
    weight: np.ndarray, bias: np.ndarray, goal: Goal, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same first layer. The raw layout is an affine function of how `full` begins."""
    observed, achieved, desired = np.split(weight, [OBSERVATION_SIZE, -len(goal.target)], axis=1)
    observed = observed.copy()
    observed[:, goal.observed] += achieved
    widened = np.pad(observed / SCALE, ((0, 0), (0, size - OBSERVATION_SIZE)))
    return widened, bias + observed @ CENTRE + desired @ goal.target
