import errno
import json
import math
import os
import signal

import pytest
import torch
from helpers import numbers_in, tiny_study
from torch import nn

from locascope import InputError, Results
from locascope.paper.runs import execute
from locascope.paper.runs.checkpoint import Checkpoint
from locascope.paper.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("no_figures")

TROUBLE = []


class Troubled(nn.Linear):
    def __init__(self, image_shape, outputs):
        super().__init__(math.prod(image_shape), outputs)

    def forward(self, images):
        if len(images) > 2 and TROUBLE:  # Not in the check that comes before a study.
            raise TROUBLE.pop()
        return super().forward(images.flatten(1))


def interrupt_after(monkeypatch, windows, number=signal.SIGTERM):
    """Send this process a signal once training has yielded that often."""
    train, left = execute.train, iter(range(windows, -(10**6), -1))

    def interrupted(*arguments):
        for position in train(*arguments):
            if next(left) == 0:
                signal.raise_signal(number)
            yield position

    monkeypatch.setattr(execute, "train", interrupted)


def resumable_study(**changes):
    recipe = {"epochs": 2, "batch_size": 4, "precision": "float32"} | changes.pop("recipe", {})
    return tiny_study(
        **{"networks": "vgg11", "width": 0.02, "scrambles": "td1"} | changes, recipe=recipe
    )


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "out of memory"),
        (MemoryError(), "out of memory"),
        (ZeroDivisionError("oops"), "ZeroDivisionError: oops"),
    ],
)
def test_a_failed_run_stops_no_other_and_is_tried_again(tmp_path, error, cause):
    study = tiny_study(networks=[Troubled], scrambles=["td1", "full"])
    TROUBLE.append(error)
    results = study.run(tmp_path)
    assert [run.state for run in results.runs] == ["failed", "done"]
    assert cause in results.failed[0].cause
    assert cause in results.report.read_text()
    assert [run.state for run in study.run(tmp_path).runs] == ["done", "done"]


@pytest.mark.parametrize(("task", "rate"), [("color", 100), ("object", 1000)])
def test_a_diverged_run_is_in_no_result_and_is_not_tried_again(tmp_path, task, rate):
    recipe = {"epochs": 2, "batch_size": 8, "learning_rate": rate}
    study = tiny_study(tasks=task, networks="shallow-fc", scrambles="td1", recipe=recipe)
    (run,) = (results := study.run(tmp_path)).runs
    assert (run.state, results.rows) == ("diverged", [])
    assert "1 diverged" in results.report.read_text()
    recorded = (run.folder.path / "failure.json").stat().st_mtime_ns
    study.run(tmp_path)
    assert (run.folder.path / "failure.json").stat().st_mtime_ns == recorded


@pytest.mark.parametrize(
    ("number", "windows", "changes"),
    [
        (signal.SIGINT, 0, {}),
        (signal.SIGTERM, 2, {"networks": "resnet", "recipe": {"optimizer": "adamw"}}),
        (signal.SIGUSR2, 3, {"recipe": {"fast": False}, "scrambles": "fresh2"}),
        (signal.SIGUSR1, 5, {"networks": "deep-net", "width": 0.2}),
    ],
)
def test_a_signal_saves_the_run_and_resuming_changes_no_number(
    tmp_path, monkeypatch, number, windows, changes
):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    study = resumable_study(**changes)
    study.run(tmp_path / "whole", device="cpu")
    interrupt_after(monkeypatch, windows, number)
    with pytest.raises(KeyboardInterrupt):
        study.run(tmp_path / "parts", device="cpu")
    (run,) = Results.load(tmp_path / "parts").runs
    assert run.state == "paused"
    stopped_at, starts, train = Checkpoint.load(run.folder.checkpoint).position, [], execute.train
    monkeypatch.setattr(execute, "train", lambda *given: starts.append(given[2]) or train(*given))
    study.run(tmp_path / "parts", device="cpu")
    assert starts == [stopped_at]
    assert numbers_in(tmp_path / "parts") == numbers_in(tmp_path / "whole")
    assert not {"checkpoint.safetensors", "weights.safetensors"} & {
        p.name for p in run.folder.path.iterdir()
    }


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]],
)
def test_a_damaged_checkpoint_costs_only_its_own_progress(tmp_path, monkeypatch, capsys, damage):
    study = resumable_study(networks="three-conv")
    study.run(tmp_path / "whole", device="cpu")
    interrupt_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        study.run(tmp_path / "parts", device="cpu")
    (checkpoint,) = tmp_path.glob("parts/runs/*/checkpoint.safetensors")
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    study.run(tmp_path / "parts", device="cpu")
    assert "is damaged" in capsys.readouterr().err
    assert numbers_in(tmp_path / "parts") == numbers_in(tmp_path / "whole")


def test_a_full_disk_is_named_and_costs_no_result(tmp_path, monkeypatch):
    def fill_disk(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    tiny_study(networks="three-conv", scrambles="td1").run(tmp_path)
    before = numbers_in(tmp_path)
    monkeypatch.setattr("locascope.paper.runs.checkpoint.save_file", fill_disk)
    results = tiny_study(networks="three-conv", scrambles="td1", seeds=2).run(tmp_path)
    assert "the disk is full" in results.failed[0].cause
    assert numbers_in(tmp_path) == before
    assert not list(tmp_path.rglob(".*"))


def test_a_run_is_running_only_while_its_process_lives(tmp_path):
    folder = RunFolder(tmp_path)
    folder.report_progress(0.5)
    assert folder.state() == "running"
    folder.write("progress", folder.read("progress") | {"pid": 2**22 + 1})
    assert folder.state() == "waiting"
    folder.write("progress", folder.read("progress") | {"host": "another"})
    assert folder.state() == "running"
    os.utime(tmp_path / "progress.json", (0, 0))
    assert folder.state() == "waiting"


def test_a_newer_folder_is_refused_by_name_and_left_alone(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": 99, "locascope": "9.0"}))
    for action in (tiny_study().run, Results.load):
        with pytest.raises(InputError, match=r"format 99, written by locascope 9\.0"):
            action(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["study.json"]


def test_a_run_that_killed_its_process_goes_last(tmp_path, capsys):
    study = tiny_study(networks="three-conv", scrambles=["td1", "full"])
    first, second = study.run(tmp_path).runs
    for run in (first, second):
        run.folder.remove("result")
    first.folder.report_progress(0)
    os.utime(first.folder.path / "progress.json", (0, 0))
    capsys.readouterr()
    study.run(tmp_path)
    assert "[2/2] object three-conv tree td1" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["probe", "audit"])
def test_another_kind_of_folder_is_left_alone(tmp_path, kind):
    (tmp_path / f"{kind}.json").write_text("{}")
    with pytest.raises(InputError, match=f"{kind}`. Choose another"):
        tiny_study().run(tmp_path)
