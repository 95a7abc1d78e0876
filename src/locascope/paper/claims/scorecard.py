"""The outcome of each claim, as the records of `claims.json` and as parts of a report."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Set
from typing import Any

from locascope.paper.claims.catalogue import CLAIMS, SAME
from locascope.paper.claims.comparisons import (
    Comparison,
    Measurements,
    estimate,
    joint_outcome,
)
from locascope.paper.claims.confirmation import confirmed
from locascope.paper.claims.levelling import unfinished_in
from locascope.paper.claims.measurements import measurements_of
from locascope.paper.runs.results import Results
from locascope.reporting.page import Block, Notice, Section
from locascope.reporting.tables import Table
from locascope.views.view import View

Record = dict[str, Any]

Counts = Callable[[str, Comparison], bool]  # Whether a graded comparison does, in a family.


def score(results: Results) -> list[Record]:
    manifest = results.manifest
    between = (run for run in manifest.runs if View.named(run.scramble).is_between)
    seeds = Counter(cell[:2] for cell in {(run.task, run.family, run.seed) for run in between})

    def counts(family: str, comparison: Comparison) -> bool:
        """What follows from symmetry alone could not fail, and is no evidence."""
        levels = (q for _, q in comparison.contrast.terms if q.trained != "none")
        return any(
            seeds[q.task, family] >= 2 and not manifest.infers(q.network, q.trained) for q in levels
        )

    by_family = {family: measurements_of(results, family) for family in manifest.families}
    scored = score_measurements(by_family, counts, unfinished_in(results))
    return confirmed(manifest.confirms, scored) if manifest.confirms else scored


def score_measurements(
    by_family: dict[str, Measurements],
    counts: Counts,
    unfinished: Set[tuple[str, str]] = frozenset(),
) -> list[Record]:
    """Test each claim in each family. The first family decides its `outcome`.

    `unfinished` are the tasks and networks that were still learning when training ended.
    """
    scored = []
    for claim in CLAIMS:
        evidence = [
            {"family": family, **_evidence(part, measurements, counts(family, part))}
            for family, measurements in by_family.items()
            for part in claim.comparisons
        ]
        outcomes = {
            family: joint_outcome(part["outcome"] for part in evidence if part["family"] == family)
            for family in by_family
        }
        used = {(q.task, q.network) for part in claim.comparisons for _, q in part.contrast.terms}
        record = {"id": claim.id, "claim": claim.text, "outcome": next(iter(outcomes.values()))}
        learning = sorted({network for _, network in used & unfinished})
        scored.append(
            {**record, "families": outcomes, "unfinished": learning, "evidence": evidence}
        )
    return scored


def scorecard_table(scored: list[Record]) -> Table:
    rows = [[f"{c['id']}: {claim_text(c)}", *c["families"].values()] for c in scored]
    return Table("The paper's claims", ["", *scored[0]["families"]], rows)


def claim_text(claim: Record) -> str:
    is_partial = any(part["outcome"] == "untested" for part in claim["evidence"])
    remarks = ["not all tested between none and full"] * is_partial
    if learning := claim.get("unfinished"):
        remarks.append(f"rests on unfinished networks: {', '.join(learning)}")
    return claim["claim"] + f" ({'; '.join(remarks)})" * bool(remarks)


def scorecard_sentence(scored: list[Record]) -> str:
    counts = Counter(claim["outcome"] for claim in scored)
    return (
        f"The paper's {len(scored)} claims, in the {next(iter(scored[0]['families']))} family: "
        f"{counts['holds']} held, {counts['fails']} failed and {counts['undecided']} undecided."
    )


def _evidence(comparison: Comparison, measurements: Measurements, graded: bool) -> Record:
    def shown(value: float) -> float | None:
        if math.isinf(value):
            return None
        return float(f"{math.exp(min(value, 700)) if comparison.unit == 'ratio' else value:.8g}")

    found = estimate(comparison.contrast, measurements)
    outcome = comparison.outcome(found) if graded or not comparison.graded else "untested"
    if outcome == "holds" and _is_vacuous(comparison, measurements):
        outcome = "undecided"
    return {
        "test": comparison.title,
        "unit": comparison.unit,
        "needs": [shown(comparison.low), shown(comparison.high)],
        "effect": shown(found.effect) if found else None,
        "interval": [*map(shown, found.interval)] if found and found.interval else None,
        "seeds": found.seeds if found else 0,
        "outcome": outcome,
    }


def _is_vacuous(comparison: Comparison, measurements: Measurements) -> bool:
    """A network that learned nothing is unaffected by anything, which bears out no claim."""
    if comparison.unit != "points" or math.isinf(comparison.high):
        return False
    learned = {
        (quantity.task, quantity.network)
        for quantity, margins in measurements.items()
        if quantity.kind == "above chance" and statistics.fmean(margins.values()) >= SAME
    }
    return any((q.task, q.network) not in learned for _, q in comparison.contrast.terms)


def scorecard_sections(scored: list[Record]) -> list[Section]:
    caution = (
        "These outcomes are those of this study's networks, epochs and data, which Method lists. "
        "The evidence for each is near the end."
    )
    answer = Notice(scorecard_sentence(scored), "answer")
    return [("Scorecard", [answer, scorecard_table(scored), caution])]


def evidence_sections(scored: list[Record]) -> list[Section]:
    evidence: list[Block] = [
        "A test holds if its whole 95% interval over seeds lies where the claim needs it, and "
        "fails if it lies wholly elsewhere. A claim holds if all its tests do, and fails if any "
        "does. A test of the levels between none and full counts only with two seeds there, "
        "and none of sameness holds for a network that learned nothing. A network is unfinished if "
        "the last quarter of its epochs still gained a point of accuracy, or 5% of its error, or "
        "if a squared error never halved.",
        *map(_evidence_table, scored),
    ]
    return [("Evidence for the claims", evidence)]


def _evidence_table(claim: Record) -> Table:
    """A test that is the same in every family is shown once."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for part in claim["evidence"]:
        if part["effect"] is not None or part["outcome"] != "untested":
            rows.setdefault(_evidence_cells(part), []).append(part["family"])
    body = [[test, ", ".join(families), *rest] for (test, *rest), families in rows.items()]
    header = ["", "family", "seeds", "effect", "interval", "needs", "outcome"]
    return Table(f"{claim['id']}: {claim['claim']}", header, body)


def _evidence_cells(part: Record) -> tuple[str, ...]:
    def text(value: float) -> str:
        if part["unit"] != "ratio":
            return f"{value:+.1f}" if part["unit"] == "points" else f"{value:+.3f}"
        return f"{100 * (value - 1):+.3g}%" if abs(value - 1) < 0.5 else f"{value:.3g}x"

    def span(low: float | None, high: float | None) -> str:
        ends = [text(end) for end in (low, high) if end is not None]
        return (
            " to ".join(ends)
            if len(ends) == 2
            else f"{'below' if low is None else 'above'} {ends[0]}"
        )

    return (
        part["test"] + " (second study)" * (part.get("study") == 2),
        str(part["seeds"]),
        "not done" if part["effect"] is None else text(part["effect"]),
        span(*part["interval"]) if part["interval"] else "",
        span(*part["needs"]),
        part["outcome"],
    )
