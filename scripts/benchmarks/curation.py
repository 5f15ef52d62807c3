"""How well curation finds spoiled episodes, and what that is worth to imitation."""

import itertools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import PILE_GOALS, Bench, brigade, truth
from benchmarks.spoiling import LOGGED, TUNED, UNTUNED
from buffers import Episode
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.recordings import read_recordings
from meta_agent.data.writing import write_episodes
from wrappers import GOALS
from wrappers.goals.features import Features

_PILES = {"spoiled": TUNED, "logged": LOGGED, "untuned": UNTUNED}


def curation(bench: Bench) -> Iterator[dict[str, Any]]:
    """Both methods on each pile; then imitation of what they keep, of all, and of a random part."""
    for goal, (pile, kinds) in itertools.product(PILE_GOALS, _PILES.items()):
        data, labels = bench.data(goal, kinds)
        facts, saved = {"goal": goal, "pile": pile}, bench.path("curator", goal, pile)
        shutil.rmtree(saved, ignore_errors=True)
        choices = {}
        for method, flags in (("loss", ()), ("controller", ("--save", saved))):
            figures, choices[method] = _curate(data, labels, "--seed", bench.seed, *flags)
            yield facts | {"method": method} | figures
        if kinds is UNTUNED:
            continue
        yield (
            facts | {"method": "loaded"} | _curate(*bench.data(goal, kinds, 1), "--load", saved)[0]
        )
        choices["all"] = np.ones(len(labels), bool)
        choices["random"] = np.random.default_rng(bench.seed + 1).permutation(choices["loss"])
        episodes = read_recordings([data], GOALS)[0].episodes
        for name, chosen in choices.items():
            run = bench.path("imitate", goal, pile, name)
            figures = _imitate(bench, list(itertools.compress(episodes, chosen)), run)
            yield facts | {"imitation": name, "episodes": int(chosen.sum())} | figures


def _imitate(bench: Bench, episodes: list[Episode], run: Path) -> dict[str, Any]:
    """Brigade's own imitation: its test, and its squared error on 40 other, clean episodes."""
    goal, data = episodes[0].goal, run.with_suffix(".npz")
    if not data.exists():
        write_episodes(episodes, GOALS, data, "npz", "")
    only_imitation = "--steps", 0, "--eval-episodes", 0, "--test-episodes", 0
    bench.train(run, "--goals", goal, "--demos", data, *only_imitation)
    weights = PolicyWeights.load(run)
    actor, features = weights.actor(goal), Features(weights.scene)
    errors = [
        actor(features(clean.observations[:-1], GOALS[goal], weights.controllers[goal].inputs))
        - clean.actions
        for clean in read_recordings([bench.data(goal, (), 1)[0]], GOALS)[0].episodes
    ]
    return truth(run, goal, 20) | {"error": round(np.square(np.concatenate(errors)).mean(), 4)}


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
