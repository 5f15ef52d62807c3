"""Playing and filming a plan's rounds into a spool, on all cores."""

import concurrent.futures
import contextlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from joblib.externals.loky import BrokenProcessPool

from brigade_errors import BrigadeError
from meta_agent.data.generating import Demonstration, Demonstrator, Plan
from meta_agent.data.spool import Spool
from meta_agent.processes import process_pool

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
