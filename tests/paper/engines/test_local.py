import math
import os
import random
import signal
import time

import pytest
from helpers import numbers_in, tiny_study
from torch import nn

from locascope import Local, Results
from locascope.paper.runs.engines import local

KILLS = int(os.environ.get("LOCASCOPE_TEST_KILLS", 3))


def test_sigkill_at_random_moments_changes_no_number(trial, tmp_path):
    """Each kill comes at a random moment after the process has begun to write."""
    chance, kills, attempt = random.Random(0), 0, 0
    while kills < KILLS:
        output, attempt = tmp_path / str(attempt), attempt + 1
        while True:
            (output / "samples.npz").unlink(missing_ok=True)
            with trial.start(output, "--workers", "1") as process:
                if kills < KILLS:
                    trial.wait_for((output / "samples.npz").exists)
                    time.sleep(chance.uniform(0, 2.5))
                    process.kill()
            if process.returncode == 0:
                break
            assert process.returncode == -signal.SIGKILL
            kills += 1
        assert numbers_in(output) == trial.expected
        assert not list(output.glob("runs/*/.*")) + list(output.glob("runs/*/checkpoint*"))


def test_a_pool_saves_on_sigterm_and_two_commands_share_its_folder(trial, tmp_path):
    output = tmp_path / "out"
    with trial.start(output, "--workers", "2") as pool:
        trial.wait_for(lambda: list(output.glob("runs/*/checkpoint.safetensors")))
        assert "running" in {run.state for run in Results.load(output).runs}
        pool.terminate()
    assert pool.returncode == 128 + signal.SIGTERM
    states = {run.state for run in Results.load(output).runs}
    assert "paused" in states
    assert not states & {"running", "failed"}
    with (
        trial.start(output, "--workers", "2") as pool,
        trial.start(output, "--workers", "1") as other,
    ):
        pass
    assert (pool.returncode, other.returncode) == (0, 0)
    assert numbers_in(output) == trial.expected


@pytest.mark.usefixtures("no_figures")
def test_a_dead_worker_fails_only_its_run(tmp_path):
    parent = os.getpid()

    def doomed(image_shape, outputs):
        if os.getpid() != parent:
            print("what a network prints is no reply")
            os.kill(os.getpid(), signal.SIGKILL)
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(image_shape), outputs))

    study = tiny_study(networks=[doomed, "three-conv", "shallow-fc"], scrambles="td1")
    results = study.run(tmp_path, engine=Local(workers=2), device="cpu")
    assert [run.state for run in results.runs] == ["failed", "done", "done"]
    assert "out of memory" in results.failed[0].cause


@pytest.mark.parametrize(
    ("cores", "options", "runs", "expected"),
    [
        (2, {}, 10, (1, 2)),
        (16, {}, 10, (4, 4)),
        (16, {}, 2, (2, 8)),
        (16, {"threads": 2}, 99, (8, 2)),
        (8, {"workers": 3}, 9, (3, 2)),
    ],
)
def test_cores_are_never_oversubscribed(monkeypatch, cores, options, runs, expected):
    monkeypatch.setattr(local, "usable_cores", lambda: cores)
    monkeypatch.setattr(local, "_room_for_workers", lambda: 99)
    devices, threads = Local(**options).layout("cpu", runs)
    assert (len(devices), threads) == expected


def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setattr(local, "choose_device", lambda name: local.torch.device(name or "cuda:0"))
    monkeypatch.setattr(local.torch.cuda, "device_count", lambda: 3)
    assert Local().layout(None, 10)[0] == ["cuda:0", "cuda:1", "cuda:2"]
    assert Local().layout("cuda:1", 10)[0] == ["cuda:1"]
