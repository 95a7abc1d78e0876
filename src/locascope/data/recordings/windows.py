"""Cutting long recordings into windows, each of which knows its recording and its time."""

import os
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import Decoded
from locascope.data.headings import GROUP_WORDS
from locascope.data.options import LoadOptions, length_in
from locascope.data.readers.faults import CUT_SHORT, cause_of
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.channels import Selection, select_channels
from locascope.data.recordings.coverage import account_of, with_overlaps
from locascope.data.recordings.formats import SUFFIXES, open_recording
from locascope.data.recordings.headers import Header, headers_of
from locascope.data.recordings.naming import NOT_SOUND
from locascope.data.recordings.recording import Recording
from locascope.data.recordings.stretches import Span, check_rows_follow, events_of, labelled_spans
from locascope.data.source import RECORDING, Sample, Source, unreadable, window_id, words_of
from locascope.support.errors import InputError
from locascope.support.files import cache_folder
from locascope.support.progress import progress_bar
from locascope.support.text import counted

_SECONDS, _EVENT_SECONDS = 2, 1
_LEAST, _USUAL, _MOST = 128, 2048, 4096  # Values in a window. The usual is for an unknown rate.
_LONG = 8  # A recording of so many windows is cut unasked.
_MOST_WINDOWS, _MOST_VALUES, _BLOCK_VALUES = 12_000, 1 << 27, 1 << 22


def windowed(source: Source, options: LoadOptions) -> Source:
    """Return the source as it is, unless it holds recordings."""
    if not _holds_recordings(source.samples, options):
        return source
    headers, failed = headers_of(source, options)
    labels = source.label_columns if headers[0].samples[0].label is None else []
    # A table of signals has had its channels chosen, and they may have no names.
    is_chosen = any(entry.kind == "channels" for entry in source.account)
    channels = select_channels(
        headers, labels, replace(options, channel=()) if is_chosen else options
    )
    headers = channels.headers
    spans, notes = labelled_spans(headers, labels, channels.variables, options)
    if not any(spans):
        raise InputError("No stretch of the recordings has a label. Give a table with --labels.")
    if labels and len(headers) == 1 and not (options.axes or options.window or options.expected):
        check_rows_follow(headers[0].key, headers[0].reopened(source, options), spans[0])
    seconds, values = _window_length(headers, spans, channels.variables, options)
    cut = [
        list(cut_spans(found, round(seconds * header.recording.rate) or values))
        for header, found in zip(headers, spans, strict=True)
    ]
    labelled = with_overlaps(spans, cut, source, options)
    count = sum(map(len, labelled))
    if (
        length := int(np.median([w.end - w.start for found in labelled for w in found] or [0]))
    ) < 8:
        raise InputError(
            f"The labelled stretches have about {counted(length, 'value')} each, which is too few. "
            "Put the unit into the table's headings, as in start_s and end_s, or give --window. If "
            "each row is a sample of its own, say --axes 0."
        )
    most = min(_MOST_WINDOWS, max(_MOST_VALUES // (length * len(channels.names)), 500))
    kept = _thinned(labelled, most)
    is_cut = any(
        w.end - w.start < h.recording.length
        for h, found in zip(headers, kept, strict=True)
        for w in found
    )
    spill, stored = _Spill(), list[list[Span]]()
    with progress_bar("Cutting windows", len(headers)) as advance:
        for header, found in zip(headers, kept, strict=True):
            recording = header.reopened(source, options) if found else header.recording
            stored.append(list(_stored(header, recording, found, channels, spill, is_cut=is_cut)))
            advance(1)
    if is_cut:
        how_long = f"{seconds:.3g} s" if seconds else f"{values:,} values"
        notes.insert(
            0,
            f"{counted(len(headers), 'recording')} {'were' if headers[1:] else 'was'} cut into "
            f"{counted(count, 'window')} of {how_long} (--window sets that).",
        )
    notes += channels.notes
    if (fewer := sum(map(len, kept))) < count:
        notes.append(f"{fewer:,} of them are used, spread evenly, and rare classes whole.")
    account = [entry for entry in source.account if entry.kind != "channels"] + channels.account
    return replace(
        source,
        samples=[span.sample for found in stored for span in found] + failed,
        notes=[*source.notes, *notes],
        account=account
        + account_of(
            headers,
            labels,
            spans,
            [cut, labelled, kept, stored],
        ),
        is_windowed=is_cut,
        events=events_of(headers, labels, spans, length) if is_cut else "",
        channels=(),  # Each window has those that are used.
    )


def _holds_recordings(samples: list[Sample], options: LoadOptions) -> bool:
    paths = [sample.content for sample in samples if isinstance(sample.content, str)]
    if (expected := options.expected) and (expected.is_windowed or any(s.ends for s in samples)):
        return expected.axes == 1
    if options.window is not None or (options.rate is not None and options.axes in (None, 1)):
        return True
    if (
        not paths
        or not (suffixes := set(map(suffix_of, paths))) <= SUFFIXES
        or options.axes not in (None, 1)
    ):
        return False
    if not suffixes <= {*SOUND_SUFFIXES, "npy"} or options.channel or any(s.ends for s in samples):
        return True
    try:
        some = [open_recording(path) for path in paths[:: len(paths) // 9 + 1]]
    except InputError:  # Such as an image in a .npy. The survey reports what cannot be read.
        return False
    return bool(np.median([each.length / _usual_length(each) for each in some]) >= _LONG)


def _usual_length(recording: Recording) -> int:
    """Two seconds suit the body and sound. A machine sampled at kilohertz repeats itself sooner."""
    if not recording.rate:
        return _USUAL
    most = _MOST if recording.format in NOT_SOUND else np.inf
    return int(np.clip(_SECONDS * recording.rate, _LEAST, most))


def _window_length(
    headers: list[Header], spans: list[list[Span]], variables: list[str], options: LoadOptions
) -> tuple[float, int]:
    """Return it in seconds, or 0 if a rate is unknown, and in values. Both are 0 for no cutting."""
    if expected := options.expected:
        values = expected.size[0] if expected.is_windowed else 0
        return values / expected.rate if expected.rate else 0, values
    first = min((header.recording for header in headers), key=lambda recording: recording.rate)
    pairs = [(h.recording, span) for h, found in zip(headers, spans, strict=True) for span in found]
    # All at the lowest rate.
    lengths = np.array(
        [(s.end - s.start) * (first.rate / r.rate if first.rate else 1) for r, s in pairs]
    )
    usual, typical = _usual_length(first), round(np.median(lengths))
    has_people = any(GROUP_WORDS & set(words_of(name)) for name in variables)
    if options.window is not None:
        values = length_in(options.window, first.rate, "--window")
    elif (
        all(span.end - span.start == recording.length for recording, span in pairs)
        and not has_people
    ):
        values = usual if typical >= _LONG * usual else 0
        # A few short recordings are too few samples as they are.
        if not values and len(pairs) < 100 and typical >= 4 * _LEAST and options.rate is None:
            values = min(usual, typical // 4)
    elif not typical:
        values = round(_EVENT_SECONDS * first.rate) or _LEAST
    else:  # Many stretches of one length are the user's own windows.
        values = typical if np.ptp(lengths) <= 1 and len(lengths) >= 200 else min(usual, typical)
    return values / first.rate if first.rate else 0, values


def cut_spans(spans: list[Span], length: int) -> Iterator[Span]:
    """Yield windows, with their span's ends as their bounds. They do not overlap within one.

    A shorter span gets one window around its middle.
    """
    for start, end, sample, (low, high) in spans:
        if not (size := min(length or end - start, high - low)):
            continue
        around = min(max((start + end - size) // 2, low), high - size)
        for first in range(start, end - size + 1, size) if end - start >= size else [around]:
            yield Span(first, first + size, sample, (start, end))


def _thinned(windows: list[list[Span]], most: int) -> list[list[Span]]:
    """Keep every so many of each class, so that at `most` so many are left."""

    def class_of(window: Span) -> object:
        label = window.sample.label
        return label if isinstance(label, frozenset) else str(label)

    counts = Counter(class_of(window) for found in windows for window in found)
    if counts.total() <= most:
        return windows
    sizes = np.array(list(counts.values()))
    totals = [np.minimum(sizes, n).sum() for n in range(most + 1)]
    limit, seen = max(int(np.searchsorted(totals, most, "right")) - 1, 1), Counter[object]()

    def is_kept(window: Span) -> bool:
        seen[label := class_of(window)] += 1
        return seen[label] * limit // counts[label] > (seen[label] - 1) * limit // counts[label]

    return [list(filter(is_kept, found)) for found in windows]


class _Spill:
    """The windows' values, in one temporary file that lasts as long as they are needed."""

    def __init__(self) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)
        self._file, self._lock = tempfile.TemporaryFile(dir=cache_folder()), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def kept(self, values: np.ndarray, metadata: dict[str, Any]) -> Any:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(values.astype(np.float32).tobytes())
        return partial(self._read, offset, values.shape, metadata)

    def _read(self, offset: int, shape: tuple[int, int], metadata: dict[str, Any]) -> Decoded:
        values = np.empty(shape, np.float32)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(values.data.cast("B"))
        return Decoded(values, metadata)


def values_in(recording: Recording, windows: list[Span]) -> Iterator[np.ndarray]:
    """Yield each one's (L, C). It reads in blocks, since a library may take long for a call."""
    block, offset = np.empty((0, 0)), 0
    ahead = _BLOCK_VALUES // len(recording.channels)
    for start, end, _, _ in windows:
        if not offset <= start < end <= offset + len(block):
            offset, last = start, min(max(start + ahead, end), recording.length)
            if len(block := recording.read(start, last)) < last - start:
                raise ValueError(
                    f"{CUT_SHORT}, after {start + len(block):,} of {recording.length:,} values"
                )
        yield block[start - offset : end - offset]


def _stored(
    header: Header,
    recording: Recording,
    windows: list[Span],
    channels: Selection,
    spill: _Spill,
    *,
    is_cut: bool,
) -> Iterator[Span]:
    places, factors = channels.of(recording)
    metadata: dict[str, Any] = {"format": recording.format, "names": tuple(channels.names)}
    metadata["units"] = tuple(channels.units) if any(channels.units) else ()
    metadata["spacing"] = (1 / recording.rate,) if recording.rate else ()
    read = values_in(recording, windows := sorted(windows, key=lambda window: window.start))
    for window in windows:
        start, end, sample, _ = window
        try:
            values = next(read)[:, places]
        except Exception as error:  # Each library has errors of its own.
            cause = cause_of(error, Path(str(header.samples[0].content)))
            raise unreadable(header.key, cause) from error
        values = values if (factors == 1).all() else values * factors
        if is_cut and np.isnan(values).all():
            continue
        if is_cut:
            name = window_id(header.key, start, end)
            sample = sample._replace(
                name=name, id=name, columns={**sample.columns, RECORDING: header.key}
            )
        yield window._replace(sample=sample._replace(content=spill.kept(values, metadata)))
