import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from meta_agent.config.values import configure
from meta_agent.training import pool
from meta_agent.training.state import TrainingState
from wrappers import GOALS

linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")


@pytest.fixture
def training(launch, tiny_flags, tmp_path):
    """A two-worker run under way, and its workers' ids."""
    flags = ["--goals", "microwave", "kettle", "--workers", 2, "--steps", 10**9]
    process = launch("train", *tiny_flags, *flags, "--run-dir", tmp_path / "run")
    assert any("practising" in line for line in process.stdout)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    assert len(children) == 2
    return process, list(map(int, children))


def is_running(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@linux
def test_a_dead_worker_is_reported(training):
    process, workers = training
    os.kill(workers[0], signal.SIGKILL)
    error = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "worker" in error and "died" in error and "Traceback" not in error
    assert not is_running(workers[1])


@linux
def test_no_worker_outlives_its_parent(training):
    process, workers = training
    process.kill()
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, workers))


def test_a_silent_worker_is_not_waited_on_for_ever(tiny, monkeypatch):
    state = TrainingState.fresh(configure(tiny | {"goals": ["microwave", "kettle"]}), GOALS)
    monkeypatch.setattr(pool, "SILENCE", 0.001)
    with pytest.raises(pool.WorkerError, match="not answered"):
        pool.ProcessPool(state, 2)


def test_a_script_with_no_main_guard_trains_on_two_workers(tiny, tmp_path, latest):
    (tmp_path / "checkpoints").mkdir()  # a data folder must not hide the package
    (tmp_path / "script.py").write_text(
        "from meta_agent import MetaAgent\n"
        "print('top of the script')\n"
        f"meta = MetaAgent(None, ['microwave', 'kettle'], **{tiny | {'workers': 2}})\n"
        "meta.train(episodes=8)\n"
        "assert all(agent.updates for agent in meta.agent_dict.values())\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("top of the script") == 1
    (run,) = tmp_path.glob("runs/*")
    assert latest(run).facts["totals"]["episodes"] == 8
    assert len(list(run.glob("tensorboard/*"))) == 1
