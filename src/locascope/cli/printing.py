"""Printing results. Users' names are never read as markup."""

import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from rich.cells import cell_len

if TYPE_CHECKING:
    from locascope.paper.runs.results import Results
    from locascope.reporting.opening import Opening
    from locascope.reporting.tables import Table

_MAX_LINES = 25


def show(text: object = "") -> None:
    """Print a line. Control characters in a name cannot reach the terminal."""
    line = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(text))
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding))


def show_paragraph(text: str, indent: str = "") -> None:
    show("\n".join(_wrapped(text, indent)))


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        min(shutil.get_terminal_size((100, 24)).columns, 100),
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def show_table(table: "Table") -> None:
    lines = [table.header, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    show()
    show_paragraph(table.title)
    has_words = [any(cell[:1].isalpha() for cell in own) for own in zip(*table.rows, strict=True)]
    for line in lines:
        cells = [""]
        for place, (cell, width) in enumerate(zip(line, widths, strict=True)):
            gap, is_text = " " * (width - cell_len(cell)), not place or any(has_words[place:][:1])
            cells.append(cell + gap if is_text else gap + cell)
        show("  ".join(cells).rstrip())


def show_opening(opening: "Opening", more: Sequence[str], places: Mapping[str, object]) -> None:
    """Print the score, what is wrong, `more` paragraphs, the next step, and where the rest is.

    What does not fit into a short screen is left to the report.
    """
    step = opening.next_step
    ending = (
        [*_wrapped(f"Next: {step.text}"), *([f"  {step.command}"] if step.command else [])]
        if step
        else []
    )
    ending += [f"{name}: {place}" for name, place in places.items()]
    first = _wrapped(opening.headline)
    caveats = [_wrapped(caveat) for caveat in opening.caveats]
    problems = [
        _wrapped(f"{title} ({cost}). {text}" if cost else f"{title}. {text}", f"{number}. ")
        for number, (title, cost, text) in enumerate(opening.problems, 1)
    ]
    others = [_wrapped(text) for text in more if text]

    def lines() -> list[str]:
        wrong = ["What is wrong, the costliest first:"] if opening.problems else []
        wrong += [line for problem in problems for line in problem]
        if hidden := [title.lower() for title, _, _ in opening.problems[len(problems) :]]:
            wrong += _wrapped(f"The report also has: {', '.join(hidden)}.", "   ")
        blocks = [[*first, *chain(*caveats)], wrong, [*chain(*others)], ending]
        return [line for block in blocks if block for line in ("", *block)]

    for kept, parts in ((1, others), (2, problems), (0, others), (1, problems), (1, caveats)):
        while len(lines()) > _MAX_LINES and len(parts) > kept:
            parts.pop()
    show("\n".join(lines()))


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
