"""Splitting a table of any format into a header and rows, as people really write them."""

import csv
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.labels import CLASS_WORDS
from locascope.data.readers.listing import is_image, suffix_of
from locascope.data.source import words_of
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError, describe

FILE_WORDS = {"file", "filename", "filepath", "path", "image", "img", "name", "id"}

_TEXT = {"csv": ",;\t|", "tsv": "\t,;|", "txt": "\t,;| ", "lst": "\t,;| "}  # Their delimiters.
TABLE_SUFFIXES = {*_TEXT, "jsonl", "ndjson", "json", "parquet", "xlsx"}

_SAMPLED_ROWS = 60
_ESCAPED = re.compile(r"^'(?=[=+@-])")  # How text is kept from being run as a formula.

Row = tuple[int, list[str]]  # The line number and the cells.


class NotALabelTableError(InputError):
    """A table that names no images, or gives them no labels."""


@dataclass(frozen=True)
class ParsedTable:
    path: Path
    header: list[str]  # Column numbers, from 1, if the file has none.
    rows: list[Row]
    file_column: int
    delimiter: str


def parse_table(path: Path, names_image: Callable[[str], bool]) -> ParsedTable:
    """Take the delimiter and the column under which most cells name images that exist."""
    readings, candidates = _readings(path), []
    for delimiter, read in readings.items():
        rows = [cells for _, cells in read(_SAMPLED_ROWS)[:_SAMPLED_ROWS]]
        for column in range(max(map(len, rows), default=0)):
            cells = [row[column] for row in rows if len(row) > column]
            found, are_files = sum(map(names_image, set(cells))), sum(map(is_image, cells))
            # A running index can name 0.png, 1.png by accident, so a file's name counts more.
            headed = any(FILE_WORDS & set(words_of(cell)) for cell in cells[:3])
            weight = 1 + headed + 4 * (2 * are_files > len(cells))
            is_split = sum(len(row) > 1 for row in rows) > len(rows) / 2
            candidates.append((found * weight, is_split, column, delimiter, cells))
    found, _, column, delimiter, cells = max(
        candidates, key=lambda c: c[:2], default=(0, 0, 0, "", [])
    )
    if found and all(map(str.isdigit, cells[-len(cells) // 2 :])):
        for score, _, _, other, names in candidates:
            if other == delimiter and not score and is_image(names[-1]) and "://" not in names[-1]:
                raise InputError(
                    f"{path} names images such as {names[-1]!r} that are not there, and has "
                    "numbers "
                    "that happen to match some. Mend the names, or remove them if the numbers are "
                    "right."
                )
    if not found:
        raise NotALabelTableError(
            f"{path} is not a table of images and labels: no column beside another names an "
            "image that is there. Put the table in the folder above the images, or give that "
            "folder as the data and the table with --labels."
        )
    numbered = readings[delimiter](None)
    width = max(len(cells) for _, cells in numbered)
    numbered = [(line, cells + [""] * (width - len(cells))) for line, cells in numbered]
    first = next(i for i, (_, cells) in enumerate(numbered) if names_image(cells[column]))
    # Rows above the first image found are titles, the header, or rows whose image is missing.
    while first and _looks_like_data(numbered[first - 1][1], column):
        first -= 1
    header = [str(number + 1) for number in range(width)]
    if first and sum(map(bool, numbered[first - 1][1])) > (width > 1):
        header = numbered[first - 1][1]
    return ParsedTable(path, header, numbered[first:], column, delimiter)


def _looks_like_data(cells: list[str], column: int) -> bool:
    if is_image(cells[column]):
        return True
    words = set(words_of(" ".join(cells)))
    is_heading = words & CLASS_WORDS or set(words_of(cells[column])) <= FILE_WORDS
    return not is_heading and sum(map(bool, cells)) > 1 and any(map(str.isdigit, cells[column]))


def _readings(path: Path) -> dict[str, Callable[[int | None], list[Row]]]:
    """Return, by delimiter, a function that gives at least so many rows, or all."""
    if (suffix := suffix_of(path.name)) in _TEXT or suffix not in TABLE_SUFFIXES:
        lines = io.StringIO(read_user_text(path), newline="").readlines()

        def split(delimiter: str, most: int | None) -> list[Row]:
            return _rows(path, "".join(lines[: most and 4 * most]), delimiter)

        return {
            delimiter: partial(split, delimiter) for delimiter in _TEXT.get(suffix, _TEXT["txt"])
        }
    sheets = _sheets(path, suffix)
    return {name: lambda most, rows=rows: rows for name, rows in sheets.items()}  # type: ignore[misc]


def cell_text(cell: Any) -> str:
    import pandas as pd

    if isinstance(cell, list | np.ndarray):
        return "|".join(map(cell_text, cell))
    whole = isinstance(cell, float) and cell.is_integer()
    return "" if pd.isna(cell) else str(int(cell) if whole else cell).strip()


def _sheets(path: Path, suffix: str) -> dict[str, list[Row]]:
    import pandas as pd

    try:
        if suffix == "xlsx":
            frames = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
            sheets = {f"sheet {name}": frame.to_numpy().tolist() for name, frame in frames.items()}
            start = 1
        else:
            frame = (
                pd.read_parquet(path)
                if suffix == "parquet"
                else pd.DataFrame(_records(path, suffix), dtype=object)
            )
            sheets, start = {"": [list(frame), *frame.to_numpy(object).tolist()]}, 0
    except ImportError as error:
        raise InputError(f"To read {path}, pip install openpyxl, or save it as CSV.") from error
    except Exception as error:  # Each format's library has errors of its own.
        raise NotALabelTableError(
            f"{path} is no table ({describe(error)}). Save it again."
        ) from error
    return {
        name: [
            (line, cells)
            for line, row in enumerate(rows, start)
            if any(cells := list(map(cell_text, row)))
        ]
        for name, rows in sheets.items()
    }


def _records(path: Path, suffix: str) -> list[dict[str, Any]]:
    """Read JSON Lines, a list of records, or an object from each file to its label."""
    content = read_user_text(path)
    if suffix != "json":
        return [json.loads(line) for line in content.split("\n") if line.strip()]
    if isinstance(whole := json.loads(content), dict):
        return [{"file": file, "label": label} for file, label in whole.items() if is_image(file)]
    return whole


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    if delimiter == " ":  # A name may have spaces, so the first cell ends with its suffix.
        lines = enumerate((line.strip() for line in io.StringIO(text, newline="")), 1)
        named = ((n, re.fullmatch(r"(.+?\.\w{3,4}|\S+)((?: .*)?)", line)) for n, line in lines)
        return [(n, [match[1], *match[2].split()]) for n, match in named if match]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = (
            (reader.line_num, [_ESCAPED.sub("", cell.strip()) for cell in cells])
            for cells in reader
        )
        return [(line, cells) for line, cells in rows if any(cells)]
    except csv.Error as error:
        raise NotALabelTableError(f"{path}, line {reader.line_num}: {error}. Mend it.") from error
