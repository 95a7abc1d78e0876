"""Findings as they are stored, and as `checks` and `shortcuts` show them to a program."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

import numpy as np

from locascope.checks import findings as kinds
from locascope.checks.catalogue import Checked
from locascope.data.dataset import Dataset
from locascope.reporting.findings import title_of, wording_of
from locascope.variables.roles import Detected

FOUND, CLEAR, NOT_TESTABLE = "found", "clear", "not testable"


class CheckRecord(TypedDict):
    """`pictures` and `gallery` pair a label with the name of an array."""

    kind: str
    outcome: str
    title: str
    headline: NotRequired[str]  # Since format 4.
    text: str
    advice: str
    size: float | None
    interval: list[float] | None
    cost: float | None
    classes: list[str]
    ids: list[str]
    details: dict[str, Any]
    pictures: list[list[str]]
    gallery: list[list[str]]


def records_of(
    checked: Checked, dataset: Dataset, detected: Detected | None = None
) -> tuple[list[CheckRecord], dict[str, np.ndarray]]:
    """Return the records, and the arrays that they name. The tables go with their check's first."""
    records, arrays, seen = [], dict[str, np.ndarray](), set()

    def named(name: str, values: np.ndarray) -> str:
        arrays[name] = values
        return name

    for number, found in enumerate(checked.findings, 1):
        words, details, gallery = wording_of(found, dataset), _details(found), []
        is_first = found.check not in seen
        seen.add(found.check)
        if is_first and found.check == "column":
            details["by_attribute"] = checked.by_attribute
        if is_first and found.check == "background" and detected and detected.recalls is not None:
            details["recalls"] = detected.recalls.round(3).tolist()
        if is_first and found.check == "marks" and detected and detected.search:
            cues = [(dataset.stratum_names[cue.label], cue) for cue in detected.search.cues]
            details["cues"] = [
                {"class": name, "share": round(cue.share, 4), "ids": dataset.ids[cue.rows].tolist()}
                for name, cue in cues
            ]
            gallery = [
                [name, named(f"gallery-{n}", cue.strip)] for n, (name, cue) in enumerate(cues)
            ]
        outcome = NOT_TESTABLE if isinstance(found, kinds.NotTestable) else CLEAR
        records.append(
            CheckRecord(
                kind=kinds.KINDS[found.check],
                outcome=FOUND if found.is_found else outcome,
                title=title_of(found, dataset),
                headline=words.headline,
                text=words.text,
                advice=words.advice,
                size=found.size.value if found.size else None,
                interval=found.size.interval if found.size else None,
                cost=found.cost,
                classes=found.classes,
                ids=dataset.ids[np.asarray(found.rows, int)].tolist(),
                details=details,
                pictures=[
                    [str(strip.label), named(f"pictures-{number}-{row}", strip.pixels)]
                    for row, strip in enumerate(found.pictures)
                ],
                gallery=gallery,
            )
        )
    return records, arrays


def shortcuts_among(checks: Iterable[CheckRecord]) -> list[CheckRecord]:
    """Wrong labels lower a score. Every other finding may make it unreal."""
    return [found for found in checks if found["outcome"] == FOUND and found["kind"] != "labels"]


def detail_of(checks: Iterable[CheckRecord], name: str) -> list[Any]:
    return [entry for found in checks for entry in found["details"].get(name, ())]


def _details(found: kinds.Finding) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if isinstance(found, kinds.Copies) and found.check == "copies":
        details["groups"] = found.sets
    if isinstance(found, kinds.Leak | kinds.RowOrder | kinds.Groups) and (change := found.change):
        details |= {"score_with_leak": change.before, "score_without_leak": change.after}
        details["difference"] = change.lost.interval
    match found:
        case kinds.Leak():
            details["crosses_split"] = not found.is_hypothetical
            for name, (count, score) in found.by_model.items():
                details[name] = {"count": count, "score": score.value, "interval": score.interval}
        case kinds.Confounder():
            details |= {"balanced_accuracy": found.accuracy.value, "treatment": found.treatment}
            details |= {"column": found.names[0]} if found.check == "column" else {}
            details |= {"properties": found.names} if found.check == "metadata" else {}
        case kinds.ThroughTag(is_found=True):
            details |= {"through": found.other, "score": found.usual, "score_without": found.alone}
        case kinds.WeakValue():
            details["column"] = found.column
        case kinds.ValueShift(scores=(within, across)):
            details |= {"score_within_training": within.value, "score_on_test": across.value}
        case kinds.MarkUse():
            for name, own in found.interventions.items():
                details[name] = {"count": own.count, "control": own.control}
                details[name] |= {"changed": own.changed.value, "interval": own.changed.interval}
        case kinds.RimUse(cell=int(cell)):
            details["cells"] = [cell]
    return details
