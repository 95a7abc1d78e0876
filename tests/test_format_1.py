"""Folders that version 0.1.0 wrote. Never regenerate them: every later version must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from locascope import Results, Study, load_data, probe
from locascope.paper.runs import execute


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "stored")


def test_a_stopped_study_opens_reports_and_resumes(stored, command, monkeypatch):
    folder = stored / "study"
    before = Results.load(folder)
    assert [run.state for run in before.runs] == ["done", "done", "paused", "waiting"]
    assert "2 of 4 runs done, 1 paused, 1 waiting" in command("report", folder).stdout

    starts, train = [], execute.train
    monkeypatch.setattr(execute, "train", lambda *given: starts.append(given[2]) or train(*given))
    after = Study.from_file(stored / "study.toml").run(folder, device="cpu")
    assert [(start.epoch, start.window) for start in starts] == [(1, 1), (0, 0)]
    assert after.rows[: len(before.rows)] == before.rows
    expected = json.loads((stored / "uninterrupted-losses.json").read_text())
    assert [run.entry.name for run in after.runs] == list(expected)
    for run in after.runs:
        assert run.result["train_loss"] == pytest.approx(expected[run.entry.name], rel=1e-3)


def test_a_probe_gives_its_verdict_again(stored, command):
    path = stored / "probe" / "verdict.json"
    before = json.loads(path.read_text())
    path.unlink()
    assert command("report", path.parent).exit_code == 0
    after = json.loads(path.read_text())
    assert (after["structure"], after["scale_px"]) == (before["structure"], before["scale_px"])
    assert after["shares"] == pytest.approx(before["shares"], abs=1e-3)


@pytest.mark.parametrize("kind", ["audit", "toeplitz", "functions"])
def test_the_rows_of_an_audit_or_experiment_are_written_again(kind, stored, command):
    rows = stored / kind / "results.csv"
    before = rows.read_text()
    rows.unlink()
    assert command("status", rows.parent).exit_code == 0
    assert command("report", rows.parent).exit_code == 0
    assert rows.read_text() == before and (rows.parent / "report.html").exists()


@pytest.mark.parametrize("name", ["rendered.npz", "rendered"])
def test_rendered_data_opens_with_its_pixels_labels_and_splits(name, stored):
    data, arrays = load_data(stored / name, size="native"), np.load(stored / "rendered.npz")
    with arrays:
        for split in ("train", "test"):
            images, labels = getattr(data, split).images, getattr(data, split).labels
            found = zip(labels.tolist(), images.permute(0, 2, 3, 1).tolist(), strict=True)
            wanted = zip(arrays[f"y_{split}"].tolist(), arrays[f"x_{split}"].tolist(), strict=True)
            assert sorted(found) == sorted(wanted)


def test_a_stopped_probe_opens_and_is_done_anew(stored, no_figures, command):
    folder = stored / "probe"
    (folder / "verdict.json").unlink()
    shutil.rmtree(sorted((folder / "runs").iterdir())[0])
    assert command("status", folder).exit_code in (0, 1)
    verdict = probe(stored / "data.npz", folder, size=8, backbone=None, device="cpu")
    assert verdict.step > 0 and verdict.predictions.id.nunique() == 30
    assert len(verdict.by_class) == 3
