import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from helpers import numbers_in

pytest.importorskip("ray")

# In a process of its own, so that Ray's threads and warnings stay out of the other tests.
TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "num_gpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every part on loopback.
    monkeypatch.setenv("RAY_worker_niceness", "0")  # At Ray's 15, a busy machine starves them.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], **pipes) as cluster:
        yield cluster.stdout.readline().strip()


def test_two_nodes_and_a_killed_worker_give_the_same_numbers(trial, address, tmp_path):
    output = tmp_path / "out"
    with trial.start(output, "--engine", "ray", "--address", address, "--gpus", "0.5") as process:
        checkpoint = trial.wait_for(
            lambda: next(output.glob("runs/*/checkpoint.safetensors"), None)
        )
        os.kill(
            json.loads(checkpoint.with_name("progress.json").read_text())["pid"], signal.SIGKILL
        )
        assert not checkpoint.with_name("result.json").exists()
    assert process.returncode == 0
    assert numbers_in(output) == trial.expected


def test_an_address_where_nothing_listens_is_bad_input(trial, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with trial.start(tmp_path / "out", "--engine", "ray", "--address", address) as process:
            assert process.wait() == 2
