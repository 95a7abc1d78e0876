"""Folders of format 3. Never regenerate them: every later version must open them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from locascope import Audit, Results, Study, Verdict, load_data, probe

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "format-3", tmp_path / "stored")


@pytest.mark.parametrize("kind", ["study", "probe", "signal-probe", "audit"])
def test_the_rows_and_the_report_are_written_again(kind, stored, command):
    before = pd.read_csv(rows := stored / kind / "results.csv")
    rows.unlink()
    assert command("status", rows.parent).exit_code == 0
    assert command("report", rows.parent).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(rows), before, rtol=1e-7)


def test_a_study_keeps_its_split_and_its_runs_whatever_would_be_made_now(stored, monkeypatch):
    before = Results.load(stored / "study").rows
    monkeypatch.setattr("locascope.paper.runs.engines.local.execute", None)
    monkeypatch.setattr(
        "locascope.data.dataset.choose_test", lambda labels, *_: labels.cumsum() < 5
    )
    assert Study.from_file(stored / "signals.toml").run(stored / "study").rows == before


@pytest.mark.parametrize("kind", ["probe", "signal-probe"])
def test_a_probe_gives_its_verdict_again(kind, stored):
    before, verdict = (
        json.loads((stored / kind / "verdict.json").read_text()),
        Verdict.load(stored / kind),
    )
    for field in ("structure", "step", "learning_curve", "checks", "summary"):
        assert getattr(verdict, field) == before[field]
    assert verdict.shares == pytest.approx(before["shares"], abs=1e-3)
    assert set(verdict.predictions.id) <= set(verdict.files.file)


def test_a_probe_goes_on_and_its_model_can_be_fitted(stored):
    data = load_data(stored / "data.npz", 8)
    said = Verdict.load(stored / "probe").fit(data).predict(data.test.images)
    assert (said == data.test.labels).float().mean() > 0.9
    assert probe(stored / "data.npz", stored / "probe", steps=2, backbone=None).step == 2


def test_an_audit_keeps_its_checks_and_its_comparison(stored):
    audit = Audit.load(stored / "audit")
    assert audit.checks and len(audit.compared) == 1 and audit.predictions.id.nunique() == 30
