import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import requests

from checkpoints.run import Run
from meta_agent.studies.sweep.cluster import LOOPBACK_ONLY

TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

size = {"num_cpus": 1, "object_store_memory": 10**8}
quick = {"health_check_period_ms": 1000}
cluster = Cluster()
try:
    cluster.add_node(**size, include_dashboard=False, _system_config=quick)
    second = cluster.add_node(**size)
    cluster.wait_for_nodes()
    print("address", cluster.address, flush=True)
    if sys.stdin.readline():
        cluster.remove_node(second, allow_graceful=False)
        sys.stdin.read()
finally:
    cluster.shutdown()
"""


@pytest.fixture
def cluster(monkeypatch):
    """Two one-core Ray nodes on loopback: their address, scratch folder, and a way to kill one."""
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,  # short, for sockets
        subprocess.Popen(
            [sys.executable, "-c", TWO_NODES],
            env=os.environ | {"TMPDIR": scratch},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as nodes,
    ):
        address = next(line.split()[1] for line in nodes.stdout if line.startswith("address"))
        assert address.startswith("127.0.0.1:")
        yield address, Path(scratch), lambda: print("kill", file=nodes.stdin, flush=True)


def test_killing_one_of_two_nodes_loses_no_trial(cluster, launch, shown, saved, tmp_path):
    address, scratch, kill_one = cluster
    data = saved(shown[:2])
    flags = ["--goals", "microwave", "--init-from", "pretrained", "--demos", data, "--seeds", 2]
    flags += ["--steps", 30, "--eval-episodes", 0, "--test-episodes", 1, "--json"]
    sweep = launch("sweep", *flags, "--ray", address, "--run-dir", tmp_path / "sweep")
    deadline = time.monotonic() + 200
    while len(list(scratch.glob("brigade-trial-*/run"))) < 2:
        assert sweep.poll() is None, sweep.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    data.unlink()  # the nodes must not need this machine's files
    kill_one()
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


def test_a_local_clusters_requests_to_other_machines_go_nowhere(monkeypatch):
    """Ray makes them with `requests`, which is only asked here where it would send one."""
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    proxies = requests.utils.get_environ_proxies("http://elsewhere.invalid")
    assert proxies["http"] == proxies["https"] == "http://127.0.0.1:0"
    assert not requests.utils.get_environ_proxies("http://127.0.0.1:6379")


def test_an_address_where_nothing_listens_is_refused(brigade, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    flags = "--goals", "kettle", "--steps", 1, "--run-dir", tmp_path
    status, _, err = brigade("sweep", *flags, "--ray", address)
    assert status == 2 and f"--ray {address}: no cluster answers" in err
