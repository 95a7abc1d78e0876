"""Text that is mostly numbers, with a row for each sample: its header, values and other cells."""

import io
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.readers.hints import says_label
from locascope.data.source import is_number
from locascope.data.unlabelled import MISSING_WORDS
from locascope.support.encodings import read_user_text, text_of
from locascope.support.errors import InputError, describe

# What may stand where a number is missing.
NO_NUMBER = ["", *"? NA na N/A n/a NaN nan NAN -nan null NULL None #N/A <NA>".split()]  # noqa: SIM905

_HEAD_BYTES, _LOOKED_AT = 1 << 18, 50
_MOST_BESIDE = 8  # Columns at either end that may be no values, whatever their headings.


class Grid(NamedTuple):
    """A DataFrame, and by their places the `texts` of the columns that could be other than values.

    The frame's index counts the rows below the header, blank ones included.
    """

    frame: Any
    texts: dict[int, list[str]]
    has_header: bool = True
    kind: str | None = None  # Of the labels, if the file states it.


def first_lines(path: Path, size: int = _HEAD_BYTES) -> list[str]:
    """Return the whole lines within a file's first bytes."""
    with path.open("rb") as file:
        head = file.read(size)
    lines = re.split(r"\r\n|\r|\n", text_of(head, path.name))
    return lines[:-1] if lines[1:] and (len(head) == size or not lines[-1]) else lines


def delimiter_of(line: str) -> str | None:
    """None stands for runs of spaces."""
    bare = re.sub(r'"[^"]*"', "", line)
    counts = {mark: bare.count(mark) for mark in "\t;,|"}
    # With decimal commas there are about as many commas as delimiters, and with tags few others.
    return next((mark for mark in counts if counts[mark] > max(counts.values()) / 3), None)


def cells_of(line: str, delimiter: str | None) -> list[str]:
    """Not by the csv module, which has a limit that a whole image in one cell would pass."""
    parts = re.split(
        rf'("[^"]*")|{re.escape(delimiter) if delimiter else " +"}',
        line if delimiter else " ".join(line.split()),
    )
    cells = [""]
    for place, part in enumerate(parts):
        if part is None:
            cells.append("")
        else:
            cells[-1] += part[1:-1] if place % 2 else part
    return [cell.strip() for cell in cells]


def is_value(cell: str) -> bool:
    return is_number(cell.replace(",", "."))


def _from_header(lines: list[str]) -> tuple[list[str], str | None]:
    """Return the lines without those above the table, which have fewer cells, and the delimiter."""
    filled = [line for line in lines[: 4 * _LOOKED_AT] if line.strip(",;\t ")]
    delimiter = delimiter_of(usual := filled[min(5, len(filled) - 1)])

    def count(line: str) -> int:
        return sum(map(bool, cells_of(line, delimiter)))

    least = max(min(count(usual), 4), count(usual) // 8)
    return lines[next(n for n, line in enumerate(lines) if count(line) >= least) :], delimiter


def read_grid(path: Path, options: LoadOptions) -> Grid:
    import pandas as pd

    lines, delimiter = _from_header(
        [line for line in read_user_text(path).splitlines() if line.strip()]
    )
    first, *head = (cells_of(line, delimiter) for line in lines[:_LOOKED_AT] if line.strip(",;\t "))
    has_header = _is_header(first, head)
    width = max(line.count(delimiter) + 1 if delimiter else len(line.split()) for line in lines)
    if has_header and all(len(row) == len(first) + 1 and row[-1] for row in head):
        first = ["", *first]  # R writes no heading above the names of its rows.
    header = list(first) if has_header else []
    header += [str(number + 1) for number in range(len(header), width)]
    kept = _maybe_no_values(header, head, options)
    has_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for row in head[:9] for cell in row)
    decimal = "," if has_commas and delimiter != "," else "."
    body = [
        (number, line)
        for number, line in enumerate(lines[has_header:])
        if line.strip(",;\t ") and not (has_header and line == lines[0])
    ]
    try:
        frame = pd.read_csv(
            io.StringIO("\n".join(line for _, line in body)),
            sep=delimiter or r"\s+",
            names=range(len(header)),
            dtype=dict.fromkeys(kept, str),
            decimal=decimal,
            keep_default_na=False,
            na_values={c: [] if c in kept else NO_NUMBER for c in range(len(header))},
            skipinitialspace=True,
            low_memory=False,
        )
    except ValueError as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Mend it.") from error
    if len(frame) == len(body):
        frame.index = [n for n, _ in body]
    named = len(first) - (not first[-1])
    while len(header) > named and frame[len(header) - 1].replace("", None).isna().all():
        header.pop()  # Each row ends with a delimiter.
    frame = frame if frame.shape[1] == len(header) else frame.iloc[:, : len(header)].copy()
    texts = {c: frame[c].fillna("").str.strip().tolist() for c in kept if c < len(header)}
    for column, cells in texts.items():
        if decimal == "," and all(is_value(cell) or not cell for cell in set(cells)):
            texts[column] = cells = [cell.replace(",", ".") for cell in cells]
        if all(is_number(cell) or cell in NO_NUMBER for cell in set(cells)):
            frame[column] = pd.to_numeric(pd.Series(cells, frame.index), errors="coerce")
    return Grid(frame.set_axis(header, axis=1), texts, has_header)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    """It has words above numbers, or times or wavelengths, which rise or fall as no row does."""
    if not rows:
        return not any(map(is_value, first))
    below = [[row[c] for row in rows if c < len(row) and row[c]] for c in range(len(first))]
    for cell, cells in zip(first, below, strict=True):
        is_word = not is_value(cell) and cell != "?" and cell.casefold() not in MISSING_WORDS
        if (
            is_word
            and cell not in cells
            and (says_label(cell) or (cells and all(map(is_value, cells))))
        ):
            return True
    if 2 * sum(not is_value(cell) and bool(cell) and cell not in NO_NUMBER for cell in first) > len(
        first
    ):
        return True
    return _runs_one_way(first) and sum(map(_runs_one_way, rows)) <= len(rows) / 20


def _runs_one_way(cells: list[str]) -> bool:
    steps = np.diff([float(cell.replace(",", ".")) for cell in cells if is_value(cell)][1:-1])
    return len(steps) > 2 and bool((steps > 0).all() or (steps < 0).all())


def _maybe_no_values(header: list[str], head: list[list[str]], options: LoadOptions) -> set[int]:
    """Return the columns to read as text, so that 01 and 1.10 stay as they are written."""
    stems = [re.sub(r"[-+]?[\d.,]+", "#", heading) for heading in header]
    counts, asked = Counter(stems), {name.casefold() for name in options.label}

    def is_kept(column: int, heading: str) -> bool:
        if (from_end := min(column, len(header) - 1 - column)) < 2 or heading.casefold() in asked:
            return True
        if counts[stems[column]] >= _MOST_BESIDE:
            return False
        cells = (row[column] for row in head if column < len(row))
        has_fractions = any(re.fullmatch(r"-?\d*[.,]\d+(e.*)?", cell) for cell in cells)
        return from_end < _MOST_BESIDE or says_label(heading) or not has_fractions

    return {column for column, heading in enumerate(header) if is_kept(column, heading)}


def read_arff(path: Path) -> Grid:
    """Its last nominal attribute is the label."""
    import pandas as pd
    from scipy.io import arff

    try:
        values, about = arff.loadarff(io.StringIO(read_user_text(path)))
        frame = pd.DataFrame(values)
    except Exception as error:  # Its parser has errors of many kinds.
        raise InputError(
            f"Cannot read {path} ({describe(error)}). Give it as .ts or CSV."
        ) from error
    nominal = [name for name in about.names() if about[name][0] == "nominal"]
    frame[nominal] = frame[nominal].map(bytes.decode).replace("?", None)
    texts = {frame.columns.get_loc(name): frame[name].fillna("").tolist() for name in nominal}
    if len(nominal) > 1 and all(set(about[name][1]) == {"0", "1"} for name in nominal):
        return Grid(frame, texts)  # A column for each tag.
    if nominal and "label" not in frame:
        frame = frame.rename(columns={nominal[-1]: "label"})
    return Grid(frame, texts, kind="classes" if nominal else None)
