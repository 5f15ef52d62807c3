"""Playing and filming a dataset's rounds on all cores, into a hidden folder where they wait.

Each round is a folder that appears in one step, so a crash or a full disk costs only the rounds
under way. The dataset is written from here, and can be written again.
"""

import concurrent.futures
import contextlib
import io
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from buffers import Episode, Outcome
from checkpoints.files import read_document, write_document, write_file
from meta_agent.console import tracked
from meta_agent.data.generating import Demonstration, Demonstrator, Plan
from meta_agent.processes import noticing_death, process_pool
from wrappers.rendering.screen import Screen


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
    """Failed attempts are always counted, but their arrays are kept only if the plan says so."""

    folder: Path
    plan: Plan
    as_video: bool = False
    """Whether an episode's pictures are stored as an mp4, and not as an array."""

    def rounds(self) -> list[int]:
        """The numbers of those that have been played. Several workers may leave gaps."""
        return sorted(int(path.name) for path in self.folder.glob("[0-9]*"))

    def attempts(self) -> Iterator[Spooled]:
        for number in self.rounds():
            folder = self.folder / str(number)
            for place, facts in enumerate(read_document(folder / "round.json")["attempts"]):
                yield Spooled(**facts, stem=folder / str(place))

    def episodes(self) -> Iterator[Spooled]:
        """Those of the attempts that belong in the dataset."""
        return (one for one in self.attempts() if self.plan.keep_failures or one.success)

    def encode(self, frames: list[np.ndarray]) -> bytes:
        """The content of a file of pictures."""
        if self.as_video:
            from meta_agent.data.formats.video import encode

            return encode(frames[:-1], self.plan.fps)  # a video has one frame for each action
        np.save(content := io.BytesIO(), frames)
        return content.getvalue()

    def remove(self) -> None:
        """Renames it first, so that a kill can't leave half a spool to go on from."""
        removed = self.folder.with_suffix(".removed")
        shutil.rmtree(removed, ignore_errors=True)
        shutil.rmtree(self.folder.rename(removed))


class Recorder:
    """Plays and films rounds. A process needs only one."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._plan = spool, spool.plan
        self._demonstrator = Demonstrator(plan := spool.plan)
        self._screen = Screen(plan.scene, None, plan.cameras, plan.size)

    def record(self, number: int) -> None:
        """Adds this round to the spool."""
        # The cameras have a generator of their own, so that they don't change the episodes.
        rng = np.random.default_rng(np.random.SeedSequence(self._plan.seed, spawn_key=[number, 1]))
        finished, attempts = self._spool.folder / str(number), []
        with tempfile.TemporaryDirectory(prefix="partial", dir=self._spool.folder) as partial:
            (folder := Path(partial, "round")).mkdir()
            for place, shown in enumerate(self._demonstrator.round(number)):
                episode = shown.episode
                facts = {"goal": episode.goal, "outcome": episode.outcome, "steps": len(episode)}
                attempts.append(facts | {"seed": shown.seed, "instruction": shown.instruction})
                if self._plan.keep_failures or episode.success:
                    self._store(shown, folder / str(place), rng)
            write_document(folder / "round.json", {"attempts": attempts})
            if not finished.is_dir():  # a worker of a killed command may have finished it
                folder.rename(finished)

    def close(self) -> None:
        self._screen.close()

    def _store(self, shown: Demonstration, stem: Path, rng: np.random.Generator) -> None:
        """Writes the attempt's arrays, and a file of pictures for each camera."""
        seen = shown.episode.observations
        arrays = {"observations": seen, "actions": shown.episode.actions, "states": shown.states}
        write_file(stem.with_suffix(".safetensors"), safetensors.numpy.save(arrays))
        self._screen.randomise(self._plan.jitter, self._plan.vary_looks, rng)
        for camera in self._plan.cameras:
            frames = [self._screen.picture(one, camera) for one in seen]
            write_file(stem.with_suffix(f".{camera}"), self._spool.encode(frames))


def record_rounds(spool: Spool, rounds: int, workers: int, stopping: Callable[[], bool]) -> None:
    """Plays the first rounds that the spool lacks, with a progress bar, until it has so many or is
    `stopping`."""
    played = spool.rounds()
    missing = sorted(set(range(rounds)) - set(played))[: rounds - len(played)]
    recording = _recording(spool, missing, min(workers, len(missing)), stopping)
    for _ in tracked(recording, "episodes of each goal", len(missing)):
        pass


def _recording(
    spool: Spool, numbers: Iterable[int], workers: int, stopping: Callable[[], bool]
) -> Iterator[None]:
    """Yields after each round."""
    numbers = itertools.takewhile(lambda _: not stopping(), numbers)
    if workers <= 1:
        with contextlib.closing(Recorder(spool)) as own:
            yield from map(own.record, numbers)
        return
    pending: set[concurrent.futures.Future[None]] = set()
    with noticing_death(stopping), process_pool(workers) as pool:
        while not stopping():
            more = itertools.islice(numbers, 2 * workers - len(pending))
            pending |= {pool.submit(_record, spool, number) for number in more}
            if not pending:
                return
            done, pending = concurrent.futures.wait(pending, 0.2, "FIRST_COMPLETED")
            yield from (job.result() for job in done)


_own: list[Recorder] = []
"""In a worker process, its recorder."""


def _record(spool: Spool, number: int) -> None:
    _own[:] = _own or [Recorder(spool)]
    _own[0].record(number)
