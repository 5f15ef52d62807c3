"""What a tutorial script leaves in its folder: recordings, and networks to convert into ours."""

import pickle
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.control.weights import PolicyWeights
from sac.settings import FIRST_SPREAD
from wrappers.goals import Goal
from wrappers.goals.features import Features

Layer = tuple[np.ndarray, np.ndarray]

OBSERVED, ACTIONS = 59, 9
"""The sizes of an observation and an action in the tutorials, which know only the kitchen."""
_ACTOR_LAYERS = ("linear1 linear2 mean_linear", "fc1 fc2 mu")
_CRITIC_LAYERS = (
    "linear1 linear2 output1 linear4 linear5 output2",  # linear3 and linear6 are saved but unused
    "linear1 linear2 output1 linear3 linear4 output2",
    "fc1 fc2 q fc3 fc4 q2",
)
FOLDERS = ("checkpoints", "tmp")
"""Where the tutorials keep their networks, relative to their scripts."""
ACTORS, CRITICS = ("policy", "actor"), ("critic",)
TARGET_CRITICS = ("critic_target", "critc_target")  # one tutorial misspells it


def find_file(folders: Iterable[Path], goal: Goal, kinds: Sequence[str] = ACTORS) -> Path | None:
    """The goal's network in the first of these folders to have it, under any tutorial's name."""
    spellings = (goal.name.replace(" ", "_"), goal.name)
    names = [f"{kind}_{spelling}" for kind in kinds for spelling in spellings]
    paths = (folder / name for folder in folders for name in names)
    return next((path for path in paths if path.is_file()), None)


def read_actor(path: Path, goal: Goal, features: Features) -> dict[str, np.ndarray]:
    """Weights for `SAC.load_weights` that choose the same actions from `features`.

    The spread of exploration starts afresh, since ours is bounded in another way.
    """
    first, second, (mean, mean_bias) = _read(path, "actor", _ACTOR_LAYERS, _width(goal), ACTIONS)
    if features.name == "full":
        first = _on_full_features(*first, goal, features)
    elif features.name != "raw":
        raise CheckpointError(
            f"{path} reads the robot's joints, which the {features.name} observation leaves out; "
            "use the full or the raw observation"
        )
    spread = np.zeros_like(mean), np.full(ACTIONS, FIRST_SPREAD)
    last = np.vstack((mean, spread[0])), np.append(mean_bias, spread[1])
    return _named("actor.layers", [first, second, last])


def read_critic(path: Path, goal: Goal) -> dict[str, np.ndarray]:
    """Weights for critics without LayerNorm, on the raw observation."""
    layers = _read(path, "critic", _CRITIC_LAYERS, _width(goal) + ACTIONS, 1)
    return _named("critic.first", layers[:3]) | _named("critic.second", layers[3:])


def _width(goal: Goal) -> int:
    return OBSERVED + 2 * len(goal.target)


def _read(path: Path, kind: str, layouts: Sequence[str], inputs: int, outputs: int) -> list[Layer]:
    """The layers of the first layout that the file has: one or two networks of three layers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        names = next(n for n in map(str.split, layouts) if all(f"{a}.weight" in saved for a in n))
        layers = [
            (saved[f"{name}.weight"].double().numpy(), saved[f"{name}.bias"].double().numpy())
            for name in names
        ]
    except (pickle.PickleError, EOFError, OSError, RuntimeError, StopIteration, LookupError,
            TypeError, ValueError, AttributeError):  # fmt: skip
        raise CheckpointError(f"{path} is not a tutorial {kind}'s weights, or is damaged") from None
    first, second = (bias.size for _, bias in layers[:2])
    shapes = [(first, inputs), (second, first), (outputs, second)] * (len(layers) // 3)
    for name, (weight, bias), shape in zip(names, layers, shapes, strict=True):
        if (weight.shape, bias.shape) != (shape, shape[:1]):
            raise CheckpointError(
                f"{path}: {name} has shape {weight.shape}; its goal needs {shape}"
            )
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise CheckpointError(f"{path}: {name} has NaN or infinite weights")
    return layers


def _named(network: str, layers: Sequence[Layer]) -> dict[str, np.ndarray]:
    return {
        f"{network}.{2 * number}.{part}": array.astype(np.float32)
        for number, layer in enumerate(layers)
        for part, array in zip(("weight", "bias"), layer, strict=True)
    }


def _on_full_features(
    weight: np.ndarray, bias: np.ndarray, goal: Goal, features: Features
) -> Layer:
    """The first layer, for `full` features: the raw layout is an affine function of their start."""
    observed, achieved, desired = np.split(weight, [OBSERVED, -len(goal.target)], axis=1)
    observed = observed.copy()
    observed[:, goal.observed] += achieved
    widened = np.pad(observed / features.scale, ((0, 0), (0, features.size(goal) - OBSERVED)))
    return widened, bias + observed @ features.centre + desired @ goal.target


FOLDER = Path("checkpoints")
SAVED = FOLDER / "meta_agent"
"""Where `MetaAgent.save_models` writes."""
NOTHING_FOUND = (
    f"there are no weights in {SAVED.as_posix()}/, and no actor_<goal> or policy_<goal> in "
    + " or ".join(f"{name}/" for name in FOLDERS)
)


def saved_weights() -> PolicyWeights | None:
    """What `save_models` has left, if anything."""
    return PolicyWeights.load(SAVED) if Run(SAVED).best.exists() else None


def memory_files(goals: Iterable[str]) -> list[str]:
    """The recordings of these goals that lie where the tutorials keep them."""
    names = ("controller_{}_memory.npz", "human_memory_{}.npz")
    files = (FOLDER / name.format(goal.replace(" ", "_")) for goal in goals for name in names)
    return [str(file.resolve()) for file in files if file.is_file()]
