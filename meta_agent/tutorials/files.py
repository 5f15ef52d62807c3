"""Where a tutorial script keeps its recordings and its weights, in the working directory."""

from collections.abc import Iterable
from pathlib import Path

from checkpoints.run import Run
from meta_agent.control.weights import PolicyWeights
from meta_agent.tutorials.weights import FOLDERS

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
