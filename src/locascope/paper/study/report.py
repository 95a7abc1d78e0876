"""A study's report, with the scorecard if the study tests the paper's claims."""

from collections.abc import Sequence
from pathlib import Path

from locascope.paper.claims.scorecard import evidence_sections, score, scorecard_sections
from locascope.paper.filters.report import filter_blocks
from locascope.paper.runs.results import Results
from locascope.paper.study.page import write_report
from locascope.paper.theory.toeplitz_report import toeplitz_blocks
from locascope.reporting.page import Section
from locascope.support.files import write_json
from locascope.support.ownership import check_replaceable, is_ours


def write_study_report(folder: Path, lead: Sequence[Section] = ()) -> Results:
    results = Results.load(folder)
    appendices: list[Section] = [("First-layer filters", filter_blocks(results))]
    if results.manifest.claims:
        check_replaceable(folder, "study", ["claims.json"])
        write_json(folder / "claims.json", scored := score(results))
        appendices += [("Non-local weights", toeplitz_blocks(results)), *evidence_sections(scored)]
        lead = scorecard_sections(scored)
    elif is_ours(folder / "claims.json"):
        (folder / "claims.json").unlink(missing_ok=True)  # That of an earlier study.
    write_report(results, lead, appendices)
    return results
