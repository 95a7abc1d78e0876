"""The results under docs/ follow from the runs that are stored with them."""

import json
import runpy
from pathlib import Path

import pytest

from locascope.paper.study.report import write_study_report

RESULTS = Path(__file__).parents[1] / "docs" / "results"
STORE = runpy.run_path(str(RESULTS / "store.py"))


def outcomes(folder):
    claims = json.loads((folder / "claims.json").read_text())
    return [[part["outcome"] for part in (claim, *claim["evidence"])] for claim in claims]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in RESULTS.glob("*/runs.jsonl")))
def test_rows_and_claims_are_redrawn_from_the_stored_runs(name, tmp_path, no_figures):
    stored, folder = RESULTS / name, tmp_path / name
    STORE["unpack"](folder, stored)
    write_study_report(folder)
    assert (folder / "results.csv").read_text() == (stored / "results.csv").read_text()
    if (stored / "claims.json").exists():
        assert outcomes(folder) == outcomes(stored)
    STORE["pack"](folder, again := tmp_path / "again")
    for file in ("runs.jsonl", "filters.safetensors"):
        assert (again / file).read_bytes() == (stored / file).read_bytes()
