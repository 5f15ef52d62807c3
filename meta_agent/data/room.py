"""How much of the disk a dataset needs, with its spool."""

import contextlib
import shutil
import zlib
from pathlib import Path

from rich.filesize import decimal

from brigade_errors import argument
from meta_agent.data.formats.checks import DataError
from meta_agent.data.generating import Demonstrator
from meta_agent.data.spool import Spool
from meta_agent.data.writing import Format
from meta_agent.teacher.search import TEACHER_STEPS
from wrappers.rendering.renderer import Renderer

_SPOOLED, _WRITTEN = 550, 1300
"""About the bytes of a step without its pictures, in the spool and in a dataset of any format."""


def check_room(spool: Spool, rounds: int, form: Format, paths: list[Path]) -> None:
    """Refuses a dataset that the disk can't hold. Its `paths` will be written anew."""
    plan, (width, height) = spool.plan, spool.plan.size
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    free = shutil.disk_usage(spool.folder).free + sum(file.stat().st_size for file in files)
    most_a_step = _WRITTEN + 3 * width * height * len(plan.cameras)
    if 2 * most_a_step * TEACHER_STEPS * len(plan.goals) * rounds < free:
        return  # there is no need to measure
    if (needed := bytes_needed(spool, rounds, form)) > free:
        raise DataError(
            f"{paths[0]} needs about {decimal(needed)} of the disk, which has {decimal(free)} "
            f"free; make room, or ask for fewer {argument('episodes')} or smaller pictures"
        )


def bytes_needed(spool: Spool, rounds: int, form: Format) -> int:
    """For the dataset, and for the rounds that the spool lacks. It plays one round to see."""
    plan = spool.plan
    played = [shown.episode for shown in Demonstrator(plan).round(0)]
    steps = sum(len(one) + 1 for one in played if one.success or plan.keep_failures)
    spooled, written = _SPOOLED, _WRITTEN
    if cameras := len(plan.cameras):
        with contextlib.closing(Renderer(plan.scene, *plan.size)) as renderer:
            frames = [renderer.render(one, plan.cameras[0]) for one in played[0].observations[:2]]
        picture = len(spool.encode([*frames, frames[0]])) // (2 if spool.as_video else 3)
        packed = len(zlib.compress(frames[0].tobytes(), 1)) if form == "minari" else picture
        spooled, written = spooled + cameras * picture, written + cameras * packed
    return steps * ((rounds - len(spool.rounds())) * spooled + rounds * written)
