"""Splitting a CSV or TSV file into a header and rows, as spreadsheets really write them."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from locascope.data.labels import CLASS_WORDS
from locascope.data.readers.listing import is_image
from locascope.data.source import words_of
from locascope.support.errors import InputError
from locascope.support.files import read_user_text

FILE_WORDS = {"file", "filename", "filepath", "path", "image", "img", "name", "id"}

_DELIMITERS = ",;\t|"
_SAMPLED_ROWS = 60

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
    text = read_user_text(path)
    opening = "".join(text.splitlines(keepends=True)[: 4 * _SAMPLED_ROWS])
    candidates = []
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in _rows(path, opening, delimiter)[:_SAMPLED_ROWS]]
        for column in range(max(map(len, rows), default=0)):
            cells = [row[column] for row in rows if len(row) > max(column, 1)]
            found = sum(map(names_image, set(cells)))
            # A running index can name 0.png, 1.png by accident, so a likely heading counts more.
            headed = any(FILE_WORDS & set(words_of(cell)) for cell in cells[:3])
            candidates.append((found * (1 + headed), any(map(is_image, cells)), column, delimiter))
    found, _, column, delimiter = max(candidates, key=lambda c: c[:2], default=(0, 0, 0, ""))
    if not found:
        raise NotALabelTableError(
            f"{path} is not a table of images and labels: no column beside another names an "
            "image that is there. Put the table in the folder above the images, or give that "
            "folder as the data and the table with --labels."
        )
    numbered = _rows(path, text, delimiter)
    width = max(len(cells) for _, cells in numbered)
    numbered = [(line, cells + [""] * (width - len(cells))) for line, cells in numbered]
    first = next(i for i, (_, cells) in enumerate(numbered) if names_image(cells[column]))
    # Rows above the first image found are titles, the header, or rows whose image is missing.
    while first and _looks_like_data(numbered[first - 1][1], column):
        first -= 1
    header = [str(number + 1) for number in range(width)]
    if first and sum(map(bool, numbered[first - 1][1])) > 1:
        header = numbered[first - 1][1]
    return ParsedTable(path, header, numbered[first:], column, delimiter)


def _looks_like_data(cells: list[str], column: int) -> bool:
    if is_image(cells[column]):
        return True
    words = set(words_of(" ".join(cells)))
    is_heading = words & CLASS_WORDS or set(words_of(cells[column])) <= FILE_WORDS
    return not is_heading and sum(map(bool, cells)) > 1 and any(map(str.isdigit, cells[column]))


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        return [(line, cells) for line, cells in rows if any(cells)]
    except csv.Error as error:
        raise NotALabelTableError(f"{path}, line {reader.line_num}: {error}. Mend it.") from error
