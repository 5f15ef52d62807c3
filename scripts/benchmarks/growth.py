"""Adding a third goal to a two-goal run, beside training the three from nothing."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, brigade
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate

_FIRST = ("microwave", "kettle")
_UNTESTED = ("--eval-episodes", 0, "--test-episodes", 0, "--workers", 1)
_ROUND, _MOST_STEPS = 5000, 40_000


def growth(bench: Bench) -> Iterator[dict[str, Any]]:
    base = bench.path("two goals")
    base.parent.mkdir(parents=True, exist_ok=True)
    bench.train(base, "--goals", *_FIRST, "--steps", 25_000, "--test-episodes", 0)
    for third in ("light switch", "slide cabinet"):
        for way in ("added", "from nothing"):
            run = bench.path(third, way)
            shutil.rmtree(run, ignore_errors=True)
            if way == "added":
                shutil.copytree(base, run)
            yield {"third": third, "way": way} | _until_reliable(run, (*_FIRST, third), bench.seed)


def _until_reliable(run: Path, goals: tuple[str, ...], seed: int) -> dict[str, Any]:
    """Tests after imitation, and then after each round of practice. Only training is timed."""
    seconds = 0.0
    for practice in range(0, _MOST_STEPS + 1, _ROUND):
        flags = "--goals", *goals, "--seed", seed, "--steps", min(practice, _ROUND), *_UNTESTED
        seconds += brigade("train", "--run-dir", run, *flags, *["--resume"] * run.exists())[1]
        result = evaluate(load_policy(run), goals, order="random", episodes=50)
        if result.held >= 0.9:
            break
    return {"seconds": seconds, "practice": practice, "held": result.held, "steps": result.steps}
