"""The checks' findings, as any report shows them."""

from collections.abc import Mapping, Sequence

import numpy as np

from locascope.checks.findings import ValueScore
from locascope.reporting.page import Block, Checklist, Gallery, Heat, Notice, Picture, Section
from locascope.reporting.records import FOUND, CheckRecord, detail_of
from locascope.reporting.tables import Table
from locascope.support.pictures import png_of
from locascope.support.text import interval_text, score_text
from locascope.views.cell import GRID

_MOST_MAPS, _MOST_COLUMNS = 8, 8

Pictures = Mapping[str, np.ndarray]


def checklist(checks: Sequence[CheckRecord]) -> list[Block]:
    """What was found is given in full further down, so here its headline is enough."""
    lines = [
        (
            c["outcome"],
            c["title"],
            c.get("headline", c["text"]) if c["outcome"] == FOUND else c["text"],
        )
        for c in checks
    ]
    return [Checklist(lines)] if lines else []


def finding_sections(checks: Sequence[CheckRecord], pictures: Pictures) -> list[Section]:
    """Give each thing that was found in full."""
    return [
        (
            found["title"],
            [
                Notice(f"{found['text']} {found['advice']}"),
                *galleries(found["pictures"], pictures, _files(found)),
            ],
        )
        for found in checks
        if found["outcome"] == FOUND
    ]


def galleries(rows: Sequence[Sequence[str]], pictures: Pictures, caption: str = "") -> list[Block]:
    """Each row is a label and the name of its picture."""
    shown = [Picture(png_of(pictures[name]), label) for label, name in rows if name in pictures]
    return [Gallery(shown, caption)] * bool(shown)


def cue_blocks(checks: Sequence[CheckRecord], pictures: Pictures) -> list[Block]:
    rows = [row for found in checks for row in found.get("gallery", ())]
    cues = zip(rows, detail_of(checks, "cues"), strict=True)
    named = [(f"{label}: in {cue['share']:.0%} of its images", name) for (label, name), cue in cues]
    caption = (
        "For each class, a detail that recurs in it and not in the others. It may be the subject "
        "itself. Ask yourself whether it will be there when the model is used."
    )
    return galleries(named, pictures, caption)


def attribute_tables(by_attribute: Sequence[ValueScore], metric: str) -> list[Table]:
    tables = []
    for column in list(dict.fromkeys(row["column"] for row in by_attribute))[:_MOST_COLUMNS]:
        own = sorted(
            (row for row in by_attribute if row["column"] == column), key=lambda row: row["score"]
        )
        rows = [
            [
                row["value"],
                f"{row['count']:,}",
                score_text(metric, row["score"]),
                interval_text(metric, row["interval"]),
            ]
            + ([score_text(metric, row["left_out"])] if "left_out" in row else [])
            for row in own
        ]
        header = ["", "count", "score", "95% interval", "if left out of training"][: len(rows[0])]
        tables.append(Table(f"The score by {column!r}, the worst first", header, rows))
    return tables


def region_blocks(checks: Sequence[CheckRecord], classes: Sequence[str]) -> list[Block]:
    if not len(recalls := np.array(detail_of(checks, "recalls"))):
        return []
    names = classes or [f"fifth {n + 1} of the target" for n in range(recalls.shape[1])]
    present = recalls.any(0)
    maps = [
        ("all classes", recalls[:, present].mean(1) if present.any() else recalls[:, 0]),
        *zip(names, recalls.T, strict=False),
    ]
    caption = (
        "Each image is cut into 16 cells. These are the percentages that a simple learner gets "
        f"right from one cell alone. Guessing gives {1 / recalls.shape[1]:.0%}."
    )
    return [cell_maps(maps[:_MOST_MAPS], caption, 1 / recalls.shape[1])]


def cell_maps(maps: Sequence[tuple[str, np.ndarray]], caption: str, low: float = 0) -> Heat:
    """Each map is named, and has a share for each of the 16 cells."""
    tables = []
    for name, values in maps:
        grid = values.reshape(GRID, GRID)
        rows = [["", *(f"{100 * value:.0f}" for value in row)] for row in grid]
        tables.append((Table(name, [], rows), ((grid - low) / (1 - low)).clip(0, 1).tolist()))
    return Heat(tables, caption)


def _files(found: CheckRecord) -> str:
    return f"It concerns files such as {', '.join(found['ids'][:3])}." if found["ids"] else ""
