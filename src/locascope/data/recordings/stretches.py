"""The labelled stretches of recordings: the rows of a table, their own labels, or all of each."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.readers.ends import SECONDS, VALUES, time_in
from locascope.data.recordings.headers import Header
from locascope.data.recordings.naming import channel_key
from locascope.data.recordings.recording import Recording, Runs, stretches_of
from locascope.data.source import Ends, Sample
from locascope.data.unlabelled import missing_among
from locascope.support.errors import InputError

TABLE = "table"  # In the place of a kind of annotation, for events that none marks.

_FITTING = 0.8  # Of the rows, that must lie within their recordings for a unit to be in question.
_BARELY = 0.2  # Of a recording. A table that reaches no further is likely in another unit.
_CHANGING = 0.2  # Of the steps from one stretch to the next.
_FOLLOWING, _LOOKED_AT = 0.5, 2000  # The correlation of a row with the next; rows of a stretch.


class Span(NamedTuple):
    """From the value `start` up to the value `end`, cut from what lies between its `bounds`."""

    start: int
    end: int
    sample: Sample
    bounds: tuple[int, int]


class _Row(NamedTuple):
    header: Header
    sample: Sample
    ends: Ends


def labelled_spans(
    headers: list[Header], labels: Sequence[str], variables: Sequence[str], options: LoadOptions
) -> tuple[list[list[Span]], list[str]]:
    """Return those of each recording, and notes. `labels` name its annotations or columns."""
    if headers[0].samples[0].label is None:
        spans, notes = _from_recordings(headers, labels, options), list[str]()
    else:
        spans, notes = _from_rows(headers)
    return [
        list(_parted(h, found, variables)) for h, found in zip(headers, spans, strict=True)
    ], notes


def check_rows_follow(name: str, recording: Recording, spans: list[Span]) -> None:
    """Stop if a lone table without a rate could as well be samples that were sorted by class.

    Then each label has one stretch, in which a row is hardly like the one before it.
    """
    is_sorted = len({str(span.sample.label) for span in spans}) == len(spans)
    if recording.rate or recording.format != "text" or not is_sorted:
        return
    parts = [recording.read(span.start, min(span.end, span.start + _LOOKED_AT)) for span in spans]
    values = np.concatenate([part - part.mean(0) for part in map(np.nan_to_num, parts)])
    values = values[:, values.std(0) > 0]
    likeness = (values[1:] * values[:-1]).mean(0) / values.var(0)
    if likeness.size and np.median(likeness) < _FOLLOWING:
        raise InputError(
            f"The rows of {name} are sorted by their label, and each is hardly like the next, "
            "which is rare in a recording. If each row is a sample of its own, say --axes 0. If "
            "it is a recording, give its --rate, or say --axes 1."
        )


def events_of(
    headers: list[Header], labels: Sequence[str], spans: list[list[Span]], window: int
) -> str:
    """Say where the events are marked, if windows of this length are cut around such.

    They are if a stretch seldom holds two windows, and lies apart from the next. Stretches that
    overlap are events if their labels keep changing, and are a sliding window if not.
    """
    if np.median([span.end - span.start for found in spans for span in found]) >= 2 * window:
        return ""
    pairs = [pair for found in spans for pair in pairwise(sorted(found, key=lambda s: s.start))]
    if pairs:
        gap = np.median([second.start - first.end for first, second in pairs])
        changes = np.mean([not np.array_equal(a.sample.label, b.sample.label) for a, b in pairs])
        are_events = gap > 1 or (gap < -1 and changes > _CHANGING)
    else:
        shares = [(s.end - s.start) / np.ptp(s.bounds) for found in spans for s in found]
        are_events = np.median(shares) < 1
    is_annotated = any(kind in h.recording.annotations for h in headers for kind in labels[:1])
    return "" if not are_events else labels[0] if is_annotated else TABLE


def _span(header: Header, start: int, end: int, sample: Sample) -> Span:
    recording = header.recording
    sample = (
        sample._replace(columns={**recording.columns, **sample.columns})
        if recording.columns
        else sample
    )
    return Span(max(start, 0), min(end, recording.length), sample, (0, recording.length))


def _columns(header: Header, names: Sequence[str]) -> dict[str, Runs]:
    codes = {channel_key(name): runs for name, runs in header.codes.items()}
    return {name: codes[channel_key(name)] for name in names if channel_key(name) in codes}


def _from_recordings(
    headers: list[Header], labels: Sequence[str], options: LoadOptions
) -> list[list[Span]]:
    spans: list[list[Span]] = []
    for header in headers:
        sample, length = header.samples[0], header.recording.length
        notes = header.recording.annotations.get(labels[0], [])
        inside = [
            note for note in notes if note.start < length and (note.start >= 0 or note.end > 0)
        ]
        if notes and not inside:
            raise InputError(
                f"All annotations of {header.key} lie outside it. "
                "Mend the start time or the rate in their file."
            )
        # As a set, so that no space in an annotation is taken to part two tags.
        found = [
            _span(header, n.start, n.end, sample._replace(label=frozenset([n.label])))
            for n in inside
        ]
        if len(columns := _columns(header, labels)) == len(labels):
            runs = stretches_of(list(columns.values()), length)
            found = [
                _span(header, start, end, sample._replace(label=cells))
                for start, end, cells in runs
            ]
        spans.append(found)
    counts = Counter[str]()
    for span in (span for found in spans for span in found if isinstance(span.sample.label, list)):
        counts[span.sample.label[0]] += span.end - span.start
    missing = (
        missing_among(counts, options.kind) if len(labels) == 1 and not options.tags else set()
    )
    return [
        [span for span in found if not missing.issuperset(span.sample.label)] for found in spans
    ]


def _from_rows(headers: list[Header]) -> tuple[list[list[Span]], list[str]]:
    rows = [_Row(h, s, s.ends) for h in headers for s in h.samples if s.ends]
    ends, notes = _ends_in_values(rows) if rows else (np.empty((0, 2)), [])
    placed = iter(ends.astype(int).tolist())

    def span(header: Header, sample: Sample) -> Span:
        start, end = next(placed) if sample.ends else (0, header.recording.length)
        return _span(header, start, end, sample)

    return [[span(header, sample) for sample in header.samples] for header in headers], notes


def _ends_in_values(rows: list[_Row]) -> tuple[np.ndarray, list[str]]:
    """Return (rows, 2) starts and ends, and a note if their unit was not stated."""
    times, first, notes = list(map(_times, rows)), rows[0].ends, []
    rates, lengths = np.array(
        [(r.header.recording.rate, r.header.recording.length) for r in rows]
    ).T
    numbers = np.array([[number for number, _ in pair] for pair in times])

    @cache
    def in_values(unit: str) -> np.ndarray:
        """Take bare numbers to be in this unit."""
        units = np.array([[SECONDS.get(stated or unit, 0) for _, stated in pair] for pair in times])
        ends = np.where(units > 0, numbers * units * rates[:, None], numbers)
        return (ends.cumsum(1) if first.is_duration else ends).round()

    # A table of clips may say where in some longer recording each was cut.
    likely = in_values(first.unit or "s")
    are_whole = (np.abs(np.diff(likely)[:, 0] / lengths - 1) < 0.05).mean() > _FITTING
    if (
        are_whole
        and not _inside(likely, rates, lengths).all()
        and len({r.header.key for r in rows}) == len(rows)
    ):
        return np.c_[0 * lengths, lengths], [
            "The files are as long as the table's stretches, and are used whole."
        ]
    has_times = (numbers % 1).any() or any(stated for pair in times for _, stated in pair)
    if not (unit := first.unit) or (unit == VALUES and has_times):
        unit = "s" if has_times else _unit_of_whole_numbers(rows, in_values, rates, lengths)
        notes = [
            f"The table's starts and ends {'are in seconds' if unit == 's' else 'count values'}."
        ]
    if unit != VALUES and not rates.all():
        raise InputError(
            f"{rows[rates.argmin()].sample.name} gives times, but the files do not say their rate. "
            "Give --rate in hertz."
        )
    if not (is_inside := _inside(ends := in_values(unit), rates, lengths)).all():
        start, end = ends[row := is_inside.argmin()]
        raise InputError(
            f"{rows[row].sample.name} runs from value {start:,.0f} to {end:,.0f}, but its "
            f"recording has {lengths[row]:,.0f}. Mend the row, or put the unit into the headings, "
            "as in start_s, start_ms or start_sample. Rename columns that mean something else."
        )
    return ends, notes


def _times(row: _Row) -> list[tuple[float, str]]:
    if len(times := [found for cell in row.ends[:2] if (found := time_in(cell))]) < 2:
        raise InputError(
            f"{row.sample.name} runs from {row.ends.start!r} to {row.ends.end!r}. Give each as a "
            "number of values, or as a time such as 2s."
        )
    return times


def _inside(ends: np.ndarray, rates: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return (rows,) bool. An end may be rounded up to the next second."""
    return (
        (ends[:, 0] <= ends[:, 1])
        & (ends[:, 0] < lengths)
        & (ends[:, 1] <= lengths + rates.clip(min=1))
    )


def _unit_of_whole_numbers(
    rows: list[_Row], in_values: Callable[[str], np.ndarray], rates: np.ndarray, lengths: np.ndarray
) -> str:
    """They count values, unless that would leave most of each recording unused and seconds fit."""
    has_points = any("." in cell for row in rows for cell in row.ends[:2])
    if not rates.all():
        return "s" if has_points and (in_values(VALUES)[:, 1] / lengths).max() <= 0.5 else VALUES
    readings = {unit: in_values(unit) for unit in (VALUES, "s", "ms")}
    reach = {unit: float((ends[:, 1] / lengths).max()) for unit, ends in readings.items()}
    fitting = [
        unit for unit, ends in readings.items() if _inside(ends, rates, lengths).mean() >= _FITTING
    ]
    if "s" in fitting and (has_points or (reach[VALUES] < _BARELY and reach["s"] > 0.5)):
        return "s"
    rivals = [unit for unit in fitting if unit != VALUES and reach[unit] > reach[VALUES]]
    if rivals and reach[VALUES] <= 0.5:
        raise InputError(
            f"The starts and ends in the table, as in {rows[0].sample.name}, could count values "
            f"or be in {rivals[0]}. Say which in their headings: start_sample and end_sample, or "
            f"start_{rivals[0]} and end_{rivals[0]}."
        )
    return "s" if has_points and VALUES not in fitting else VALUES


def _parted(header: Header, spans: list[Span], variables: Sequence[str]) -> Iterator[Span]:
    """Cut them wherever the person, trial or session changes, and say whose each part is."""
    columns, recording = _columns(header, variables), header.recording
    if not columns and not recording.breaks:
        yield from spans
        return
    breaks = Runs(np.array([0, *recording.breaks]), np.full(len(recording.breaks) + 1, "", object))
    parts = stretches_of([*columns.values(), breaks], recording.length)
    ends = np.array([end for _, end, _ in parts])
    for start, end, sample, _ in spans:
        first = int(ends.searchsorted(start, "right"))
        for low, high, cells in parts[first : max(int(ends.searchsorted(end)), first) + 1]:
            known = {**sample.columns, **dict(zip(columns, cells, strict=False))}
            yield Span(max(start, low), min(end, high), sample._replace(columns=known), (low, high))
