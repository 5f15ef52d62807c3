import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from joblib.externals.loky import BrokenProcessPool

from meta_agent.config.values import configure
from meta_agent.processes import process_pool
from meta_agent.training import pool
from meta_agent.training.state import TrainingState
from wrappers import GOALS

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


class Command:
    """A two-worker run, in a process group of its own, as a shell would start it."""

    def __init__(self, flags, folder):
        code = "import sys; from meta_agent.cli import main; sys.exit(main())"
        flags = [*flags, "--goals", "microwave", "kettle", "--workers", "2", "--eval-episodes", "0"]
        self.process = psutil.Popen(
            [sys.executable, "-c", code, "train", *flags, "--run-dir", folder],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def workers(self):
        return [one for one in self.process.children() if "--process-name" in one.cmdline()]

    def wait_for_practice(self):
        assert any("practising" in line for line in self.process.stdout)
        assert len(self.workers()) == 2

    def end_by(self, kill, pid, number):
        """Its exit status and its standard error, once all that it has started is gone too."""
        children = self.process.children(recursive=True)
        kill(pid, number)
        error = self.process.communicate(timeout=60)[1]
        deadline = time.monotonic() + 30
        while any(map(is_running, children)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return self.process.returncode, error


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def command(tiny_flags, tmp_path):
    started = Command(tiny_flags, tmp_path / "run")
    yield started
    if started.process.poll() is None:
        started.process.kill()
        started.process.communicate()


@posix
def test_a_dead_worker_is_reported(command):
    command.wait_for_practice()
    status, error = command.end_by(os.kill, command.workers()[0].pid, signal.SIGKILL)
    assert (status, error.count("\n")) == (1, 1)
    assert "worker" in error and "died" in error


@posix
def test_no_worker_outlives_its_parent_and_nothing_is_said(command):
    command.wait_for_practice()
    assert command.end_by(os.kill, command.process.pid, signal.SIGKILL) == (-signal.SIGKILL, "")


@posix
def test_sigterm_to_the_whole_group_saves_and_exits_130(command, latest, tmp_path):
    command.wait_for_practice()
    status, error = command.end_by(os.killpg, command.process.pid, signal.SIGTERM)
    assert (status, error.count("\n")) == (130, 1) and "--resume" in error
    assert latest(tmp_path / "run").facts["totals"]["episodes"] > 0


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_worker_is_deaf_to_requests_to_stop_from_its_first_moment(number, capfd):
    with process_pool(1) as processes:
        (pid,) = processes._processes
        for _ in range(2):  # while it starts, and once it has
            os.kill(pid, number)
            assert processes.submit(os.getpid).result(60) == pid
    assert capfd.readouterr().err == ""


@posix
def test_a_worker_that_dies_in_the_middle_of_an_answer_is_not_waited_for():
    def answer_by_half():
        frame = sys._getframe()
        while "result_queue" not in frame.f_locals:
            frame = frame.f_back
        frame.f_locals["result_queue"]._writer._send(b"\0\0\1\0, of which only this comes")
        os._exit(1)

    with process_pool(1) as processes, pytest.raises(BrokenProcessPool):
        processes.submit(answer_by_half).result(60)


def test_a_silent_worker_is_not_waited_on_for_ever(tiny, monkeypatch):
    state = TrainingState.fresh(configure(tiny | {"goals": ["microwave", "kettle"]}), GOALS)
    monkeypatch.setattr(pool, "SILENCE", 0.001)
    with contextlib.ExitStack() as exits, pytest.raises(pool.WorkerError, match="not answered"):
        pool.ProcessPool(state, 2, exits)


def test_a_script_with_no_main_guard_trains_on_two_workers(tiny, tmp_path, latest):
    settings = tiny | {"workers": 2, "eval_episodes": 0}
    (tmp_path / "checkpoints").mkdir()  # a data folder must not hide the package
    (tmp_path / "script.py").write_text(
        "from meta_agent import MetaAgent\n"
        "print('top of the script')\n"
        f"meta = MetaAgent(None, ['microwave', 'kettle'], **{settings})\n"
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
