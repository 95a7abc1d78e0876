"""Splitting a table of any format into a header and rows, as people really write them."""

import csv
import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.labels import CLASS_WORDS
from locascope.data.readers import exports
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.listing import is_image, suffix_of
from locascope.data.reviewed import FIRST_LABEL
from locascope.data.source import words_of
from locascope.data.target import SEPARATOR
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError, describe
from locascope.support.files import read_csv, unescaped

FILE_WORDS = {"file", "filename", "filepath", "path", "image", "img", "name", "id"}

_TEXT = {"csv": ",;\t|", "tsv": "\t,;|", "txt": "\t,;| ", "lst": "\t,;| "}  # Their delimiters.
TABLE_SUFFIXES = {*_TEXT, "jsonl", "ndjson", "json", "parquet", "xlsx", "xml"}

_SAMPLED_ROWS = 60
_EXPORT = "export"  # In the place of a delimiter.
# The header of one of ours. A quoted heading may hold a line break.
_WRITTEN = re.compile(rb'(?:[^\r\n"]|"[^"]*+")*?,(made_split|label_kind|to_label)\b')

Row = tuple[int, list[str]]  # The line number and the cells.


@dataclass(frozen=True)
class ParsedTable:
    path: Path
    header: list[str]  # Column numbers, from 1, if the file has none.
    rows: list[Row]
    file_column: int
    delimiter: str

    @property
    def is_export(self) -> bool:
        return self.delimiter == _EXPORT or exports.is_label_studios(self.header)

    def cells(self, column: int) -> list[str]:
        return [row[column] for _, row in self.rows]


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
    body = [row for row in numbered[first:] if row[1] != header]  # Joined tables repeat it.
    return ParsedTable(path, header, body, column, delimiter)


def first_row(path: Path) -> list[str]:
    return next(iter(rows_of(path, 1)), [])


def rows_of(path: Path, least: int | None = None) -> list[list[str]]:
    """Return so many rows or all, under the delimiter that gives the first one most cells."""
    readings = [read for read in _readings(path).values() if read(1)]
    read = max(readings, key=lambda read: len(read(1)[0][1]), default=None)
    return [cells for _, cells in read(least)] if read else []


def _looks_like_data(cells: list[str], column: int) -> bool:
    if is_image(cells[column]):
        return True
    words = set(words_of(" ".join(cells)))
    is_heading = words & CLASS_WORDS or set(words_of(cells[column])) <= FILE_WORDS
    return not is_heading and sum(map(bool, cells)) > 1 and any(map(str.isdigit, cells[column]))


def _readings(path: Path) -> dict[str, Callable[[int | None], list[Row]]]:
    """Return, by delimiter, a function that gives at least so many rows, or all."""
    if (suffix := suffix_of(path.name)) == "csv" and (exact := _as_written(path)):
        return {",": lambda most: exact}
    if (suffix in _TEXT and not _is_cvats(path)) or suffix not in TABLE_SUFFIXES:
        lines = io.StringIO(read_user_text(path), newline="").readlines()

        def split(delimiter: str, most: int | None) -> list[Row]:
            return _rows(path, "".join(lines[: most and 4 * most]), delimiter)

        return {
            delimiter: partial(split, delimiter) for delimiter in _TEXT.get(suffix, _TEXT["txt"])
        }
    sheets = _sheets(path, suffix)
    return {name: lambda most, rows=rows: rows for name, rows in sheets.items()}  # type: ignore[misc]


def _as_written(path: Path) -> list[Row]:
    """Read a table of ours to the letter, unless a spreadsheet has saved it in another form.

    A space around a label counts only if the label had it from the start.
    """
    with path.open("rb") as file, suppress(UnicodeDecodeError, csv.Error):
        if _WRITTEN.match(file.read(1 << 20)):
            header, rows = read_csv(path)
            place = header.index(FIRST_LABEL) if FIRST_LABEL in header else len(header)
            known = {cell for row in rows for cell in row[place : place + 1]}
            known |= {heading[2:] for heading in header if heading.startswith("p_")}
            known |= {tag for cell in known for tag in cell.split(SEPARATOR)}

            def exact(cell: str) -> str:
                if SEPARATOR in cell and cell not in known:
                    return SEPARATOR.join(map(exact, cell.split(SEPARATOR)))
                return cell if cell in known else cell.strip()

            numbered = enumerate([header, *([*row[:1], *map(exact, row[1:])] for row in rows)], 1)
            return [(line, cells) for line, cells in numbered if any(cells)]
    return []


def _is_cvats(path: Path) -> bool:
    is_list = path.suffix == ".txt" and path.name != exports.CLASS_LIST
    return path.suffix.casefold() == ".xml" or (
        is_list and path.with_name(exports.CLASS_LIST).exists()
    )


def exact_text(cell: Any) -> str:
    """Write a value in memory as a cell. A list becomes JSON."""
    import pandas as pd

    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray | dict):
        entries = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        return json.dumps(_plain(entries), ensure_ascii=False, default=str)
    return "" if pd.isna(cell) else str(cell)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return list(map(_plain, value))
    return cell_text(value.item() if isinstance(value, np.ndarray) else value)


def cell_text(cell: Any) -> str:
    """As `exact_text`, but a whole number has no point, since one gap makes floats of a column."""
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return exact_text(int(cell) if is_whole else cell).strip()


def _sheets(path: Path, suffix: str) -> dict[str, list[Row]]:
    import pandas as pd

    try:
        if suffix == "xlsx":
            frames = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
            sheets = {f"sheet {name}": frame.to_numpy().tolist() for name, frame in frames.items()}
            start = 1
        else:
            if suffix == "parquet":
                frame, name = pd.read_parquet(path), ""
            else:
                records, name = _records(path, suffix)
                frame = pd.DataFrame(records, dtype=object)
            sheets, start = {name: [list(frame), *frame.to_numpy(object).tolist()]}, 0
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


def _records(path: Path, suffix: str) -> tuple[list[dict[str, Any]], str]:
    """Read JSON Lines, a list of records, an object from each file to its label, or an export."""
    if _is_cvats(path):
        return exports.cvat_records(path), _EXPORT
    content = read_user_text(path)
    if suffix != "json":
        return [json.loads(line) for line in content.split("\n") if line.strip()], ""
    if (exported := exports.records_in(whole := json.loads(content))) is not None:
        return exported, _EXPORT
    if isinstance(whole, dict):
        whole = [{"file": file, "label": label} for file, label in whole.items() if is_image(file)]
    return whole, ""


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    if delimiter == " ":  # A name may have spaces, so the first cell ends with its suffix.
        lines = enumerate((line.strip() for line in io.StringIO(text, newline="")), 1)
        named = ((n, re.fullmatch(r"(.+?\.\w{3,4}|\S+)((?: .*)?)", line)) for n, line in lines)
        return [(n, [match[1], *match[2].split()]) for n, match in named if match]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = ((reader.line_num, [unescaped(cell.strip()) for cell in cells]) for cells in reader)
        return [(line, cells) for line, cells in rows if any(cells)]
    except csv.Error as error:
        raise NotALabelTableError(f"{path}, line {reader.line_num}: {error}. Mend it.") from error
