"""Printing results. Users' names are never read as markup."""

import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    from locascope.paper.runs.results import Results
    from locascope.reporting.opening import Step
    from locascope.reporting.tables import Table


def show(text: object = "") -> None:
    """Print a line. Control characters in a name cannot reach the terminal."""
    line = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(text))
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding))


def show_paragraph(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    options = {"initial_indent": indent, "subsequent_indent": " " * len(indent)}
    show(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False, **options))  # type: ignore[arg-type]


def show_table(table: "Table") -> None:
    lines = [table.header, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    show()
    show_paragraph(table.title)
    for first, *rest in lines:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        show("  ".join(["", first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())


def show_checks(checks: Sequence[Mapping[str, Any]]) -> None:
    """Give what was found in full, and name the other checks."""
    for found in (found for found in checks if found["outcome"] == "found"):
        show()
        opening = (
            "Doubtful labels"
            if found["kind"] == "labels"
            else f"Possible shortcut ({found['kind']})"
        )
        show_paragraph(f"{opening}: {found['text']} {found['advice']}")
        if found["ids"]:
            show_paragraph(f"Such as: {', '.join(found['ids'][:3])}", "  ")
    if any(found["outcome"] != "found" for found in checks):
        show()
    for found in checks:  # What the groups are worth is news even where they are kept apart.
        if found["outcome"] == "clear" and found.get("cost"):
            show_paragraph(found["text"])
    for outcome in ("clear", "not testable"):
        if titles := [found["title"].lower() for found in checks if found["outcome"] == outcome]:
            show_paragraph(f"{outcome.capitalize()}: {', '.join(titles)}.")


def show_steps(steps: Sequence["Step"]) -> None:
    for number, step in enumerate(steps):
        show()
        show_paragraph(f"{'Also' if number else 'Next'}: {step.text}")
        if step.command:
            show(f"  {step.command}")


def show_failures(results: "Results") -> None:
    for run in results.failed:
        show(f"{run.entry.title} {run.state}: {run.cause}")


def show_results(results: "Results") -> None:
    from locascope.paper.study.tables import score_table

    for leak in results.manifest.data.get("leaks", ()):
        show()
        show_paragraph(f"Warning: {leak}")
    for task in (task for task in results.manifest.tasks if task in results.metrics):
        for family in results.manifest.families:
            show_table(score_table(results, task, family))
    if results.manifest.claims:
        from locascope.paper.claims.scorecard import claim_text, scorecard_sentence
        from locascope.support.files import read_json

        show()
        for claim in (scored := read_json(results.folder / "claims.json")):
            show_paragraph(claim_text(claim), f"  {claim['id']:<10}{claim['outcome']:<11}")
        show(f"\n{scorecard_sentence(scored)}")
    show_ending(results)


def show_ending(results: "Results") -> None:
    from locascope.paper.study.tables import state_sentence

    show(f"\n{state_sentence(results)}")
    show_failures(results)
    show(f"Report: {results.report}")


def exit_unless_done(results: "Results") -> None:
    if any(run.state != "done" for run in results.runs):
        raise SystemExit(1)
