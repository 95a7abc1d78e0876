"""Every check, and what they leave behind: their findings, pictures and the table of files."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from locascope.checks.attributes import check_attributes
from locascope.checks.color import check_color
from locascope.checks.finding import CLEAR, FOUND, Context, Finding
from locascope.checks.labels import check_labels
from locascope.checks.leaks import check_copies, check_groups
from locascope.checks.marks import check_marks
from locascope.checks.metadata import check_metadata
from locascope.checks.regions import check_background
from locascope.checks.shift import check_shift
from locascope.data.dataset import Dataset
from locascope.support.progress import progress_bar

Stored = dict[str, Any]  # A finding as JSON.


class Check(NamedTuple):
    title: str
    run: Callable[[Context], list[Finding]]
    axes: tuple[int, ...] = (1, 2, 3)


CHECKS = [
    Check("Copies", check_copies),
    Check("Groups", check_groups),
    Check("Added marks", check_marks, (2,)),
    Check("Frames and background", check_background, (2,)),
    Check("Other columns", check_attributes),
    Check("Shift", check_shift),
    Check("File properties", check_metadata),
    Check("Cast or level", check_color),
    Check("Labels", check_labels),
]


def run_checks(context: Context) -> list[Finding]:
    findings, checks = [], [check for check in CHECKS if context.dataset.axes in check.axes]
    with progress_bar("Checking", len(checks)) as advance:
        for check in checks:
            findings += [replace(found, title=check.title) for found in check.run(context)]
            advance(1)
    return ranked(findings)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """What was found comes first, by what it costs the score."""

    def rank(found: Finding) -> tuple[bool, bool, float]:
        is_found = found.outcome == FOUND
        return (
            not is_found,
            not is_found and found.outcome != CLEAR,
            -is_found * max(found.cost or 0, 0),
        )

    return sorted(findings, key=rank)


def stored(
    findings: Iterable[Finding], dataset: Dataset
) -> tuple[list[Stored], dict[str, np.ndarray]]:
    """Return the findings as JSON, and the arrays that those name."""
    records, arrays = [], dict[str, np.ndarray]()
    plain = (
        "kind",
        "outcome",
        "title",
        "text",
        "advice",
        "size",
        "interval",
        "cost",
        "classes",
        "details",
    )
    for number, found in enumerate(findings, 1):
        record = {name: getattr(found, name) for name in plain}
        record["ids"] = dataset.ids[np.asarray(found.rows, int)].tolist()
        for name, strips in (("pictures", found.pictures), ("gallery", found.gallery)):
            record[name] = [
                [strip.label, f"{name}-{number}-{row}"] for row, strip in enumerate(strips)
            ]
            arrays |= {
                key: strip.pixels for (_, key), strip in zip(record[name], strips, strict=True)
            }
        record["arrays"] = {name: f"{name}-{number}" for name in found.arrays}
        arrays |= {f"{name}-{number}": values for name, values in found.arrays.items()}
        records.append(record)
    return records, arrays


def shortcuts_among(checks: Iterable[Stored]) -> list[Stored]:
    """Wrong labels lower a score. Every other finding may make it unreal."""
    return [found for found in checks if found["outcome"] == FOUND and found["kind"] != "labels"]


def detail_of(checks: Iterable[Stored], name: str) -> list[Any]:
    return [entry for found in checks for entry in found["details"].get(name, ())]
