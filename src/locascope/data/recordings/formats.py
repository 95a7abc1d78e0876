"""Opening a recording, each format with its field's library."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import needed
from locascope.data.decoding.sound import open_sound
from locascope.data.readers import columns
from locascope.data.readers.axes import channels_last
from locascope.data.readers.containers import load_container
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.recording import Recording, Stretch, without_file_numbers
from locascope.data.recordings.text import TEXT_SUFFIXES, open_text, runs_of
from locascope.data.source import words_of
from locascope.support.errors import InputError, describe

_RATE_WORDS = {"fs", "sr", "rate", "srate", "sfreq", "freq", "frequency", "samplerate", "hz"}
_BEATS = set("NLRBAaJSVrFejnE/fQ")  # The symbols of WFDB that mark a heartbeat.


def open_recording(path: str, rate: float | None = None, label: tuple[str, ...] = ()) -> Recording:
    """`rate` is for a file that states none, and `label` names a text's column of labels."""
    suffix = suffix_of(path)
    try:
        if suffix in TEXT_SUFFIXES:
            found = open_text(Path(path), label)
        else:
            found = (_sound if suffix in SOUND_SUFFIXES else _OPENERS[suffix])(Path(path))
    except InputError:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise unreadable(path, error) from error
    return replace(found, rate=found.rate or rate or 0)


def unreadable(path: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot read {path} ({describe(error)}). It may be cut short: copy it again or remove "
        "it, or skip such files with --skip-unreadable."
    )


def from_array(values: np.ndarray, rate: float = 0, **others: Any) -> Recording:
    """`values` are (L, C)."""
    known: dict[str, Any] = {
        "format": "",
        "channels": [str(n + 1) for n in range(values.shape[1])],
    } | others
    return Recording(
        length=len(values), rate=rate, read=lambda start, end: values[start:end], **known
    )


def _edf(path: Path) -> Recording:
    edfio = needed("edfio", "EDF and BDF", "recordings")
    with warnings.catch_warnings():  # It only warns of a file that is cut short.
        warnings.filterwarnings("error", "Incomplete data record|.* header indicates [0-9]")
        warnings.filterwarnings("ignore", ".* header indicates -1")
        read_file = edfio.read_bdf if suffix_of(path.name) == "bdf" else edfio.read_edf
        edf = read_file(path, header_encoding="latin-1")
    # BioSemi's Status holds the triggers, which would give the labels away.
    signals = [signal for signal in edf.signals if signal.label != "Status"]
    if signals and not edf.is_continuous:
        raise ValueError("it has gaps in time, so its windows would join unrelated moments")
    # A file of annotations alone counts in milliseconds.
    rate = max((signal.sampling_frequency for signal in signals), default=1000)

    def read(start: int, end: int) -> np.ndarray:
        """Slower channels are interpolated to the fastest one's rate."""
        parts, times = [], np.arange(start, end) / rate
        for signal in signals:
            own = signal.sampling_frequency
            first = int(start * own / rate)
            last = min(int(end * own / rate) + 2, round(edf.duration * own))
            values = signal.get_data_slice(first / own, last / own)
            parts.append(np.interp(times, (first + np.arange(len(values))) / own, values))
        return np.stack(parts, 1)

    patient = edf.local_patient_identification.partition(" ")[0]
    return Recording(
        format="EDF",
        length=round(edf.duration * rate) if signals else 0,
        rate=rate,
        channels=[signal.label for signal in signals],
        units=[signal.physical_dimension for signal in signals],
        read=read,
        stretches=[
            Stretch(
                round(own.onset * rate), round((own.onset + (own.duration or 0)) * rate), own.text
            )
            for own in edf.annotations
        ],
        columns={"patient": patient} if patient.strip("X0") else {},
        left_out=[signal.label for signal in edf.signals if signal.label == "Status"],
    )


def _wfdb(path: Path) -> Recording:
    wfdb, name = needed("wfdb", "WFDB", "recordings"), str(path.absolute().with_suffix(""))

    def frames(start: int, end: int | None) -> Any:
        return wfdb.read_record(name, layout="uniform", start=start, stop=end)

    length = wfdb.read_header(name).n_frames or frames(0, None).metadata.n_frames
    # Reading the end shows a file that is cut short.
    last, stretches = frames(max(length - 2, 0), length).metadata, []
    if path.with_suffix(".atr").exists():
        marks = wfdb.read_annotations(name, annotator="atr")
        pairs = list(zip(marks.sample.tolist(), marks.symbol, strict=True))
        beats = [pair for pair in pairs if pair[1] in _BEATS]
        stretches = [Stretch(place, place, symbol) for place, symbol in beats or pairs]
    return Recording(
        format="WFDB",
        length=length,
        rate=last.fs,
        channels=[str(signal.name) for signal in last.signals],
        units=[signal.units for signal in last.signals],
        read=lambda start, end: frames(start, end).signals.values,
        stretches=stretches,
    )


def _sound(path: Path) -> Recording:
    soundfile = needed("soundfile", "sound", "audio")
    about = soundfile.info(path)
    open_sound(path).close()
    return Recording(
        format=about.format,
        length=about.frames,
        rate=about.samplerate,
        channels=[str(n + 1) for n in range(about.channels)],
        read=lambda start, end: soundfile.read(path, end - start, start, always_2d=True)[0],
    )


def _matlab(path: Path) -> Recording:
    """The longest arrays are its channels. One of them may be the labels, and a number the rate."""
    arrays = {name: np.squeeze(own) for name, own in load_container(path, scalars=True).items()}
    arrays = {
        name: own for name, own in arrays.items() if own.dtype.kind in "biuf" and own.ndim < 3
    }
    rates = [
        own for name, own in arrays.items() if not own.ndim and _RATE_WORDS & set(words_of(name))
    ]
    length = max((max(own.shape) for own in arrays.values() if own.ndim), default=0)
    if not length:
        raise ValueError("it holds no vector or matrix of numbers")
    long = {
        name: channels_last(own[None], 1)[0] for name, own in arrays.items() if length in own.shape
    }
    stretches: list[Stretch] = []
    for place in columns.label_columns(list(long), range(len(long)))[:1]:
        if len(long) > 1 and len(np.unique(codes := long[list(long)[place]])) < length / 20:
            stretches = runs_of(np.char.mod("%g", codes[:, 0]))
            del long[list(long)[place]]
    times = [name for name, own in long.items() if len(long) > 1 and (np.diff(own[:, 0]) > 0).all()]
    long = {name: own for name, own in long.items() if name not in times}
    names = [
        f"{name} {n + 1}" if own.shape[1] > 1 else name
        for name, own in long.items()
        for n in range(own.shape[1])
    ]
    return from_array(
        np.concatenate(list(long.values()), 1),
        float(rates[0]) if rates else 0,
        format="MATLAB",
        channels=without_file_numbers(names),
        stretches=stretches,
        left_out=without_file_numbers(
            [name for name, own in arrays.items() if own.ndim and name not in long]
        ),
    )


def _numpy(path: Path) -> Recording:
    return from_array(channels_last(np.load(path, mmap_mode="r")[None], 1)[0], format="NumPy")


_OPENERS: dict[str, Callable[[Path], Recording]] = {
    "edf": _edf,
    "bdf": _edf,
    "hea": _wfdb,
    "mat": _matlab,
    "npy": _numpy,
}
SUFFIXES = {*_OPENERS, *SOUND_SUFFIXES, *TEXT_SUFFIXES}
