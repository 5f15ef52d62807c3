"""Brigade's speed beside its peers'. docs/performance.md has the method."""

import json
import os
import platform
import sys
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Any, Literal

import tyro
from threadpoolctl import threadpool_info

Part = Literal[
    "update",
    "simulation",
    "workers",
    "scale",
    "race",
    "teacher",
    "drawing",
    "sentences",
    "play",
    "cuda",
    "seven",
    "two",
]


@dataclass(frozen=True)
class Benchmark:
    """Measure Brigade beside Stable-Baselines3 and the stock kitchen. Keep the machine idle."""

    quick: bool = False
    """Only the update, simulation and workers ratios, in under a minute."""
    only: tuple[Part, ...] = ()
    """Only these parts. Two must be named: `play` takes half an hour and needs Chromium, and
    `cuda` needs a GPU."""
    sbx_python: Path | None = None
    """The Python of an environment that has sbx-rl, for `sbx_ratio`. This needs Linux."""
    baseline: Path | None = None
    """A checkout of another release, for the parts `seven` and `two`."""
    json: bool = False
    """Print one JSON object and nothing else."""


def main() -> int:
    command = tyro.cli(Benchmark)
    if util.find_spec("stable_baselines3") is None:
        print('The benchmark needs the bench extra: pip install ".[bench]"', file=sys.stderr)
        return 2
    if command.sbx_python and not command.sbx_python.is_file():
        print(f"--sbx-python: there is no program at {command.sbx_python}", file=sys.stderr)
        return 2
    if command.baseline and not (command.baseline / "meta_agent").is_dir():
        print(f"--baseline: {command.baseline} is no checkout of Brigade", file=sys.stderr)
        return 2
    if not command.baseline and {"seven", "two"} & set(command.only):
        print("The parts seven and two need --baseline.", file=sys.stderr)
        return 2
    from benchmarks import baseline, race, rates, sentences, teacher

    from meta_agent.processes import one_thread

    seconds = 0.3 if command.quick else 1.5
    parts = {
        "update": lambda: rates.update(seconds, command.sbx_python),
        "simulation": lambda: rates.simulation(seconds),
        "workers": lambda: rates.workers(3 * seconds),
        "scale": lambda: rates.scale(seconds),
        "race": race.race,
        "teacher": teacher.by_pair,
        "drawing": lambda: rates.drawing(seconds),
        "sentences": sentences.held_out,
    }
    if "play" in command.only:
        from benchmarks import live

        parts["play"] = lambda: live.start() | live.soak()
    if "cuda" in command.only:
        parts["cuda"] = lambda: rates.cuda(seconds)
    if other := command.baseline:
        parts["seven"] = lambda: baseline.seven_goals(other)
        parts["two"] = lambda: baseline.two_goals(other)
    figures: dict[str, Any] = {"machine": platform.platform(), "cores": os.cpu_count()}
    figures |= {name: metadata.version(name) for name in ("torch", "mujoco", "stable-baselines3")}
    blas = (library for library in threadpool_info() if library["user_api"] == "blas")
    figures["blas_kernels"] = sorted({one.get("architecture", one["prefix"]) for one in blas})
    with one_thread():
        for name in command.only or list(parts)[: 3 if command.quick else None]:
            print(f"Measuring: {name}", file=sys.stderr)
            figures |= parts[name]()
    if command.json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:40}{value}" for name, value in figures.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
