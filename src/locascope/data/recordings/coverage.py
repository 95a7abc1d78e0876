"""Windows that lie in several stretches, and the account of the recordings' time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from locascope.data.account import UNLABELLED, Entry, left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.columns import Role
from locascope.data.recordings.headers import Header
from locascope.data.recordings.stretches import Span
from locascope.data.source import Source, is_number
from locascope.data.tags import kind_of, with_tags
from locascope.support.errors import InputError

_FEW = 0.05  # Of the windows. If fewer have two classes, they are unclear, and the labels no tags.
# Why time is lost from one stage of the windows to the next.
_LOSSES = (
    "as too short for one more window",
    "as in the stretches of two classes",
    "to keep the number of windows down",
    "as gaps without any value",
)


def with_overlaps(
    spans: list[list[Span]], windows: list[list[Span]], source: Source, options: LoadOptions
) -> list[list[Span]]:
    """Give each recording's `windows` the labels of all the `spans` that they lie in.

    If many lie in two, the labels are tags. If few do, those are left out.
    """
    lengths = [span.end - span.start for found in spans for span in found]
    if np.ptp(lengths) <= 1 and sum(map(len, windows)) == len(lengths):
        spans = [[] for _ in spans]  # They are the user's own windows, which may overlap freely.
    covered = [_with_labels(found, over) for found, over in zip(windows, spans, strict=True)]
    labels = [each for found in covered for _, each in found]
    has_tags = any(len(names) != 1 for each in labels for names in each)
    if sum(len(each) > 1 for each in labels) > _FEW * len(labels):
        has_tags |= kind_of(source, options) is None
    has_tags |= kind_of(source, options) == "tags"

    def joined(window: Span, each: set[frozenset[str]]) -> Span:
        label = frozenset().union(*each) if len(each) > 1 else window.sample.label
        return window._replace(sample=window.sample._replace(label=label))

    kept = [[joined(*pair) for pair in found if has_tags or len(pair[1]) < 2] for found in covered]
    if not (samples := [window.sample for found in kept for window in found]):
        raise InputError("Every window lies in the stretches of two classes. Say --tags.")
    parsed = iter(with_tags(replace(source, samples=samples), options).samples)
    return [[window._replace(sample=next(parsed)) for window in found] for found in kept]


def _names(span: Span) -> set[frozenset[str]]:
    """Return a set of its tags or its class, or an empty one if it has numbers."""
    if isinstance(label := span.sample.label, frozenset):
        return {label}
    is_cell = isinstance(label, list) and len(label) == 1 and isinstance(label[0], str)
    is_quantity = is_cell and is_number(label[0]) and float(label[0]) % 1
    return {frozenset(label)} if is_cell and not is_quantity else set()


def _with_labels(windows: list[Span], spans: list[Span]) -> list[tuple[Span, set[frozenset[str]]]]:
    """Return each distinct window, with the labels of the spans that give it or hold its middle."""
    found: dict[int, tuple[Span, set[frozenset[str]]]] = {}
    for window in windows:
        rival, names = found.get(window.start) or (window, set())
        if rival.bounds == window.bounds or _shared(*rival.bounds, *window.bounds):
            found[window.start] = rival, names | _names(window)
        elif _shared(*window[:2], *window.bounds) > _shared(*rival[:2], *rival.bounds):
            found[window.start] = window, _names(window)  # A short span was widened to the same.
    windows = [window for window, _ in found.values()]
    # The bounds of a window are those of its own span. Around an event, it is just that event's.
    middles = sorted(
        ((max(w.start, w.bounds[0]) + min(w.end, w.bounds[1])) / 2, w.start)
        for w in windows
        if w.bounds[0] < w.bounds[1]
    )
    places = np.array([middle for middle, _ in middles])
    do_overlap = _covered(spans) < sum(span.end - span.start for span in spans)
    for span in spans if do_overlap else ():
        for _, start in middles[
            places.searchsorted(span.start, "right") : places.searchsorted(span.end)
        ]:
            found[start][1].update(_names(span))
    return list(found.values())


def _shared(start: int, end: int, other_start: int, other_end: int) -> int:
    return max(min(end, other_end) - max(start, other_start), 0)


def account_of(
    headers: list[Header],
    labels: Sequence[str],
    spans: list[list[Span]],
    stages: list[list[list[Span]]],
) -> list[Entry]:
    """`stages` are the windows of each recording: as cut, with a clear label, kept, and read."""
    has_rates = all(header.recording.rate for header in headers)
    unit, rates = (
        ("s", [h.recording.rate for h in headers]) if has_rates else ("values", [1] * len(headers))
    )
    labelled = [[*found, *windows] for found, windows in zip(spans, stages[0], strict=True)]
    whole = sum(header.recording.length / rate for header, rate in zip(headers, rates, strict=True))
    times = [
        sum(_covered(found) / rate for found, rate in zip(stage, rates, strict=True))
        for stage in (labelled, *stages)
    ]
    account = used("time", "in samples", round(times[-1], 3), unit)
    has_events = any(span.start == span.end for found in spans for span in found)
    note = (
        f"Only {times[0] / whole:.0%} of the recordings' time has a label."
        if times[0] < whole / 2 and not has_events
        else ""
    )
    account += left_out("time", UNLABELLED, round(whole - times[0], 3), unit, note)
    for reason, before, after in zip(_LOSSES, times, times[1:], strict=False):
        is_said = reason in _LOSSES[1::2]
        note = f"Left out, {reason}: {before - after:,.0f} {unit}." + (
            " If those are tags, say --tags." if reason == _LOSSES[1] else ""
        )
        account += left_out("time", reason, round(before - after, 3), unit, note if is_said else "")
    bare = [header.key for header, found in zip(headers, spans, strict=True) if not found]
    account += left_out("samples", "as recordings without any label", bare)
    kinds = list(dict.fromkeys(kind for header in headers for kind in header.recording.annotations))
    account += used("columns", Role.LABEL.value, labels)
    account += left_out(
        "columns",
        "since the labels are from elsewhere",
        [k for k in kinds if k not in labels],
        note="",
    )
    return account + _merged([entry for header in headers for entry in header.recording.account])


def _covered(spans: list[Span]) -> int:
    """Count the values that lie in any of the spans."""
    if not spans:
        return 0
    starts, ends = np.array(sorted(span[:2] for span in spans)).T
    reached = np.r_[0, np.maximum.accumulate(ends)[:-1]]
    return int((ends - np.maximum(starts, reached)).clip(min=0).sum())


def _merged(entries: list[Entry]) -> list[Entry]:
    """Name each column once, however many recordings have it."""
    names: dict[tuple[str, str, bool, bool], dict[str, None]] = {}
    for entry in entries:
        names.setdefault((entry.kind, entry.role, entry.is_used, bool(entry.note)), {}).update(
            dict.fromkeys(entry.names)
        )
    return [
        entry
        for (kind, role, is_used, is_said), found in names.items()
        for entry in (
            used(kind, role, found)
            if is_used
            else left_out(kind, role, found, note=None if is_said else "")
        )
    ]
