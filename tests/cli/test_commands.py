import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import noise, save_classes, save_image, save_npz, tiny_data
from PIL import Image

from locascope import Scramble
from locascope.paper.runs.estimate import Pace

STUDY = (
    'data = "d.npz"\nnetworks = "three-conv"\nscrambles = ["none", "full"]\n[recipe]\nepochs = 1\n'
)


@pytest.fixture
def study(tmp_path):
    save_npz(tmp_path / "d.npz", tiny_data(train=30, test=9))
    (tmp_path / "s.toml").write_text(STUDY)
    return tmp_path / "s.toml"


@pytest.mark.parametrize("words", [["--help"], ["probe", "--help"], ["status", "."]])
def test_quick_commands_import_nothing_heavy(words, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "locascope", *words]
    log = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "matplotlib"}


@pytest.mark.usefixtures("no_figures")
def test_run_status_and_report(command, study, tmp_path):
    assert "2 runs, 2 to do" in command("run", study, "--dry-run").stdout
    assert not (tmp_path / "runs").exists()
    first = command("run", study)
    assert (first.exit_code, first.stdout.splitlines()[-1]) == (0, "Report: runs/s/report.html")
    assert "0 of 2 runs to do" in command("run", study).stderr
    assert "2 runs, 0 to do" in command("run", study, "--dry-run").stdout
    assert "2 of 2 runs done" in command("status", "runs/s").stdout
    (tmp_path / "runs/s/results.csv").unlink()
    assert command("report", "runs/s").stdout == first.stdout
    assert (tmp_path / "runs/s/results.csv").exists()


@pytest.mark.usefixtures("no_figures")
def test_a_diverged_run_makes_the_status_1(command, study):
    study.write_text('tasks = "color"\n' + STUDY + "learning_rate = 1e6\nbatch_size = 2")
    done = command("run", study)
    assert (done.exit_code, "Lower the learning rate" in done.stdout) == (1, True)


def test_the_papers_dry_run_needs_no_network(command, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *given: pytest.fail("it connected"))
    monkeypatch.setattr(
        "locascope.paper.study.forecast.measure_pace", lambda *given: Pace(0, 1e-3, 0, 0, 0)
    )
    lines = command("run", "paper", "--dry-run").stdout.splitlines()
    assert sum(" seed " in line for line in lines) == 1005
    assert "49.5 days" in lines[-3]  # 85,500 epochs of 50 seconds.


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "papr"], "Did you mean 'paper'"),
        (["run", "s.toml", "--data", "cifar-10"], "Did you mean 'cifar10'"),
        (["run", "s.toml", "--engine", "slrum"], "Did you mean 'slurm'"),
        (["run", "s.toml", "--detach"], "add --engine slurm"),
        (["run", "s.toml", "--device", "gpu"], "cannot be used"),
        (["run", "s.toml", "-o", "d.npz"], "Cannot write to the folder"),
        (["status", "."], "not an output folder"),
        (["report", "absent"], "not an output folder"),
        (["inspect", "s.toml"], "is not a dataset"),
        (["inspect", "d.npz", "--size", "big"], "size must be"),
        (["probe", "d.npz", "--minutes", "0"], "above 0"),
        (["render", "textures", "d.npz", "-o", "x.npz"], "Did you mean 'texture'"),
        (["render", "stylized", "d.npz", "-o", "x.npz", "--styles", "art"], "no folder of styles"),
        (["scramble", "s.toml", "-o", "x.png"], "Give an image file"),
        (["audit", "vgg11", "d.npz"], "names no trained model"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, study, words, message):
    refused = command(*words)
    assert refused.exit_code == 2
    assert message in refused.stderr
    assert len(refused.stderr.splitlines()) == 1


def test_scramble_writes_a_picture_and_undoes_it(command, tmp_path):
    (pixels,) = noise(1, (16, 24, 3))
    save_image(tmp_path / "a.png", pixels)
    command("scramble", "a.png", "--scramble", "td2", "--family", "free", "-o", "b.png")
    command(
        "scramble", "b.png", "--scramble", "td2", "--family", "free", "-o", "c.png", "--inverse"
    )
    expected = Scramble("td2", (16, 24), "free")(torch.from_numpy(pixels).permute(2, 0, 1))
    assert np.array_equal(Image.open(tmp_path / "b.png"), expected.permute(1, 2, 0))
    assert np.array_equal(Image.open(tmp_path / "c.png"), pixels)
    assert "--size" in command("scramble", "a.png", "--scramble", "td4", "-o", "d.png").stderr
    assert "overwrite" in command("scramble", "a.png", "-o", "a.png").stderr


def test_inspect_shows_counts_imbalance_and_duplicates(command, tmp_path):
    save_classes(tmp_path / "d/train", ["[red]"], each=8)
    save_classes(tmp_path / "d/train", ["b"], each=2, seed=1)
    save_classes(tmp_path / "d/test", ["[red]"], each=3)
    facts = json.loads(command("inspect", "d", "--json", "--size", 16).stdout)
    expected = {
        "classes": ["[red]", "b"],
        "train": 10,
        "test": 3,
        "shape": [3, 16, 16],
        "imbalance": 4,
    }
    assert facts.items() >= expected.items()
    assert facts["duplicates_across_splits"] == {"test": 3}
    text = command("inspect", "d", "--sheet", "sheet.png").stdout
    assert "[red]" in text
    assert "Classes with no test images: b" in text
    assert (tmp_path / "sheet.png").exists()


def test_inspect_shows_numeric_targets(command, tmp_path):
    np.savez(tmp_path / "d.npz", images=noise(20), labels=np.linspace(0.5, 3, 20))
    assert "Numeric targets" in command("inspect", "d.npz").stdout


def test_a_dry_run_refuses_what_the_run_would(command, tmp_path):
    assert "Unknown engine" in command("run", "paper", "--dry-run", "--engine", "slrum").output
    assert "workers" in command("run", "paper", "--dry-run", "--workers", "0").output
    no_threads = command("run", "paper", "--dry-run", "--engine", "slurm", "--threads", "0")
    assert no_threads.exit_code == 2 and "threads" in no_threads.output
    (tmp_path / "probe.json").write_text("{}")
    assert "locascope probe" in command("run", "paper", "--dry-run", "-o", ".").output


@pytest.mark.parametrize(("threads", "words"), [(1, "1 thread:"), (3, "3 threads:")])
def test_a_dry_run_measures_with_the_threads_asked_for(command, monkeypatch, threads, words):
    used = set()

    def pace(*given):
        used.add(torch.get_num_threads())
        return Pace(0, 1e-3, 0, 0, 0)

    monkeypatch.setattr("locascope.paper.study.forecast.measure_pace", pace)
    shown = command("run", "locality", "--dry-run", "--device", "cpu", "--threads", threads).stdout
    assert used == {threads} and words in shown
