"""EDF and BDF with edfio, and WFDB with wfdb."""

import itertools
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import needed
from locascope.data.readers.faults import CUT_SHORT
from locascope.data.readers.listing import suffix_of
from locascope.data.recordings.naming import told_apart
from locascope.data.recordings.recording import (
    FIRST_LOOK,
    Recording,
    Runs,
    Stretch,
    holds_codes,
    is_lively,
)
from locascope.support.encodings import short_text_of

_BEATS = set("NLRBAaJSVrFejnE/fQ")  # The symbols of WFDB that mark a heartbeat.
_ANNOTATION = re.compile(rb"([+-]\d[\d.]*)(?:\x15([\d.]*))?\x14([^\0]*)")  # Onset, duration, texts.
_BLOCK = 256  # Bytes in an EDF header, for the file and for each signal.


def open_edf(path: Path, label: Sequence[str]) -> Recording:
    edfio, is_bdf = needed("edfio", "EDF and BDF", "recordings"), suffix_of(path.name) == "bdf"
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        if head[:8].strip() not in (b"0", b"\xffBIOSEMI") and not head[252:].strip().isdigit():
            raise ValueError("it does not begin as an EDF or BDF file does")
        if len(head) < _BLOCK or len(fields := file.read(size := _BLOCK * int(head[252:]))) < size:
            raise ValueError(CUT_SHORT)
    with warnings.catch_warnings(action="ignore"):  # Of a length other than the header's.
        edf = (edfio.read_bdf if is_bdf else edfio.read_edf)(path, header_encoding="latin-1")
    if edf.num_data_records < int(head[236:244]):
        raise ValueError(CUT_SHORT)
    signals, names = edf.signals, told_apart([signal.label for signal in edf.signals])
    # A file of annotations alone counts in milliseconds.
    rate = max((signal.sampling_frequency for signal in signals), default=1000)
    onsets, notes = _edf_annotations(path, fields, edf.num_data_records, 3 if is_bdf else 2)
    if (
        signals
        and (np.abs(np.diff(onsets) - edf.data_record_duration) > max(0.5 / rate, 1e-3)).any()
    ):
        raise ValueError("it has gaps in time, so its windows would join unrelated moments")
    first = onsets[0] if onsets else 0

    def read(start: int, end: int) -> np.ndarray:
        """Slower channels are interpolated to the fastest one's rate."""
        parts, times = [], np.arange(start, end) / rate
        for signal in signals:
            slower = signal.sampling_frequency
            low = int(start * slower / rate)
            high = min(int(end * slower / rate) + 2, round(edf.duration * slower))
            values = signal.get_data_slice(low / slower, high / slower)
            parts.append(np.interp(times, (low + np.arange(len(values))) / slower, values))
        return np.stack(parts, 1)

    def find_codes() -> dict[str, Runs]:
        found: dict[str, Runs] = {}
        for name, signal in zip(names, signals, strict=True):
            seconds = min(FIRST_LOOK / signal.sampling_frequency, edf.duration)
            if name in label or not is_lively(signal.get_data_slice(0, seconds)):
                values = signal.get_data_slice(0, edf.duration)
                found |= _runs_if_coded(name, values, rate / signal.sampling_frequency, label)
        return found

    began, patient = None, edf.local_patient_identification.partition(" ")[0]
    with suppress(ValueError):
        began = datetime.strptime(head[168:184].decode(), "%d.%m.%y%H.%M.%S") + timedelta(
            seconds=first
        )
    stretches = [
        Stretch(round((onset - first) * rate), round((onset - first + seconds) * rate), text)
        for onset, seconds, text in sorted(notes)
    ]
    return Recording(
        format="EDF",
        length=round(edf.duration * rate) if signals else 0,
        rate=rate,
        channels=names,
        units=[signal.physical_dimension for signal in signals],
        read=read,
        annotations={"annotations": stretches} if stretches else {},
        find_codes=find_codes,
        columns={"patient": patient} if patient.strip("X0") else {},
        began=began,
    )


def _edf_annotations(
    path: Path, fields: bytes, records: int, width: int
) -> tuple[list[float], list[tuple[float, float, str]]]:
    """Return when each record begins, and each annotation's onset, duration and text.

    edfio takes only UTF-8 there, and compares the records' times to the last digit.
    """
    count, onsets, notes = len(fields) // _BLOCK, list[float](), []
    sizes = [width * int(fields[216 * count + 8 * n :][:8]) for n in range(count)]
    for n, (start, end) in enumerate(itertools.pairwise(np.cumsum([0, *sizes]).tolist())):
        if fields[16 * n + 1 :][:15].strip() != b"DF Annotations" or not records or start == end:
            continue
        whole = np.memmap(path, np.uint8, "r", _BLOCK + len(fields), (records, sum(sizes)))
        content = whole[:, start:end].tobytes()
        if not onsets:
            firsts = (
                _ANNOTATION.match(content, place) for place in range(0, len(content), end - start)
            )
            onsets = [float(match[1]) for match in firsts if match and match[3][:1] == b"\x14"]
            onsets = onsets if len(onsets) == records else onsets[:1]
        for onset, seconds, texts in _ANNOTATION.findall(content):
            notes += [
                (float(onset), float(seconds or 0), short_text_of(text))
                for text in texts.split(b"\x14")
                if text
            ]
    return onsets, notes


def _runs_if_coded(
    name: str, values: np.ndarray, ratio: float, label: Sequence[str]
) -> dict[str, Runs]:
    """`ratio` is that of the recording's rate to this channel's."""
    if name not in label and not holds_codes(values):
        return {}
    # Codes are stored in steps of their channel's range, and come back only nearly whole.
    is_whole = np.nanmax(np.abs(values - values.round()), initial=0) < 0.1
    runs = Runs.of(values.round() if is_whole and values.round().any() else values)
    return {name: runs._replace(starts=(runs.starts * ratio).round().astype(int))}


def open_wfdb(path: Path, label: Sequence[str]) -> Recording:
    """A frame may hold several values of a channel. The rate is that of the fastest."""
    wfdb, name = needed("wfdb", "WFDB", "recordings"), str(path.absolute().with_suffix(""))

    def frames(start: int, end: int | None, **options: Any) -> Any:
        return wfdb.read_record(name, layout="expanded", start=start, stop=end, **options)

    count = wfdb.read_header(name).n_frames or frames(0, None).metadata.n_frames
    try:
        last = frames(max(count - FIRST_LOOK, 0), count)
    except (ValueError, IndexError) as error:
        frames(0, 1)  # If even the start cannot be read, the fault is another.
        raise ValueError(CUT_SHORT) from error
    each, about = last.signals.samples_per_frame, last.metadata
    most, names = max(each), told_apart([signal.name or "" for signal in about.signals])

    def read(start: int, end: int) -> np.ndarray:
        low, high = start // most, min(-(-end // most) + 1, count)
        places = np.arange(start, end) - low * most
        parts = [
            values[places]
            if n == most
            else np.interp(places, np.arange(len(values)) * most / n, values)
            for values, n in zip(frames(low, high).signals.values, each, strict=True)
        ]
        return np.stack(parts, 1)

    def find_codes() -> dict[str, Runs]:
        found: dict[str, Runs] = {}
        for place, (channel, values) in enumerate(zip(names, last.signals.values, strict=True)):
            if channel in label or not is_lively(values):
                (values,) = frames(0, count, channels=[place]).signals.values
                found |= _runs_if_coded(channel, values, most / each[place], label)
        return found

    marks = (
        wfdb.read_annotations(name, annotator="atr") if path.with_suffix(".atr").exists() else None
    )
    return Recording(
        format="WFDB",
        length=count * most,
        rate=about.fs * most,
        channels=names,
        units=[signal.units or "" for signal in about.signals],
        read=read,
        annotations=_wfdb_annotations(marks, about.fs, most, count * most) if marks else {},
        find_codes=find_codes,
    )


def _wfdb_annotations(
    marks: Any, frame_rate: float, most: int, length: int
) -> dict[str, list[Stretch]]:
    """They may count at a rate of their own. A rhythm lasts until the next one is named."""
    places = (
        (marks.sample * most * frame_rate / (marks.fs or frame_rate)).round().astype(int).tolist()
    )
    notes = [(note or "").strip("\0 ") for note in marks.aux_note or [""] * len(places)]
    events = [
        Stretch(place, place, str(symbol))
        for place, symbol in zip(places, marks.symbol, strict=True)
    ]
    changes = [
        (event.start, note[1:])
        for event, note in zip(events, notes, strict=True)
        if event.label == "+" and note[:1] == "("
    ]
    found = {
        "beats": [event for event in events if event.label in _BEATS],
        "rhythms": [
            Stretch(start, end, rhythm)
            for (start, rhythm), (end, _) in itertools.pairwise([*changes, (length, "")])
            if start < end
        ],
    }
    return {kind: stretches for kind, stretches in found.items() if stretches} or {
        "annotations": events
    }
