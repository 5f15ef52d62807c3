from types import SimpleNamespace

import pytest

from meta_agent import BrigadeError, MetaAgent, processes
from meta_agent.config.values import configure
from meta_agent.training import pool
from wrappers import GOALS, make_env
from wrappers.goals import Goal


@pytest.fixture
def cgroups(monkeypatch, tmp_path):
    """Stands these files in for the system's, with this process in the cgroups that `own` lists."""

    def write(own, files):
        for name, content in (files | {"own": own}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}".strip() + "\n")
        monkeypatch.setattr(processes, "_OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(processes, "_CGROUPS", tmp_path)

    return write


def test_free_memory_heeds_the_limit_of_a_job_above_the_processs_own_cgroup(cgroups):
    files = {"job/memory.max": 9000, "job/memory.stat": "anon 4000\nfile 5000"}
    cgroups(
        "0::/job/step", files | {"job/step/memory.max": "max", "job/step/memory.stat": "anon 1"}
    )
    assert processes.free_memory() == 5000
    files = {"memory/job/memory.limit_in_bytes": 7000, "memory/job/memory.stat": "total_rss 4000"}
    cgroups("5:cpu,cpuacct:/job\n4:memory:/job", files)
    assert processes.free_memory() == 3000


def test_too_many_goals_are_refused_at_once(brigade, here):
    rows = (f'[goals.g{n}]\njoint = "microwave"\nto = {-0.3 - n / 2000}\n' for n in range(257))
    (here / "many.toml").write_text("".join(rows))
    status, _, error = brigade("train", "--goal-file", "many.toml")
    assert status == 2 and "257 goals; the limit is 256" in error
    goals = [Goal.usual(f"g{n}", GOALS["microwave"].part, (-0.4,)) for n in range(257)]
    with pytest.raises(BrigadeError, match="at most 256 goals"):
        MetaAgent(make_env("microwave", physics="fast"), goals).train(episodes=1)
    assert [path.name for path in here.iterdir()] == ["many.toml"]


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
    cores, limit, asked, expected, monkeypatch, cgroups
):
    limit = limit if limit == "max" else 5000 + int(limit * 1e9)
    cgroups("0::/\n", {"memory.max": limit, "memory.stat": "anon 5000"})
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
