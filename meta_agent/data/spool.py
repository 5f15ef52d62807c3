"""The hidden folder in which a dataset's episodes wait until the last one has been played.

Each round is a folder that appears in one step, so a crash or a full disk costs only the rounds
under way. The dataset is written from here, and can be written again.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from buffers import Episode, Outcome
from checkpoints.files import read_document, write_document, write_file
from meta_agent.data.generating import Demonstration

Film = Callable[[Demonstration], dict[str, bytes]]
"""Gives an episode's pictures: for each camera, the content of a file."""


@dataclass(frozen=True)
class Spooled:
    """An attempt in the spool. Its arrays are read only when they are asked for."""

    goal: str
    outcome: int
    steps: int
    seed: int
    instruction: str
    stem: Path

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    def load(self) -> tuple[Episode, np.ndarray]:
        """The episode, and the simulator's states."""
        arrays = safetensors.numpy.load(self.stem.with_suffix(".safetensors").read_bytes())
        parts = arrays["observations"], arrays["actions"], Outcome(self.outcome), self.success
        return Episode(self.goal, *parts), arrays["states"]

    def pictures(self, camera: str) -> Path:
        return self.stem.with_suffix(f".{camera}")


@dataclass(frozen=True)
class Spool:
    """Failed attempts are always counted, but their arrays are kept only with `keep_failures`."""

    folder: Path
    keep_failures: bool

    def rounds(self) -> list[int]:
        """The numbers of those that have been played. Several workers may leave gaps."""
        return sorted(int(path.name) for path in self.folder.glob("[0-9]*"))

    def has(self, number: int) -> bool:
        """Whether this round has been played."""
        return (self.folder / str(number)).is_dir()

    def add(self, number: int, attempts: Iterable[Demonstration], film: Film) -> None:
        """Stores a round."""
        with tempfile.TemporaryDirectory(prefix="partial", dir=self.folder) as partial:
            (folder := Path(partial, "round")).mkdir()
            facts = []
            for place, shown in enumerate(attempts):
                facts.append(_facts(shown))
                if self.keep_failures or shown.episode.success:
                    for suffix, content in ({"safetensors": _arrays(shown)} | film(shown)).items():
                        write_file(folder / f"{place}.{suffix}", content)
            write_document(folder / "round.json", {"attempts": facts})
            if not self.has(number):  # a worker of a killed command may have finished it
                folder.rename(self.folder / str(number))

    def attempts(self) -> Iterator[Spooled]:
        for number in self.rounds():
            folder = self.folder / str(number)
            for place, facts in enumerate(read_document(folder / "round.json")["attempts"]):
                yield Spooled(**facts, stem=folder / str(place))

    def episodes(self) -> Iterator[Spooled]:
        """Those of the attempts that belong in the dataset."""
        return (one for one in self.attempts() if self.keep_failures or one.success)

    def remove(self) -> None:
        """Renames it first, so that a kill can't leave half a spool to go on from."""
        removed = self.folder.with_suffix(".removed")
        shutil.rmtree(removed, ignore_errors=True)
        shutil.rmtree(self.folder.rename(removed))


def _facts(shown: Demonstration) -> dict[str, Any]:
    episode = shown.episode
    facts = {"goal": episode.goal, "outcome": int(episode.outcome), "steps": len(episode)}
    return facts | {"seed": shown.seed, "instruction": shown.instruction}


def _arrays(shown: Demonstration) -> bytes:
    arrays = {"observations": shown.episode.observations, "actions": shown.episode.actions}
    return safetensors.numpy.save(arrays | {"states": shown.states})
