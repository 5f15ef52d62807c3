"""How good offline training is, and how well the estimators rank checkpoints."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import PILE_GOALS, Bench, brigade, truth
from benchmarks.spoiling import LOGGED, TUNED
from buffers import Episode, Outcome
from checkpoints.run import Run
from meta_agent.control.policy import load_policy
from meta_agent.data.writing import write_episodes
from meta_agent.studies.offline.assessing import SPREAD, clipped_log_density
from wrappers import GOALS, make_env

Checkpoint = tuple[str, str]
_SHORT_EPOCH = {"microwave": 150, "slide cabinet": 40}
"""Six such epochs about span a goal's learning, so that the checkpoints vary in quality."""


def training(bench: Bench) -> Iterator[dict[str, Any]]:
    """Two minutes on 40 episodes, clean or spoiled; then 50 test episodes of `best`."""
    for goal in PILE_GOALS:
        for name, kinds in (("clean", ()), ("spoiled", TUNED), ("logged", LOGGED)):
            run, (data, _) = bench.path("offline", goal, name), bench.data(goal, kinds)
            seconds = bench.train(run, "--offline", "--demos", data, "--minutes", 2)
            facts = {"goal": goal, "data": name, "seconds": seconds}
            yield facts | {"epochs": len(Run(run).epochs())} | truth(run, goal, 50)


def ranking(bench: Bench) -> Iterator[dict[str, Any]]:
    """Fourteen offline epochs, and two controllers that have practised, judged by three piles."""
    for goal in PILE_GOALS:
        offline = []
        for name, kinds, flags in (
            ("short", (), ("--epochs", 6, "--epoch-updates", _SHORT_EPOCH[goal])),
            ("long", TUNED, ("--epochs", 5, "--epoch-updates", 800)),
            ("loose", (), ("--epochs", 3, "--epoch-updates", 800, "--offline-imitation", 0.7)),
        ):
            run, (data, _) = bench.path("rank", goal, name), bench.data(goal, kinds)
            bench.train(run, "--offline", "--demos", data, "--test-episodes", 0, *flags)
            offline += [(str(run), str(epoch)) for epoch in Run(run).epochs()]
        run, untested = bench.path("rank", goal, "online"), ("--eval-episodes", 0)
        bench.train(run, "--goals", goal, "--steps", 8000, *untested, "--test-episodes", 0)
        everything = [*offline, (str(run), "best"), ("pretrained", "best")]
        returns = {one: truth(one[0], goal, 10, one[1])["return"] for one in everything}
        runs = list(dict.fromkeys(run for run, _ in everything))
        clean, spoiled = bench.data(goal, (), 1)[0], bench.data(goal, TUNED, 1)[0]
        played = _played(bench, goal, everything)
        for pile, options in (
            ("clean", ("--demos", clean)),
            ("spoiled", ("--demos", spoiled)),
            ("played", ("--demos", played, "--caution", 0)),
        ):
            rows = json.loads(brigade("rank", *runs, *options, "--json")[0])["checkpoints"]
            found = {(row.pop("run"), row.pop("checkpoint")): row for row in rows}
            for name, chosen in (("offline", offline), ("all", everything)):
                values = [returns[one] for one in chosen]
                facts = {"goal": goal, "pile": pile, "checkpoints": name, "returns": values}
                yield facts | _agreement([found[one] for one in chosen], np.array(values))


def _played(bench: Bench, goal: str, checkpoints: list[Checkpoint]) -> Path:
    """Three noisy episodes of each checkpoint, up to 80 steps long, with their probabilities."""
    path, env = bench.path("played", f"{goal}.npz"), make_env(goal)
    rng = np.random.default_rng(bench.seed)
    episodes = []
    for run, checkpoint in [] if path.exists() else 3 * checkpoints:
        policy = load_policy(run, checkpoint=checkpoint, recovery=False)
        policy.reset([goal])
        seen = [env.reset(seed=int(rng.integers(9000)))[1]["observation"]]
        means: list[np.ndarray] = []
        actions, done = [], False
        while not done and len(means) < 80:
            means.append(policy.act(seen[-1]))
            actions.append(np.clip(rng.normal(means[-1], SPREAD), -1, 1))
            _, _, done, _, info = env.step(actions[-1])
            seen.append(info["observation"])
        log_probs = clipped_log_density(np.array(actions), np.array(means), SPREAD)
        episodes.append(
            Episode(goal, np.array(seen), np.array(actions), Outcome(done), done, log_probs)
        )
    if episodes:
        write_episodes(episodes, GOALS, path, "npz", "")
    return path


def _agreement(rows: list[dict[str, Any]], returns: np.ndarray) -> dict[str, Any]:
    """For each estimator: Spearman's correlation with the returns, its first choice's share of the
    best return, and the share of its estimates that are marked unreliable."""
    figures = {}
    for name in rows[0].keys() - {"weights"}:
        values = np.array([row[name]["value"] for row in rows])
        spearman = np.corrcoef(_ranks(values), _ranks(returns))[0, 1]
        marked = np.mean([row[name]["unreliable"] for row in rows])
        figures[name] = np.round(
            [spearman, returns[values.argmax()] / returns.max(), marked], 2
        ).tolist()
    return figures


def _ranks(values: np.ndarray) -> np.ndarray:
    return (values[:, None] > values).sum(axis=1) + (values[:, None] == values).sum(axis=1) / 2
