"""Recordings as text, with a row for each time step."""

import itertools
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.account import left_out, used
from locascope.data.readers.columns import Role
from locascope.data.readers.grids import first_lines, is_value
from locascope.data.readers.hints import names_things, says_label
from locascope.data.recordings.clocks import check_direction, clocks_in, says_time, times_in
from locascope.data.recordings.layouts import chunks_of, layout_of
from locascope.data.recordings.naming import unit_of
from locascope.data.recordings.recording import Recording, Runs, codes_in
from locascope.support.files import cache_folder

TEXT_SUFFIXES = ("csv", "tsv", "txt")
LEAST_STEPS = 64

_CHUNK = 100_000


def has_time_steps(path: Path) -> bool:
    """Say whether a file is many rows of numbers, mostly or with a clock, and names no files."""
    lines = first_lines(path)
    cells = [
        cell.strip('"')
        for line in lines[-20:]
        for cell in re.split(r"[,;|\s]+", line.strip())
        if cell
    ]
    if len(lines) < LEAST_STEPS or any(re.search(r"\w\.[A-Za-z]\w{2,3}$", cell) for cell in cells):
        return False
    numbers = sum(map(is_value, cells))
    return numbers > 0 and (2 * numbers >= len(cells) or has_steady_clock(path))


def has_steady_clock(path: Path) -> bool:
    """A table with a row for each signal may count its rows or date them, but gives no rate."""
    try:
        layout = layout_of(path)
        first = next(chunks_of(path, layout, set(), 1000))
        kept = [n for place, n in enumerate(layout.header) if place < 2 or says_time(n)]
        clocks = clocks_in(first[kept], layout.units)
    except (ValueError, StopIteration):  # Then it is for another reader to say what is wrong.
        return False
    return any(c.is_steady and (c.is_named or (c.heading == "1" and c.rate > 0)) for c in clocks)


def header_of(path: Path) -> list[str]:
    try:
        return layout_of(path).header
    except ValueError:
        return []


def open_text(path: Path, label: Sequence[str]) -> Recording:
    """It is read in pieces into a temporary file, so its length takes no memory."""
    layout, asked = layout_of(path), {name.casefold() for name in label}
    unmeasured = [name for name in layout.header if name not in layout.measured]
    labels = {name for name in layout.header if name.casefold() in asked}
    labels |= set(filter(says_label, unmeasured))
    named = labels | set(filter(names_things, unmeasured))
    first = next(chunks := chunks_of(path, layout, named, _CHUNK))
    unlabelled = first.drop(columns=list(labels))
    clocks = clocks_in(unlabelled, layout.units)
    if not any(clock.is_named for clock in clocks):
        check_direction(unlabelled)
    numeric = [name for name in layout.header if name in layout.numeric - named]
    if set(numeric) <= {clock.heading for clock in clocks}:  # A channel may rise steadily too.
        clocks = [clock for clock in clocks if clock.is_named]
    times = [clock.heading for clock in clocks]
    if not (channels := [name for name in numeric if name not in times]):
        raise ValueError("no column holds measurements")
    others = {
        name: first[name].fillna("") for name in layout.header if name not in (*channels, *times)
    }
    prose = [
        n
        for n, cells in others.items()
        if n not in labels and (cells != cells.shift()).mean() > 0.5
    ]
    runs: dict[str, list[Runs]] = {name: [] for name in others if name not in prose}
    length, faulty, breaks, last = 0, dict[str, None](), list[int](), np.empty(0)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for chunk in filter(len, itertools.chain([first], chunks)):
            for name, parts in runs.items():
                starts, texts = Runs.of(chunk[name].fillna("").to_numpy(object))
                parts.append(Runs(starts + length, np.array([t.strip() for t in texts], object)))
            if clocks and clocks[0].is_steady:
                moments = np.r_[last, times_in(chunk[times[0]])]
                breaks += (clocks[0].jumps(moments) + length - len(last)).tolist()
                last = moments[-1:]
            _as_numbers(chunk[channels], faulty).tofile(file)
            length += len(chunk)
        file.flush()
        values = np.memmap(file, np.float32, "r", shape=(length, len(channels)))
    codes = {name: _joined(parts) for name, parts in runs.items()}
    return Recording(
        format="text",
        length=length,
        rate=clocks[0].rate if clocks else 0,
        channels=channels,
        units=[layout.units.get(name) or unit_of(name) for name in channels],
        read=lambda start, end: values[start:end],
        find_codes=lambda: codes | codes_in(values, channels),
        breaks=breaks,
        account=[
            *used("columns", Role.TIME.value, times),
            *left_out("columns", "as text that differs in each row", prose),
            *left_out("columns", "where a cell is no number, which becomes a gap", faulty),
        ],
    )


def _as_numbers(frame: Any, faulty: dict[str, None]) -> np.ndarray:
    """Return float32 (L, C). The columns with a cell that is no number are added to `faulty`."""
    import pandas as pd

    for name in [name for name, kind in frame.dtypes.items() if kind.kind not in "iuf"]:
        cells = frame[name]
        numbers = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")
        faulty |= {name: None} if (numbers.isna() & cells.notna()).any() else {}
        frame = frame.assign(**{name: numbers})
    return frame.to_numpy(np.float32)


def _joined(parts: list[Runs]) -> Runs:
    starts, texts = map(np.concatenate, zip(*parts, strict=True))
    is_new = np.r_[True, texts[1:] != texts[:-1]]
    return Runs(starts[is_new], texts[is_new])
