"""How well curation finds spoiled episodes, and what that is worth to imitation."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import GOALS, Bench, brigade, truth
from benchmarks.spoiling import TUNED, UNTUNED
from meta_agent.demos.recordings import read_recordings
from meta_agent.demos.writing import write_episodes


def curation(bench: Bench) -> Iterator[dict[str, Any]]:
    for goal in GOALS:
        tuned, untuned = bench.data(goal, TUNED), bench.data(goal, UNTUNED)
        saved, seed = bench.path("curator", goal), ("--seed", bench.seed)
        shutil.rmtree(saved, ignore_errors=True)
        found = {
            "loss": _curate(*tuned, *seed),
            "controller": _curate(*tuned, *seed, "--save", saved),
            "loaded, other episodes": _curate(*bench.data(goal, TUNED, 1), "--load", saved),
            "loss, untuned": _curate(*untuned, *seed),
            "controller, untuned": _curate(*untuned, *seed, "--method", "controller"),
        }
        for name, (figures, _) in found.items():
            yield {"goal": goal, "method": name} | figures

        episodes, kept = read_recordings([tuned[0]])[0].episodes, found["loss"][1]
        choices = {"all": np.ones_like(kept), "kept": kept, "controller": found["controller"][1]}
        choices["random"] = np.random.default_rng(bench.seed + 1).permutation(kept)
        for name, chosen in choices.items():
            data, run = (
                bench.path("imitate", goal, f"{name}.npz"),
                bench.path("imitate", goal, name),
            )
            if not data.exists():
                write_episodes(
                    [episodes[place] for place in np.flatnonzero(chosen)], data, "npz", ""
                )
            only_imitation = "--steps", 0, "--eval-episodes", 0, "--test-episodes", 0
            bench.train(run, "--goals", goal, "--demos", data, *only_imitation)
            facts = {"goal": goal, "imitation": name, "episodes": int(chosen.sum())}
            yield facts | truth(run, goal, 20)


def _curate(data: Path, labels: np.ndarray, *flags: object) -> tuple[dict[str, Any], np.ndarray]:
    output, seconds = brigade("demos", "curate", data, "--json", *flags)
    findings = json.loads(output)
    scores, kept = np.array(findings["scores"]), np.array([e["kept"] for e in findings["episodes"]])
    clean = scores[labels == "clean"][:, None]

    def auroc(spoiled: np.ndarray) -> float:
        return round(float(np.mean(np.sign(clean - scores[spoiled]) + 1) / 2), 3)

    failed = sum(not episode["success"] for episode in findings["episodes"])
    figures = {"auroc": auroc(labels != "clean"), "seconds": seconds, "failures": failed}
    figures |= {str(kind): auroc(labels == kind) for kind in sorted(set(labels) - {"clean"})}
    figures |= {"kept": int(kept.sum()), "spoiled_kept": int(kept[labels != "clean"].sum())}
    return figures | {"holdout": next(iter(findings["holdout"].values()), None)}, kept
