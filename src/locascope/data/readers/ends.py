"""The columns of a table that say where a stretch of a recording starts and ends."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from locascope.data.source import words_of

VALUES = "values"
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}  # In each unit.

_UNITS = {
    **{unit: unit for unit in SECONDS},
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("\u03bcs", "usec", "micros", "microseconds"), "us"),
    **{"nanos": "ns", "nanoseconds": "ns", "minutes": "min", "hours": "h"},
    **dict.fromkeys(("sample", "samples", "index", "idx", "frame", "frames", VALUES), VALUES),
}
_STARTS, _ENDS = (
    {"start", "begin", "onset", "from", "tmin"},
    {"end", "stop", "offset", "to", "tmax"},
)
_DURATIONS = {"duration", "length"}
_FILLERS = {"time", "t", "in", "at", "segment", "event", "window", "interval", *_UNITS}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*(?:e[+-]?\d+)?|\.\d+) ?(ms|s|min|h)?")


class EndColumns(NamedTuple):
    start: int
    end: int
    unit: str
    is_duration: bool


def unit_in(heading: str) -> str:
    """Return one of `SECONDS`, or `VALUES`, or nothing if the heading states no unit."""
    return next((_UNITS[word] for word in words_of(heading)[::-1] if word in _UNITS), "")


def end_columns(header: Sequence[str]) -> EndColumns | None:
    """Find headings such as start and end, "Begin Time (s)", or onset and duration."""
    cores = [set(words_of(heading)) - _FILLERS for heading in header]

    def first(words: set[str]) -> int | None:
        found = [column for column, core in enumerate(cores) if len(core) == 1 and core <= words]
        return min(found, key=lambda column: len(words_of(header[column])), default=None)

    start, end, duration = first(_STARTS), first(_ENDS), first(_DURATIONS)
    if start is None:
        start, end = first({"offset"}), None
    if start is None or (last := duration if end is None else end) is None:
        return None
    return EndColumns(start, last, unit_in(header[start]) or unit_in(header[last]), end is None)


def time_in(cell: str) -> tuple[float, str] | None:
    """Read 12, 1.5, 500ms or 1:02.5 as a number and its unit, which a bare number lacks."""
    if not (match := _TIME.fullmatch(cell.strip())):
        return None
    hours, minutes, number, unit = match.groups()
    amount = float(number.replace(",", "."))
    if minutes is None:
        return amount, unit or ""
    return 3600 * int(hours or 0) + 60 * int(minutes) + amount, "s"
