"""Where the rows of a recording in text begin, what heads them, and reading them in pieces."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from locascope.data.readers.grids import NO_NUMBER, cells_of, delimiter_of, first_lines, is_value
from locascope.data.recordings.naming import is_unit, told_apart
from locascope.support.encodings import encoding_of_file

_LOOKED_AT = 16  # Lines.
_REMARK = "#%"


class Layout(NamedTuple):
    """Its rows begin at the line `top`. Of the `numeric` columns, the `measured` hold fractions."""

    top: int
    delimiter: str | None
    decimal: str
    header: list[str]
    units: dict[str, str]
    numeric: set[str]
    measured: set[str]


def layout_of(path: Path) -> Layout:
    """Judge by the later lines. Those above the header, such as remarks, are passed over."""
    lines = first_lines(path)
    filled = [line for line in lines if line.strip(",;\t ") and line[0] not in _REMARK]
    if not (later := filled[len(filled) // 2 :][:: len(filled) // (2 * _LOOKED_AT) + 1]):
        raise ValueError("it holds no rows")
    delimiter = Counter(map(delimiter_of, later[:5])).most_common(1)[0][0]
    body = [cells_of(line, delimiter) for line in later]
    widths = [
        width for width, count in Counter(map(len, body)).items() if count > len(body) / 10
    ] or [0]
    columns = [
        [row[c] for row in body if c < len(row) and row[c] not in NO_NUMBER]
        for c in range(max(widths))
    ]
    numeric = [c for c, cells in enumerate(columns) if sum(map(is_value, cells)) > 0.8 * len(cells)]

    dense = [c for c in numeric if 2 * len(columns[c]) > len(body)]
    if blank := [
        c for c, cells in enumerate(columns) if not cells
    ]:  # They may be filled in rarely.
        rows = [
            cells_of(line, delimiter)
            for line in filled[3:]
            if blank != [len(columns) - 1] or line.rstrip()[-1:] != delimiter
        ]
        for c in blank:
            columns[c] = [row[c] for row in rows if c < len(row) and row[c] not in NO_NUMBER]
        numeric += [c for c in blank if columns[c] and all(map(is_value, columns[c]))]

    def is_data(cells: list[str]) -> bool:
        given = [cells[c] for c in numeric if c < len(cells) and cells[c] not in NO_NUMBER]
        # pandas heads unnamed columns with their numbers.
        is_counting = len(given) > 2 and given == list(map(str, range(len(given))))
        is_as_wide = min(widths) - (not columns[-1]) <= len(cells) <= max(widths) + 1
        return (
            is_as_wide
            and 2 * len(given) >= max(len(dense), 1)
            and all(map(is_value, given))
            and not is_counting
        )

    starts = (n for n, line in enumerate(lines) if numeric and is_data(cells_of(line, delimiter)))
    if (top := next(starts, None)) is None:
        raise ValueError("no column holds numbers")
    if top > 1 and _is_faulty_row([cells_of(x, delimiter) for x in lines[top - 2 : top]], dense):
        top -= 1
    header, units = _headings(
        [line for line in lines[:top] if line.strip(",;\t ")], delimiter, columns
    )
    has_commas = any(re.search(r"\d,\d", cell) for c in numeric for cell in columns[c])
    fractions = {
        c: {cell for cell in columns[c] if re.search(r"[.,]\d*[1-9]", cell)} for c in numeric
    }
    return Layout(
        top,
        delimiter,
        "," if has_commas and delimiter != "," else ".",
        header,
        {name: unit.strip("[]()-") for name, unit in zip(header, units, strict=False)},
        {header[c] for c in numeric},
        {header[c] for c in numeric if 2 * len(fractions[c]) > len(columns[c])},
    )


def _is_faulty_row(lines: list[list[str]], numeric: list[int]) -> bool:
    """A first row with one odd cell is no header, if the line above it has no number at all."""
    above, cells = lines
    is_below_header = len(above) == len(cells) > 1 and all(above) and not any(map(is_value, above))
    return is_below_header and sum(map(is_value, cells)) >= max(len(numeric) - 1, 1)


def _headings(
    above: list[str], delimiter: str | None, columns: list[list[str]]
) -> tuple[list[str], list[str]]:
    """Return a name for each of the `columns`, and their units if a line gives those."""
    width = len(columns) - (not columns[-1])  # Each row may end with a delimiter.
    lines, units = [cells_of(line.lstrip(f"{_REMARK} "), delimiter) for line in above[-2:]], []
    if (
        lines[1:]
        and len(lines[0]) >= width
        and 2 * sum(map(is_unit, lines[1])) > sum(map(bool, lines[1]))
    ):
        units = lines.pop()
    header = lines[-1] if lines else []
    if above and above[-1][0] in _REMARK and any(map(is_value, header)):
        header = []
    if len(header) == width - 1 > 1 and all(header) and len(set(columns[0])) == len(columns[0]):
        header = ["", *header]  # R writes no heading above the names of its rows.
    while header[width:] and not header[-1]:
        header.pop()
    is_header = len(header) >= width and 2 * sum(map(bool, header)) >= width
    return told_apart(header if is_header else [""] * width), units


def chunks_of(path: Path, layout: Layout, texts: set[str], rows: int) -> Iterator[Any]:
    """Yield DataFrames. The `texts`, and the columns without numbers, stay as they are written."""
    import pandas as pd

    numeric, header = layout.numeric - texts, layout.header
    beyond = " "  # No heading is called so. It takes the empty cell after a last delimiter.
    with pd.read_csv(
        path,
        sep=layout.delimiter or r"\s+",
        decimal=layout.decimal,
        skiprows=layout.top,
        names=[*header, beyond],
        dtype={name: str for name in header if name not in numeric},
        keep_default_na=False,
        na_values={name: NO_NUMBER if name in numeric else [""] for name in (*header, beyond)},
        chunksize=rows,
        encoding=encoding_of_file(path),
        skipinitialspace=True,
        low_memory=False,
    ) as reader:
        for chunk in reader:
            if chunk.pop(beyond).count():
                raise ValueError(f"some rows have more than its {len(header)} columns")
            # Joined files repeat their header, and have blank rows between.
            if header[1:] and (
                chunk[header[0]].hasnans or chunk[header[0]].dtype.kind not in "iuf"
            ):
                chunk = chunk[(chunk[header[-1]] != header[-1]) & chunk.notna().any(axis=1)]
            yield chunk
