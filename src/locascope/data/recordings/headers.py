"""Opening every recording once, before any is cut."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locascope.data.decoding.decode import decode, stating
from locascope.data.decoding.decoded import Decoded
from locascope.data.limits import stray_rates
from locascope.data.options import LoadOptions
from locascope.data.readers.listing import suffix_of
from locascope.data.recordings.formats import SUFFIXES, from_array, open_recording
from locascope.data.recordings.recording import Recording, Runs, Stretch
from locascope.data.source import Sample, Source, unreadable
from locascope.support.errors import InputError
from locascope.support.text import listed

_DAY = 86_400
_HELD_VALUES = 1 << 24  # So many are kept, since opening a short file costs more than reading it.


@dataclass(frozen=True)
class Header:
    """A recording, with the samples that name it or stretches of it. It may have been closed."""

    recording: Recording
    codes: Mapping[str, Runs]
    samples: list[Sample]

    @property
    def key(self) -> str:
        return self.samples[0].key

    def reopened(self, source: Source, options: LoadOptions) -> Recording:
        is_closed = self.recording.read is _closed
        return _opened(self.samples[0], source, options) if is_closed else self.recording


def recording_of(
    content: Any, rate: float | None, label: Sequence[str] = ()
) -> Recording | Decoded:
    """Open whatever holds a signal. What turns out to be none is returned decoded."""
    if isinstance(content, str) and suffix_of(content) in SUFFIXES:
        return open_recording(content, rate, label)
    if (found := decode(content, 0, 1)).values.ndim != 2:
        return found
    stated = found.metadata
    named = {"channels": list(stated["names"])} if stated.get("names") else {}
    return from_array(
        found.values,
        1 / stated["spacing"][0] if stated.get("spacing") else rate or 0,
        format=stated.get("format", ""),
        units=stated.get("units", ()),
        **named,
    )


def _opened(sample: Sample, source: Source, options: LoadOptions) -> Recording:
    label = source.label_columns if sample.label is None else ()
    content = stating(sample.content, {"names": source.channels})
    if isinstance(found := recording_of(content, options.rate, label), Decoded):
        raise InputError(
            f"--window and --rate are for signals, and {sample.name} is none. Leave them out, or "
            f"say --axes 1."
        )
    return found


def headers_of(source: Source, options: LoadOptions) -> tuple[list[Header], list[Sample]]:
    """Also return the samples that cannot be read, for the survey to report or skip."""
    by_key: dict[str, list[Sample]] = defaultdict(list)
    failed, headers, apart = list[Sample](), list[Header](), dict[str, Recording]()
    held = 0
    for sample in source.samples:
        (failed if isinstance(sample.content, Exception) else by_key[sample.key]).append(sample)
    for key, samples in by_key.items():
        try:
            recording = _opened(samples[0], source, options)
        except InputError as error:
            if not options.skip_unreadable:
                raise
            failed.append(samples[0]._replace(content=ValueError(str(error.__cause__ or error))))
            continue
        if not recording.channels:  # A file of annotations alone, as a hypnogram is.
            apart[key] = recording
        elif not recording.length:
            failed.append(samples[0]._replace(content=ValueError("it holds no values")))
        else:
            read: Callable[[int, int], np.ndarray] = _closed
            size = recording.length * len(recording.channels)
            if held + size <= _HELD_VALUES:
                with suppress(Exception):  # It is reported if a window needs what cannot be read.
                    read = from_array(np.array(recording.read(0, recording.length))).read
                    held += size
            kept = replace(recording, read=read, find_codes=dict)
            headers.append(Header(kept, recording.find_codes(), samples))
    stray = stray_rates([header.recording.rate for header in headers])
    for place, cause in stray.items():
        if not options.skip_unreadable:
            raise unreadable(headers[place].key, cause)
        failed.append(headers[place].samples[0]._replace(content=ValueError(cause)))
    if not (headers := [header for place, header in enumerate(headers) if place not in stray]):
        raise InputError(f"No recording could be read. {listed((s.content for s in failed), 1)}")
    return _with_annotations(headers, apart, by_key, failed), failed


def _closed(start: int, end: int) -> np.ndarray:
    """Stands for a reader that was let go of, since it may hold a whole file."""
    raise RuntimeError("The recording is closed.")


def _with_annotations(
    headers: list[Header],
    apart: Mapping[str, Recording],
    samples: Mapping[str, list[Sample]],
    failed: list[Sample],
) -> list[Header]:
    """Give each file of annotations to the recording whose name is most like its own.

    One that has no recording is added to the `failed`.
    """
    likeness = np.array([[_likeness(key, header.key) for header in headers] for key in apart])
    for row, (key, notes) in enumerate(apart.items()):
        best = likeness[row, place := int(likeness[row].argmax())]
        if (likeness[row] == best).sum() > 1 or likeness[:, place].max() > best:
            cause = "it holds only annotations, and no one recording is named like it"
            failed.append(samples[key][0]._replace(content=ValueError(cause)))
            continue
        recording = headers[place].recording
        # Onsets count from the start of their own file.
        late = (
            (notes.began - recording.began).total_seconds()
            if notes.began and recording.began
            else 0
        )
        if not -_DAY / 2 < late < recording.length / recording.rate:  # A date was made anonymous.
            late = (late + _DAY / 2) % _DAY - _DAY / 2
        stretches = [
            Stretch(
                round((start / notes.rate + late) * recording.rate),
                round((end / notes.rate + late) * recording.rate),
                label,
            )
            for start, end, label in notes.annotations.get("annotations", ())
        ]
        known = (
            recording.annotations.get("annotations", [])
            if likeness[:row, place].max(initial=-1) == best
            else []
        )
        recording = replace(recording, annotations={"annotations": [*known, *stretches]})
        headers[place] = replace(headers[place], recording=recording)
    return headers


def _likeness(first: str, second: str) -> int:
    """Count the letters that two paths share at their starts, or at their ends."""
    ends = (os.path.commonprefix([first[::way], second[::way]]) for way in (1, -1))  # noqa: RUF071
    return sum(map(len, ends))
