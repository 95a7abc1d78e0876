"""Recordings as text, with a row for each time step."""

import itertools
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from locascope.data.labels import is_number
from locascope.data.readers import columns
from locascope.data.recordings.recording import Recording, Stretch
from locascope.data.source import words_of
from locascope.support.encodings import encoding_of
from locascope.support.files import cache_folder

TEXT_SUFFIXES = ("csv", "tsv", "txt")
LEAST_STEPS = 64

_TIME_WORDS = {"t", "time", "timestamp", "datetime", "seconds", "sec", "ms", "elapsed"}
_CHUNK, _HEAD_BYTES = 100_000, 1 << 18
_STEADY = 0.2  # By this share of the usual step, nearly all steps may differ from it.


class _Clock(NamedTuple):
    """A column of times. Its `rate` is 0 if their unit is unknown."""

    heading: str
    rate: float
    is_steady: bool


def first_lines(path: Path) -> tuple[list[str], str]:
    """Return a file's first whole lines, and its encoding."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    encoding = encoding_of(head, path.name)
    lines = head.decode(encoding, errors="replace").splitlines()
    return lines[:-1] if len(head) == _HEAD_BYTES else lines, encoding


def has_time_steps(path: Path) -> bool:
    """Say whether a file is many rows of mostly numbers, and names no files."""
    lines = first_lines(path)[0]
    cells = [cell.strip('"') for line in lines[-20:] for cell in re.split(r"[,;\s]+", line.strip())]
    names_files = any(re.search(r"\w\.[A-Za-z]\w{2,3}$", cell) for cell in cells)
    return (
        len(lines) >= LEAST_STEPS
        and 2 * sum(map(is_number, cells)) >= len(cells)
        and not names_files
    )


def has_steady_clock(path: Path) -> bool:
    """A table with a row for each signal may count its rows or date them, but gives no rate."""
    try:
        clock = _time_column(next(iter(_chunks(path, 1000))))
        return clock is not None and clock.is_steady and (clock.rate > 0 or clock.heading != "1")
    except ValueError:  # Then it is for another reader to say what is wrong.
        return False


def open_text(path: Path, label: tuple[str, ...]) -> Recording:
    """It is read in pieces into a temporary file, so its length takes no memory."""
    chunks = _chunks(path, _CHUNK)
    first = next(chunks)
    header, clock = list(first.columns), _time_column(first)
    known = [name for name in label if name.casefold() in map(str.casefold, header)]
    places = [columns.named_column(name, header) for name in known[:1]]
    places = places or columns.label_columns(
        header, [n for n, h in enumerate(header) if h.casefold() != "y"]
    )
    labelled = header[places[0]] if places else None
    free = [name for name in header if name not in (labelled, clock and clock.heading)]
    owners = [name for name in free if columns.group_column([name, ""], [0, 1], None) == 0]
    channels = [
        name
        for name in free
        if first[name].dtype.kind in "iuf" and name not in owners and not _counts_rows(first[name])
    ]
    if not channels:
        raise ValueError("no column holds only numbers")
    cache_folder().mkdir(parents=True, exist_ok=True)
    stretches, length, people = list[Stretch](), 0, list[Stretch]()
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for chunk in itertools.chain([first], chunks):
            if labelled:
                stretches = _joined(stretches, runs_of(_texts(chunk[labelled]), length))
            if owners:
                people = _joined(people, runs_of(_texts(chunk[owners[0]]), length))
            chunk[channels].to_numpy(np.float32).tofile(file)
            length += len(chunk)
        file.flush()
        values = np.memmap(file, np.float32, "r", shape=(length, len(channels)))
    return Recording(
        format="text",
        length=length,
        rate=clock.rate if clock else 0,
        channels=channels,
        read=lambda start, end: values[start:end],
        stretches=[stretch for stretch in stretches if stretch.label],
        owners={owners[0]: people} if owners else {},
        left_out=[name for name in free if name not in (*channels, *owners[:1])],
    )


def runs_of(labels: np.ndarray, offset: int = 0) -> list[Stretch]:
    """Turn (L,) texts into the stretches in which they stay the same."""
    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    return [Stretch(offset + a, offset + b, str(labels[a])) for a, b in itertools.pairwise(edges)]


def _joined(earlier: list[Stretch], later: list[Stretch]) -> list[Stretch]:
    if earlier and earlier[-1].label == later[0].label:
        return [*earlier[:-1], later[0]._replace(start=earlier[-1].start), *later[1:]]
    return earlier + later


def _texts(column: Any) -> np.ndarray:
    return column.astype(str).str.removesuffix(".0").where(column.notna(), "").to_numpy(object)


def _counts_rows(column: Any) -> bool:
    return column.dtype.kind in "iu" and bool((column.diff()[1:] == 1).mean() > 0.9)


def _chunks(path: Path, rows: int) -> Any:
    """Yield DataFrames. Lines above the table, such as an instrument's remarks, are passed over."""
    import pandas as pd

    lines, encoding = first_lines(path)
    usual = next(line for line in reversed(lines) if line.strip())
    delimiter = next((mark for mark in "\t;," if mark in usual), None)
    width = len(lines[len(lines) // 2].split(delimiter))
    top = next(
        n
        for n, line in enumerate(lines)
        if len(line.split(delimiter)) == width and line[:1] not in "#%"
    )
    cells = [cell.strip('" ').replace(",", ".") for cell in lines[top].split(delimiter)]
    has_header = 2 * sum(map(is_number, cells)) < len(cells)
    options: dict[str, Any] = (
        {"header": 0} if has_header else {"names": [str(n + 1) for n in range(width)]}
    )
    options |= {
        "sep": delimiter or r"\s+",
        "decimal": "," if delimiter in (";", "\t") and "," in usual else ".",
    }
    with pd.read_csv(
        path, skiprows=top, chunksize=rows, encoding=encoding, skipinitialspace=True, **options
    ) as reader:
        yield from reader


def _time_column(frame: Any) -> _Clock | None:
    import pandas as pd

    for name in frame.columns:
        words, column = set(words_of(name)), frame[name]
        if not words & _TIME_WORDS and not (name == "1" and len(frame.columns) > 1):
            continue
        is_date = column.dtype.kind not in "iuf"
        if is_date:
            dates = pd.to_datetime(column, errors="coerce", format="ISO8601")
            column = (dates - dates.iloc[0]).dt.total_seconds()
        steps = column.diff().to_numpy(float)[1:]
        if (steps >= 0).mean() < 0.99 or not (step := steps[steps >= 0].mean()) > 0:
            continue
        usual = np.median(steps)
        is_steady = bool((np.abs(steps - usual) < _STEADY * usual).mean() > 0.95)
        if name == "1" and not usual:  # Without a heading, these are more likely sorted labels.
            continue
        step = steps[np.abs(steps - usual) <= _STEADY * usual].mean() if is_steady else step
        has_unit = is_date or "ms" in words or words & {"s", "sec", "seconds"} or step < 1
        rate = (1000 if "ms" in words else 1) / step if has_unit else 0
        return _Clock(name, float(f"{rate:.4g}"), is_steady)
    return None
