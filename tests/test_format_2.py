"""Folders of format 2. Never regenerate them: every later version must open them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from locascope import Audit, Results, Study, Verdict


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "format-2", tmp_path / "stored")


@pytest.mark.parametrize("kind", ["study", "probe", "audit", "hierarchy", "sharing"])
def test_the_rows_and_the_report_are_written_again(kind, stored, command):
    rows = stored / kind / "results.csv"
    before = pd.read_csv(rows)
    rows.unlink()
    assert command("status", rows.parent).exit_code == 0
    assert command("report", rows.parent).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(rows), before, rtol=1e-7)
    assert (rows.parent / "report.html").exists()


def test_a_study_file_names_its_stored_runs(stored, no_figures, monkeypatch):
    before = Results.load(stored / "study").rows
    monkeypatch.setattr("locascope.paper.runs.engines.local.execute", None)
    assert Study.from_file(stored / "study.toml").run(stored / "study", device="cpu").rows == before


@pytest.mark.parametrize("has_verdict", [True, False])
def test_a_probe_gives_its_verdict_and_its_images_again(stored, has_verdict):
    before = json.loads((path := stored / "probe/verdict.json").read_text())
    if not has_verdict:
        path.unlink()
    verdict = Verdict.load(path.parent)
    assert (verdict.structure, verdict.sufficient) == (before["structure"], before["sufficient"])
    assert verdict.shares == pytest.approx(before["shares"], abs=1e-3)
    assert [found["kind"] for found in verdict.as_json()["shortcuts"]] == ["color"]
    assert verdict.predictions.id.nunique() == 30 and len(verdict.by_class) == 3


def test_an_audit_keeps_its_findings_and_its_comparison(stored):
    audit = Audit.load(stored / "audit")
    assert set(audit.reliance) == set(audit.intervals) == {"color", "texture", "layout"}
    assert len(audit.compared) == 1 and audit.predictions.id.nunique() == 30
