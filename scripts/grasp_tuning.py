"""What the scripts for grasps share: tuning by the cross-entropy method, and writing the result."""

import dataclasses
import json
import re
from collections.abc import Callable, Sequence

import numpy as np

from meta_agent.teacher.grasps import Grasps, grasps_to_stored
from wrappers.goals import Grasp
from wrappers.kitchen import GRASPS_FILE

_SPREADS = {
    **{"yaw": 0.2, "pitch": 0.2, "roll": 0.25, "follow": 0.12, "speed": 0.12, "grip": 0.12},
    **{"side": 0.005, "back": 0.005, "height": 0.02, "short": 0.008, "width": 0.008},
    **{"stand_off": 0.02, "lift": 0.015},
}
"""How far the first generation strays. Those in `_SCALED` vary by `_SHARE` of themselves."""
_SCALED, _SHARE = ("lead", "gain", "pivot"), 0.25
_BOUNDS = {"follow": (0, 1), "speed": (0.5, 1.3), "stand_off": (0.03, 0.15), "grip": (0.2, 1)}
_GENERATIONS, _POPULATION, _ELITE = 9, 24, 6


def tune(
    centre: Grasp,
    costs: Callable[[list[Grasp]], Sequence[float]],
    rng: np.random.Generator,
    spreads: dict[str, float] | None = None,
) -> Grasp:
    """A grasp near `centre` with a low cost. `costs` tries some grasps from the same starts.

    `spreads` replaces some of the usual ones.
    """
    for generation in range(_GENERATIONS):
        sizes = {key: 0.9**generation * size for key, size in (_SPREADS | (spreads or {})).items()}
        field = [_varied(centre, sizes, 0.9**generation * _SHARE, rng) for _ in range(_POPULATION)]
        elite = [vars(field[i]) for i in np.argsort(costs(field))[:_ELITE]]
        numbers = dataclasses.asdict(centre)
        for key in (*_SPREADS, *_SCALED):
            numbers[key] = round(float(np.mean([one[key] for one in elite])), 3)
        centre = Grasp(**numbers)
    return centre


def _varied(grasp: Grasp, sizes: dict[str, float], share: float, rng: np.random.Generator) -> Grasp:
    numbers = dataclasses.asdict(grasp)
    for key, size in sizes.items():
        value = numbers[key] + rng.normal(0.0, size)
        numbers[key] = float(np.clip(value, *_BOUNDS.get(key, (-np.inf, np.inf))))
    for key in _SCALED:
        numbers[key] *= np.exp(rng.normal(0.0, share))
    return Grasp(**numbers)


def write_shipped(grasps: Grasps) -> None:
    """Replaces those that ship. Each grasp and each approach gets a line."""
    text = json.dumps(grasps_to_stored(grasps))
    lines = re.sub(r' ?(\{"(?:yaw|origin)"|"\w+": \{"grasps")', r"\n\1", text)
    GRASPS_FILE.write_text(f"{lines}\n")
