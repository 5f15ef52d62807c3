from types import SimpleNamespace

import pytest

from meta_agent import processes
from meta_agent.config.values import configure
from meta_agent.training import pool
from wrappers import GOALS


@pytest.mark.parametrize(
    ("cores", "limit", "asked", "expected"),
    [
        (16, "max", None, 7),
        (3, "max", None, 3),
        (16, 0.9, None, 2),
        (16, 0.1, None, 1),
        (1, 0.1, 4, 4),
    ],
)
def test_default_workers_fit_the_cpu_quota_and_a_containers_memory(
    cores, limit, asked, expected, monkeypatch, tmp_path
):
    used = processes.psutil.Process().memory_info().rss
    (tmp_path / "limit").write_text(limit if limit == "max" else f"{used + int(limit * 1e9)}\n")
    monkeypatch.setattr(processes, "_CONTAINER_LIMITS", [tmp_path / "limit", tmp_path / "absent"])
    monkeypatch.setattr(pool.joblib, "cpu_count", lambda: cores)
    monkeypatch.setattr(
        processes.psutil, "virtual_memory", lambda: SimpleNamespace(available=10**11)
    )
    assert pool.worker_count(configure({"goals": list(GOALS), "workers": asked})) == expected


@pytest.mark.parametrize(
    ("goals", "workers", "expected"),
    [(1, None, True), (1, 1, False), (2, None, False), (2, 4, True)],
)
def test_learning_takes_a_core_of_its_own_if_there_are_two_a_goal(
    goals, workers, expected, monkeypatch
):
    monkeypatch.setattr(pool.joblib, "cpu_count", lambda: 2)
    config = configure({"goals": list(GOALS)[:goals], "workers": workers})
    assert pool.overlaps(config) == expected
