"""A study's report, with the scorecard if the study tests the paper's claims."""

from pathlib import Path

from locascope.claims.scorecard import evidence_sections, score, scorecard_sections
from locascope.files import write_json
from locascope.reporting.report import write_report
from locascope.runs.results import Results
from locascope.theory.toeplitz_report import toeplitz_blocks


def write_study_report(folder: Path) -> Results:
    results = Results.load(folder)
    if results.manifest.claims:
        write_json(folder / "claims.json", scored := score(results))
        appendices = [("Non-local weights", toeplitz_blocks(results)), *evidence_sections(scored)]
        write_report(results, scorecard_sections(scored), appendices)
    else:
        (folder / "claims.json").unlink(missing_ok=True)  # That of an earlier study.
        write_report(results)
    return results
