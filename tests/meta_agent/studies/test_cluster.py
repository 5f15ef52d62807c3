import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from checkpoints.run import Run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def node(monkeypatch):
    """Starts one-core Ray nodes on loopback. Gives each one's process and its own scratch folder."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # listen on loopback alone
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with contextlib.ExitStack() as stack:

        def start(*flags):
            # Short paths, since Ray puts sockets in them.
            scratch = Path(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
            command += ["--object-store-memory=100000000", "--disable-usage-stats", *flags]
            process = subprocess.Popen(
                command,
                env=os.environ | {"TMPDIR": str(scratch), "PYTHONUNBUFFERED": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
            stack.callback(kill, process)
            said = ""
            while "runtime started" not in said:
                said += (line := process.stdout.readline())
                assert line, said
            return process, scratch

        yield start


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    process.stdout.close()


def test_killing_one_of_two_nodes_loses_no_trial(node, launch, shown, saved, tmp_path):
    address = f"127.0.0.1:{(port := free_port())}"
    quick = '{"health_check_period_ms": 500, "health_check_failure_threshold": 4}'
    node("--head", f"--port={port}", "--include-dashboard=false", f"--system-config={quick}")
    victim, scratch = node(f"--address={address}")
    data = saved(shown[:2])
    flags = ["--goals", "microwave", "--init-from", "pretrained", "--demos", data, "--seeds", 2]
    flags += ["--steps", 30, "--eval-episodes", 0, "--test-episodes", 1, "--json"]
    sweep = launch("sweep", *flags, "--ray", address, "--run-dir", tmp_path / "sweep")
    while not list(scratch.glob("brigade-trial-*/run")):
        assert sweep.poll() is None, sweep.stderr.read()
        time.sleep(0.05)
    data.unlink()  # the nodes must not need this machine's files
    kill(victim)
    out, err = sweep.communicate(timeout=300)
    assert sweep.returncode == 0 and "Retry 1 of 4" in err, err
    trials = json.loads(out)["trials"]
    assert sorted((row["seed"], row["status"]) for row in trials) == [
        (0, "finished"),
        (1, "finished"),
    ]
    for row in trials:
        facts = Run(tmp_path / "sweep" / row["run"]).latest.load().facts
        assert (facts["totals"]["steps"], facts["goals"]["microwave"]["recorded"]) == (30, 2)


def test_an_address_where_nothing_listens_is_refused(brigade, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    flags = "--goals", "kettle", "--steps", 1, "--run-dir", tmp_path
    status, _, err = brigade("sweep", *flags, "--ray", address)
    assert status == 2 and f"--ray {address}: no cluster answers" in err
