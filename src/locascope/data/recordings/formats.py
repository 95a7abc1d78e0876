"""Opening a recording, each format with its field's library."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.account import left_out, used
from locascope.data.decoding.sound import open_sound
from locascope.data.limits import check_rate
from locascope.data.readers.axes import channels_last
from locascope.data.readers.columns import Role
from locascope.data.readers.containers import load_container
from locascope.data.readers.faults import cause_of
from locascope.data.readers.hints import says_label
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.clinical import open_edf, open_wfdb
from locascope.data.recordings.naming import told_apart, without_file_numbers
from locascope.data.recordings.recording import Recording, Runs, codes_in
from locascope.data.recordings.text import TEXT_SUFFIXES, open_text
from locascope.data.source import unreadable, words_of
from locascope.support.errors import InputError
from locascope.support.files import cache_folder
from locascope.support.text import listed

_SAMPLE_RATE = re.compile(r"\b(fs|sr|srate|sfreq|fsample|sampl(e|ing) ?(rate|freq|frequency))\b")
_ANY_RATE = re.compile(r"(rate|freq|frequency)( hz)?|hz")
_CHANNEL_NAMES = re.compile(r"\b(ch|chan|channel|lead|electrode|label)(s|names|labels)?\b")


def open_recording(path: str, rate: float | None = None, label: Sequence[str] = ()) -> Recording:
    """`rate` is for a file that states none, and `label` names columns to read as labels."""
    suffix = suffix_of(path)
    try:
        if suffix == "mat":
            found = _matlab(Path(path), label, rate)
        else:
            found = _OPENERS[suffix](Path(path), label)
        if found.rate:
            check_rate(found.rate)
    except InputError:
        raise
    except Exception as error:  # Each library has errors of its own.
        cause = cause_of(error, Path(path))
        raise unreadable(path, cause) from ValueError(cause)
    return replace(found, rate=found.rate or rate or 0)


def from_array(values: np.ndarray, rate: float = 0, **others: Any) -> Recording:
    """`values` are (L, C)."""
    known: dict[str, Any] = {"format": "", "channels": told_apart([""] * values.shape[1])} | others
    return Recording(
        length=len(values), rate=rate, read=lambda start, end: values[start:end], **known
    )


def _sound(path: Path, label: Sequence[str]) -> Recording:
    with open_sound(path) as sound:
        kind, length, rate, channels = sound.format, sound.frames, sound.samplerate, sound.channels
        can_seek = sound.seekable()

    @cache
    def whole() -> np.ndarray:
        """Some codecs, such as GSM, can be read only from their start."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        with open_sound(path) as sound, tempfile.TemporaryFile(dir=cache_folder()) as file:
            while len(block := sound.read(1 << 20, dtype="float32", always_2d=True)):
                block.tofile(file)
            file.flush()
            return np.memmap(file, np.float32, "r").reshape(-1, channels)

    def read(start: int, end: int) -> np.ndarray:
        if not can_seek:
            return whole()[start:end]
        with open_sound(path) as sound:
            sound.seek(start)
            return sound.read(end - start, always_2d=True)

    return Recording(
        format=kind, length=length, rate=rate, channels=told_apart([""] * channels), read=read
    )


def _matlab(path: Path, label: Sequence[str], rate: float | None) -> Recording:
    """The longest arrays are its channels, or its times or labels. A number may be its rate."""
    arrays = {name: np.squeeze(array) for name, array in load_container(path, scalars=True).items()}
    numbers = {
        name: array
        for name, array in arrays.items()
        if array.dtype.kind in "biuf" and array.ndim < 3
    }
    if not (
        length := max((max(array.shape) for array in numbers.values() if array.ndim), default=0)
    ):
        raise ValueError("it holds no vector or matrix of numbers")
    long = {
        name: channels_last(array[None], 1)[0]
        for name, array in numbers.items()
        if length in array.shape
    }
    times = [
        name
        for name, array in long.items()
        if array.shape[1] == 1 and (np.diff(array[:, 0]) > 0).all()
    ]
    times = times if len(times) < len(long) else []
    long = {name: array for name, array in long.items() if name not in times}
    names = without_file_numbers(
        [
            f"{name} {n + 1}" if array.shape[1] > 1 else name
            for name, array in long.items()
            for n in range(array.shape[1])
        ]
    )
    texts = {
        name: array for name, array in arrays.items() if array.dtype.kind == "U" and array.ndim == 1
    }
    widths = [array.shape[1] for array in long.values()]
    naming = [
        name
        for name, array in texts.items()
        if 1 < len(array) == widths[0] == max(widths)
        and _CHANNEL_NAMES.search(" ".join(words_of(name)))
    ][:1]
    names[: widths[0] if naming else 0] = arrays[naming[0]].tolist() if naming else []
    names, values = told_apart(names), np.concatenate(list(long.values()), 1)
    labels = {
        name: Runs.of(array.astype(object)) for name, array in texts.items() if len(array) == length
    }
    asked = [
        name
        for place, name in enumerate(names)
        if name in label or (says_label(name) and not (values[:, place] % 1).any())
    ]
    rates = _rates_among(
        {name: float(array) for name, array in numbers.items() if not array.ndim}, path, rate
    )
    unused = [name for name in arrays if name not in (*long, *times, *labels, *naming, *rates)]
    account = used("arrays", Role.TIME.value, times) + used("arrays", "as the rate", list(rates))
    account += used("arrays", "as the names of the channels", naming)
    account += left_out(
        "arrays",
        "as shorter than the channels",
        without_file_numbers([n for n in unused if arrays[n].ndim]),
    )
    account += left_out(
        "arrays", "as single numbers", [n for n in unused if not arrays[n].ndim], note=""
    )
    return from_array(
        values,
        next(iter(rates.values()), 0),
        format="MATLAB",
        channels=names,
        find_codes=lambda: codes_in(values, names, asked) | labels,
        account=account,
    )


def _rates_among(numbers: Mapping[str, float], path: Path, given: float | None) -> dict[str, float]:
    """Return those that are called the sample rate. A heart_rate is not."""
    names = {name: " ".join(words_of(name.rpartition("/")[2])) for name in numbers}
    found = {name: numbers[name] for name, words in names.items() if _SAMPLE_RATE.search(words)}
    if not found and not given:
        found = {name: numbers[name] for name, words in names.items() if _ANY_RATE.fullmatch(words)}
    # Beside those of single channels, a plain fs is that of the longest.
    found = {
        name: rate for name, rate in found.items() if _SAMPLE_RATE.fullmatch(names[name])
    } or found
    if len(set(found.values())) > 1 and not given:
        raise InputError(f"{path} has several rates: {listed(found)}. Say which holds with --rate.")
    return found if len(set(found.values())) == 1 else {}


def _numpy(path: Path, label: Sequence[str]) -> Recording:
    values = channels_last(np.load(path, mmap_mode="r")[None], 1)[0]
    found = from_array(values, format="NumPy")
    return replace(found, find_codes=partial(codes_in, values, found.channels, label))


_OPENERS: dict[str, Callable[[Path, Sequence[str]], Recording]] = {
    "edf": open_edf,
    "bdf": open_edf,
    "hea": open_wfdb,
    "npy": _numpy,
    **dict.fromkeys(SOUND_SUFFIXES, _sound),
    **dict.fromkeys(TEXT_SUFFIXES, open_text),
}
SUFFIXES = {*_OPENERS, "mat"}
