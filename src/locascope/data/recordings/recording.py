"""A recording, whatever its format, and the runs of the columns in it that hold codes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from locascope.data.account import Entry

FIRST_LOOK = 2048  # Values that suffice to see that a channel is a measurement.

_MOST_CHANGES = 1 / 8  # Of the steps, at which a channel of codes changes.
_MOST_CODES = 64
_GRADUAL = 0.1  # Of its level, below which a change is that of a measurement.


class Stretch(NamedTuple):
    """From the value `start` up to the value `end`. A single event has no length."""

    start: int
    end: int
    label: str


class Runs(NamedTuple):
    """A column that stays the same from each of its (R,) `starts` to the next: (R,) `texts`."""

    starts: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> "Runs":
        """(L,) `cells` are texts, or numbers with NaN for none."""
        if cells.dtype.kind not in "biuf":
            return cls(
                starts := np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]]), cells[starts]
            )
        filled = np.nan_to_num(cells.astype(float), nan=np.inf)
        starts = np.flatnonzero(np.r_[True, filled[1:] != filled[:-1]])
        texts = ["" if value == np.inf else f"{value:.7g}" for value in filled[starts].tolist()]
        return cls(starts, np.array(texts, object))

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.texts[self.starts.searchsorted(places, "right") - 1]


@dataclass(frozen=True, kw_only=True)
class Recording:
    """`read(start, end)` gives (end - start, C) in the file's own units. A `rate` of 0 is unknown.

    Attributes:
        annotations: each kind of label that its format has a place for, the usual one first.
        find_codes: returns the columns that hold names or codes. Those of numbers may be among
            the `channels` too, since only all recordings together tell a code from a flat line.
        columns: what else it says, such as its patient.
        breaks: the places at which its clock jumps.
        account: of what is in none of those, such as its column of times.
    """

    format: str
    length: int
    rate: float
    channels: list[str]
    read: Callable[[int, int], np.ndarray]
    units: Sequence[str] = ()
    annotations: Mapping[str, list[Stretch]] = field(default_factory=dict)
    find_codes: Callable[[], Mapping[str, Runs]] = dict
    columns: Mapping[str, str] = field(default_factory=dict)
    breaks: Sequence[int] = ()
    began: datetime | None = None
    account: Sequence[Entry] = ()


def is_lively(values: np.ndarray) -> bool:
    """Say whether (L,) values change too often to be codes."""
    filled = np.nan_to_num(values)
    return bool((filled[1:] != filled[:-1]).sum() > 2 * _MOST_CHANGES * len(values))


def holds_codes(values: np.ndarray) -> bool:
    """Say whether (L,) values rest on a few levels and jump between them, as triggers and ids do.

    A slow sensor rests too, but moves on by steps that are small beside its level.
    """
    if is_lively(values[:FIRST_LOOK]):
        return False
    filled, known = np.nan_to_num(values), values[~np.isnan(values)].astype(float)
    if (filled[1:] != filled[:-1]).sum() > _MOST_CHANGES * len(values):
        return False
    if len(levels := known[np.r_[True, known[1:] != known[:-1]][: len(known)]]) < 2:
        return True
    jumps, count = np.diff(levels), len(np.unique(levels))
    is_whole = bool(np.abs(levels - levels.round()).max() < 0.01)
    if is_whole and (jumps > 0).all():  # It counts people or trials.
        return True
    is_gradual = np.median(np.abs(jumps)) < _GRADUAL * np.median(np.abs(levels))
    return not is_gradual and count <= _MOST_CODES and (is_whole or count <= len(levels) // 2 + 1)


def codes_in(
    values: np.ndarray, channels: Sequence[str], asked: Sequence[str] = ()
) -> dict[str, Runs]:
    """Return the runs of those of the (L, C) `values` that hold codes, or are `asked` to."""
    pairs = zip(channels, values.T, strict=True)
    return {name: Runs.of(column) for name, column in pairs if name in asked or holds_codes(column)}


def stretches_of(columns: Sequence[Runs], length: int) -> list[tuple[int, int, list[str]]]:
    """Return each start and end within which all `columns` stay the same, with their texts."""
    starts = np.unique(np.concatenate([runs.starts for runs in columns]))
    texts = zip(*(runs.at(starts).tolist() for runs in columns), strict=True)
    ends = itertools.pairwise([*starts.tolist(), length])
    return [(start, end, list(cells)) for (start, end), cells in zip(ends, texts, strict=True)]
