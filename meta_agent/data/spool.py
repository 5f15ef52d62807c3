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
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from joblib.externals.loky import BrokenProcessPool

from brigade_errors import BrigadeError
from buffers import Episode, Outcome
from checkpoints.files import read_document, write_document, write_file
from meta_agent.data.generating import Demonstration, Demonstrator, Plan
from meta_agent.processes import process_pool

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


if TYPE_CHECKING:
    from wrappers.rendering.renderer import Renderer


class Recorder:
    """With `as_video` an episode's pictures are stored as an mp4, and otherwise as an array."""

    def __init__(self, plan: Plan, spool: Spool, as_video: bool) -> None:
        self._plan, self._spool, self._as_video = plan, spool, as_video
        self._demonstrator = Demonstrator(plan)
        self._renderer: Renderer | None = None
        if plan.cameras:
            from wrappers.rendering import renderer

            self._renderer = renderer.Renderer(plan.scene, *plan.size)

    def record(self, number: int) -> None:
        """Adds this round to the spool."""
        # The cameras have a generator of their own, so that they don't change the episodes.
        rng = np.random.default_rng(np.random.SeedSequence(self._plan.seed, spawn_key=[number, 1]))
        self._spool.add(number, self._demonstrator.round(number), lambda one: self._film(one, rng))

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()

    def _film(self, shown: Demonstration, rng: np.random.Generator) -> dict[str, bytes]:
        if (renderer := self._renderer) is None:
            return {}
        renderer.jitter(self._plan.jitter, rng)
        return {
            camera: self._encode(renderer.render(one, camera) for one in shown.episode.observations)
            for camera in self._plan.cameras
        }

    def _encode(self, frames: Iterable[np.ndarray]) -> bytes:
        if self._as_video:
            from meta_agent.data.formats.video import encode

            # A video has one frame for each action.
            return encode(list(frames)[:-1], 1 / self._plan.scene.step_seconds)
        np.save(content := io.BytesIO(), list(frames))
        return content.getvalue()


def record_rounds(
    numbers: Iterable[int],
    recorder: Callable[[], Recorder],
    workers: int,
    stopping: Callable[[], bool],
) -> Iterator[None]:
    """Records these rounds until it is `stopping`, and yields after each."""
    numbers = itertools.takewhile(lambda _: not stopping(), numbers)
    if workers == 1:
        with contextlib.closing(recorder()) as own:
            yield from map(own.record, numbers)
        return
    pending: set[concurrent.futures.Future[None]] = set()
    try:
        with process_pool(workers) as pool:
            while not stopping():
                more = itertools.islice(numbers, 2 * workers - len(pending))
                pending |= {pool.submit(_record, recorder, number) for number in more}
                if not pending:
                    return
                done, pending = concurrent.futures.wait(pending, 0.2, "FIRST_COMPLETED")
                yield from (job.result() for job in done)
    except BrokenProcessPool:
        if not stopping():  # a signal to the whole group ends the workers that are starting
            raise BrigadeError("a worker process died, perhaps for lack of memory") from None


_own: list[Recorder] = []
"""In a worker process, its recorder."""


def _record(recorder: Callable[[], Recorder], number: int) -> None:
    _own[:] = _own or [recorder()]
    _own[0].record(number)
