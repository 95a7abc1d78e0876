"""Cutting long recordings into windows, each of which knows its recording and its time."""

import os
import tempfile
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from locascope.data.decoding.decode import decode
from locascope.data.decoding.decoded import Decoded
from locascope.data.options import LoadOptions, length_in
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.formats import SUFFIXES, from_array, open_recording, unreadable
from locascope.data.recordings.recording import Recording, Stretch, places_of, shared_channels
from locascope.data.source import RECORDING, Sample, Source, window_id
from locascope.support.errors import InputError
from locascope.support.files import cache_folder
from locascope.support.progress import progress_bar
from locascope.support.text import listed

_SECONDS, _EVENT_SECONDS = 2, 1
_LEAST, _USUAL, _MOST = 128, 2048, 4096  # Values in a window. The usual is for an unknown rate.
_LONG = 8  # A recording of so many windows is cut unasked.
_MOST_WINDOWS, _MOST_VALUES, _BLOCK_VALUES = 12_000, 1 << 27, 1 << 22


class _Window(NamedTuple):
    start: int
    end: int
    sample: Sample


@dataclass(frozen=True)
class _Header:
    """A recording without its values, with the samples that name it or stretches of it."""

    recording: Recording
    samples: list[Sample]


def windowed(source: Source, options: LoadOptions) -> Source:
    """Return the source as it is, unless it holds recordings."""
    if not _holds_recordings(source.samples, options):
        return source
    headers, failed = _headers(source.samples, options)
    channels, notes = _channels([header.recording for header in headers])
    stretches = [list(_stretches(header)) for header in headers]
    seconds, values = _window_length(headers, stretches, options)
    windows = [
        list(_cut(header.recording, own, round(seconds * header.recording.rate) or values))
        for header, own in zip(headers, stretches, strict=True)
    ]
    count = sum(map(len, windows))
    length = int(np.median([w.end - w.start for own in windows for w in own] or [0]))
    if length < 8:
        raise InputError(
            f"The labelled stretches have about {length} values each, which is too few. Whole "
            "numbers in `start` and `end` count values: write seconds as 12.0, or give --window."
        )
    windows = _thinned(
        windows, min(_MOST_WINDOWS, max(_MOST_VALUES // (length * len(channels)), 500))
    )
    is_cut = any(
        w.end - w.start < h.recording.length
        for h, own in zip(headers, windows, strict=True)
        for w in own
    )
    spill, samples = _Spill(), list[Sample]()
    with progress_bar("Cutting windows", len(headers)) as advance:
        for header, own in zip(headers, windows, strict=True):
            samples += _stored(header.samples[0], own, channels, spill, options, is_cut=is_cut)
            advance(1)
    if is_cut:
        how_long = f"{seconds:.3g} s" if seconds else f"{values:,} values"
        notes.insert(
            0,
            f"{len(headers):,} recordings were cut into {count:,} windows of {how_long} (--window "
            f"sets that).",
        )
    if len(samples) < count:
        notes.append(f"{len(samples):,} of them are used, spread evenly, and rare classes whole.")
    return replace(
        source, samples=samples + failed, notes=[*source.notes, *notes], is_windowed=is_cut
    )


def _holds_recordings(samples: list[Sample], options: LoadOptions) -> bool:
    paths = [sample.content for sample in samples if isinstance(sample.content, str)]
    if options.window is not None or (options.rate is not None and options.axes in (None, 1)):
        return True
    if (
        not paths
        or not (suffixes := set(map(suffix_of, paths))) <= SUFFIXES
        or options.axes not in (None, 1)
    ):
        return False
    if not suffixes <= {*SOUND_SUFFIXES, "npy"} or {"start", "end"} <= set(
        map(str.casefold, samples[0].columns)
    ):
        return True
    try:
        some = [open_recording(path) for path in paths[:: len(paths) // 9 + 1]]
    except InputError:  # Such as an image in a .npy. The survey reports what cannot be read.
        return False
    return bool(np.median([own.length / _usual_length(own) for own in some]) >= _LONG)


def _usual_length(recording: Recording) -> int:
    """Two seconds suit the body and sound. A machine sampled at kilohertz repeats itself sooner."""
    if not recording.rate:
        return _USUAL
    most = (
        np.inf if recording.format not in ("EDF", "WFDB", "MATLAB", "text", "NumPy", "") else _MOST
    )
    return int(np.clip(_SECONDS * recording.rate, _LEAST, most))


def _opened(sample: Sample, options: LoadOptions) -> Recording:
    if isinstance(sample.content, str) and suffix_of(sample.content) in SUFFIXES:
        return open_recording(sample.content, options.rate, options.label)
    if (values := decode(sample.content, 0, 1).values).ndim != 2:
        raise InputError(
            f"--window and --rate are for signals, and {sample.name} is none. Leave them out, or "
            f"say --axes 1."
        )
    return from_array(values, options.rate or 0)


def _headers(samples: list[Sample], options: LoadOptions) -> tuple[list[_Header], list[Sample]]:
    """Also return the samples that cannot be read, for the survey to report or skip."""
    by_key: dict[str, list[Sample]] = defaultdict(list)
    failed, headers, apart = list[Sample](), [], {}
    for sample in samples:
        (failed if isinstance(sample.content, Exception) else by_key[sample.key]).append(sample)
    for key, own in by_key.items():
        try:
            recording = _opened(own[0], options)
        except InputError as error:
            if not options.skip_unreadable:
                raise
            failed.append(own[0]._replace(content=ValueError(str(error.__cause__ or error))))
            continue
        if recording.channels:
            headers.append(_Header(replace(recording, read=_closed), own))
        else:  # A file of annotations alone, as a hypnogram is.
            apart[key] = recording
    if not headers:
        raise InputError(f"No recording could be read. {listed((s.content for s in failed), 1)}")
    for key, notes in apart.items():
        keys = [header.samples[0].key for header in headers]
        shared = [os.path.commonprefix([key, other]) for other in keys]  # noqa: RUF071
        place = int(np.argmax(list(map(len, shared))))
        recording = headers[place].recording
        ratio = recording.rate / notes.rate
        more = [
            Stretch(round(s.start * ratio), round(s.end * ratio), s.label) for s in notes.stretches
        ]
        headers[place] = replace(headers[place], recording=replace(recording, stretches=more))
    return headers, failed


def _closed(start: int, end: int) -> np.ndarray:
    """Stands for a reader that was let go of, since it may hold a whole file."""
    raise RuntimeError("The recording is closed.")


def _channels(recordings: list[Recording]) -> tuple[list[str], list[str]]:
    """Return the channels to use, and what is to be said of the others."""
    channels, notes = shared_channels([own.channels for own in recordings]), []
    units, unused, replaced = defaultdict(set), dict[str, None](), 0
    for own in recordings:
        places = places_of(channels, own.channels)
        replaced += [own.channels[place] for place in places] != channels
        unused |= dict.fromkeys(
            [*(n for p, n in enumerate(own.channels) if p not in places), *own.left_out]
        )
        for name, place in zip(channels, places if own.units else (), strict=False):
            units[name].add(own.units[place].replace("\u00b5", "u").strip())
    if odd := next((name for name in units if len(units[name] - {""}) > 1), None):
        raise InputError(
            f"The channel {odd!r} is in {listed(sorted(units[odd]))} in different recordings. "
            f"Convert them to one unit."
        )
    if not all(name.isdigit() for name in channels):
        notes.append(f"The channels are {listed(channels, 8)}.")
    if unused:
        notes.append(f"Left out, as no channel that all recordings have: {listed(unused, 8)}.")
    if replaced:
        notes.append(f"{replaced:,} recordings lack one of those, and another of theirs stands in.")
    return channels, notes


def _stretches(header: _Header) -> Iterator[_Window]:
    """Yield what is labelled: the rows of a table, the file's own labels, or else all of it."""
    recording = header.recording
    for sample in header.samples:
        ends = {
            name.casefold(): name for name in sample.columns if name.casefold() in ("start", "end")
        }
        others = {name: cell for name, cell in sample.columns.items() if name not in ends.values()}
        plain = sample._replace(columns={**recording.columns, **others})
        if sample.label is None:
            yield from (
                _Window(
                    own.start, min(own.end, recording.length), plain._replace(label=[own.label])
                )
                for own in recording.stretches
                if 0 <= own.start < recording.length
            )
        elif len(ends) < 2:
            yield _Window(0, recording.length, plain)
        else:
            start, end = (
                length_in(
                    sample.columns[ends[name]], recording.rate, f"The {name} of {sample.name}"
                )
                for name in ("start", "end")
            )
            if (
                not 0 <= start <= end
                or start >= recording.length
                or end > recording.length + max(recording.rate, 1)
            ):
                raise InputError(
                    f"{sample.name} runs from value {start:,} to {end:,}, but its recording has "
                    f"{recording.length:,}. Mend the row. Whole numbers count values, and others "
                    f"seconds."
                )
            yield _Window(start, min(end, recording.length), plain)


def _window_length(
    headers: list[_Header], stretches: list[list[_Window]], options: LoadOptions
) -> tuple[float, int]:
    """Return it in seconds, or 0 if a rate is unknown, and in values. Both are 0 for no cutting."""
    first = min((header.recording for header in headers), key=lambda own: own.rate)
    pairs = [(h.recording, w) for h, own in zip(headers, stretches, strict=True) for w in own]
    # All at the lowest rate.
    lengths = np.array(
        [(w.end - w.start) * (first.rate / own.rate if first.rate else 1) for own, w in pairs]
        or [0]
    )
    usual, typical = _usual_length(first), round(np.median(lengths))
    if options.window is not None:
        values = length_in(options.window, first.rate, "--window")
    elif all(w.end - w.start == own.length for own, w in pairs) and not any(
        own.owners for own, _ in pairs
    ):
        values = usual if typical >= _LONG * usual else 0
        # A few short recordings are too few samples as they are.
        values = values or (
            min(usual, typical // 4)
            if len(pairs) < 100 and typical >= 4 * _LEAST and options.rate is None
            else 0
        )
    elif not typical:
        values = round(_EVENT_SECONDS * first.rate) or _LEAST
    else:  # Many stretches of one length are the user's own windows.
        values = typical if np.ptp(lengths) <= 1 and len(lengths) >= 200 else min(usual, typical)
    return values / first.rate if first.rate else 0, values


def _cut(recording: Recording, stretches: list[_Window], length: int) -> Iterator[_Window]:
    """Windows do not overlap within a stretch. A shorter stretch gets one around its middle."""
    seen = set()
    for start, end, sample in _by_owner(recording, stretches):
        own = min(length or end - start, recording.length)
        around = min(max((start + end - own) // 2, 0), recording.length - own)
        for first in range(start, end - own + 1, own) if end - start >= own else [around]:
            if first not in seen:
                seen.add(first)
                yield _Window(first, first + own, sample)


def _by_owner(recording: Recording, stretches: list[_Window]) -> Iterator[_Window]:
    if not recording.owners:
        yield from stretches
    for name, people in recording.owners.items():
        edges = np.array([person.end for person in people])
        for start, end, sample in stretches:
            for person in people[edges.searchsorted(start, "right") : edges.searchsorted(end) + 1]:
                own = sample._replace(columns={**sample.columns, name: person.label})
                yield _Window(max(start, person.start), min(end, person.end), own)


def _thinned(windows: list[list[_Window]], most: int) -> list[list[_Window]]:
    """Keep every so many of each class, so that at `most` so many are left."""
    counts = Counter(str(window.sample.label) for own in windows for window in own)
    if counts.total() <= most:
        return windows
    sizes = np.array(list(counts.values()))
    limit = max(
        int(np.searchsorted([np.minimum(sizes, n).sum() for n in range(most + 1)], most, "right"))
        - 1,
        1,
    )
    seen = Counter[str]()

    def is_kept(window: _Window) -> bool:
        seen[label := str(window.sample.label)] += 1
        return seen[label] * limit // counts[label] > (seen[label] - 1) * limit // counts[label]

    return [list(filter(is_kept, own)) for own in windows]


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


def _stored(
    named: Sample,
    windows: list[_Window],
    channels: list[str],
    spill: _Spill,
    options: LoadOptions,
    *,
    is_cut: bool,
) -> Iterator[Sample]:
    """Read the recording in blocks, since its library may take long for each call."""
    recording, block, offset = _opened(named, options), np.empty((0, 0)), 0
    places = places_of(channels, recording.channels)
    ahead = _BLOCK_VALUES // len(recording.channels)
    metadata: dict[str, Any] = {"format": recording.format, "names": tuple(channels)}
    metadata["spacing"] = (1 / recording.rate,) if recording.rate else ()
    for start, end, sample in sorted(windows, key=lambda window: window.start):
        if end > offset + len(block):
            offset, last = start, min(max(start + ahead, end), recording.length)
            try:
                if len(block := recording.read(start, last)[:, places]) < last - start:
                    raise ValueError(
                        f"it ends after {start + len(block):,} of {recording.length:,} values"
                    )
            except Exception as error:  # Each library has errors of its own.
                raise unreadable(named.key, error) from error
        content = spill.kept(block[start - offset : end - offset], metadata)
        if is_cut:
            name = window_id(named.key, start, end)
            sample = sample._replace(
                name=name, id=name, columns={**sample.columns, RECORDING: named.key}
            )
        yield sample._replace(content=content)
