"""`claims.json`, and the report of a study with the scorecard at its top."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from locascope.claims.catalogue import CLAIMS
from locascope.claims.comparisons import Comparison, Measurements, estimate, joint_outcome
from locascope.claims.measurements import measurements_of
from locascope.files import write_json
from locascope.reporting.page import Block, Notice, Section
from locascope.reporting.report import write_report
from locascope.reporting.tables import Table
from locascope.runs.manifest import Manifest
from locascope.runs.results import Results
from locascope.theory.toeplitz_report import toeplitz_blocks

Record = dict[str, Any]

_FORMATS = {"points": "+.1f", "index": "+.3f", "ratio": ".4g"}


def write_study_report(folder: Path) -> Results:
    """Redraw a study's report, with the scorecard if the study tests the paper's claims."""
    if not Manifest.read(folder).claims:
        (folder / "claims.json").unlink(missing_ok=True)  # That of an earlier study.
        return write_report(folder)
    results = Results.load(folder)
    write_json(folder / "claims.json", scored := score(results))
    return write_report(folder, _lead(scored), _appendices(results, scored))


def score(results: Results) -> list[Record]:
    families = results.manifest.families
    return score_measurements({family: measurements_of(results, family) for family in families})


def score_measurements(by_family: dict[str, Measurements]) -> list[Record]:
    """Test each claim in each family. The first family decides its `outcome`."""
    scored = []
    for claim in CLAIMS:
        evidence = [
            {"family": family, **_evidence(comparison, measurements)}
            for family, measurements in by_family.items()
            for comparison in claim.comparisons
        ]
        outcomes = {
            family: joint_outcome(part["outcome"] for part in evidence if part["family"] == family)
            for family in by_family
        }
        record = {"id": claim.id, "claim": claim.text, "outcome": next(iter(outcomes.values()))}
        scored.append({**record, "families": outcomes, "evidence": evidence})
    return scored


def scorecard_table(scored: list[Record]) -> Table:
    rows = [[f"{c['id']}: {c['claim']}", *c["families"].values()] for c in scored]
    return Table("The paper's claims", ["", *scored[0]["families"]], rows)


def scorecard_sentence(scored: list[Record]) -> str:
    counts = Counter(claim["outcome"] for claim in scored)
    return (
        f"The paper's {len(scored)} claims, in the {next(iter(scored[0]['families']))} family: "
        f"{counts['holds']} held, {counts['fails']} failed and {counts['undecided']} undecided."
    )


def _evidence(comparison: Comparison, measurements: Measurements) -> Record:
    def shown(value: float) -> float | None:
        if math.isinf(value):
            return None
        return float(f"{math.exp(min(value, 700)) if comparison.unit == 'ratio' else value:.6g}")

    found = estimate(comparison.contrast, measurements)
    return {
        "test": comparison.title,
        "unit": comparison.unit,
        "needs": [shown(comparison.low), shown(comparison.high)],
        "effect": shown(found.effect) if found else None,
        "interval": [*map(shown, found.interval)] if found and found.interval else None,
        "seeds": found.seeds if found else 0,
        "outcome": comparison.outcome(found),
    }


def _lead(scored: list[Record]) -> list[Section]:
    caution = (
        "These outcomes are those of this study's networks, epochs and data, which Method lists. "
        "The evidence for each is near the end."
    )
    answer = Notice(scorecard_sentence(scored), "answer")
    return [("Scorecard", [answer, scorecard_table(scored), caution])]


def _appendices(results: Results, scored: list[Record]) -> list[Section]:
    evidence: list[Block] = [
        "A test holds if its whole 95% interval over seeds lies where the claim needs it, and "
        "fails if it lies wholly elsewhere. A claim holds if all its tests do, and fails if any "
        "does. A test of the levels between none and full counts only with two seeds there.",
        *map(_evidence_table, scored),
    ]
    return [("Non-local weights", toeplitz_blocks(results)), ("Evidence for the claims", evidence)]


def _evidence_table(claim: Record) -> Table:
    """A test that is the same in every family is shown once."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for part in claim["evidence"]:
        if part["effect"] is not None or part["outcome"] != "untested":
            rows.setdefault(_evidence_cells(part), []).append(part["family"])
    body = [[test, ", ".join(families), *rest] for (test, *rest), families in rows.items()]
    header = ["", "family", "effect", "interval", "needs", "outcome"]
    return Table(f"{claim['id']}: {claim['claim']}", header, body)


def _evidence_cells(part: Record) -> tuple[str, ...]:
    def span(low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return f"below {high:{spec}}" if low is None else f"above {low:{spec}}"
        return f"{low:{spec}} to {high:{spec}}"

    spec = _FORMATS[part["unit"]]
    return (
        part["test"],
        "not done" if part["effect"] is None else f"{part['effect']:{spec}}",
        span(*part["interval"]) if part["interval"] else "one seed" if part["seeds"] else "",
        span(*part["needs"]),
        part["outcome"],
    )
