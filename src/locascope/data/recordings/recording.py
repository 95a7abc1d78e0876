"""A recording, whatever its format, and which of its channels are used."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Stretch(NamedTuple):
    """From the value `start` up to the value `end`. A single event has no length."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, kw_only=True)
class Recording:
    """`read(start, end)` gives (end - start, C) in the file's own units. A `rate` of 0 is unknown.

    `stretches` are its own labels, and `columns` what else it says, such as its patient. A
    table of several people has `owners`: by the column's heading, the stretch of each.
    """

    format: str
    length: int
    rate: float
    channels: list[str]
    read: Callable[[int, int], np.ndarray]
    units: Sequence[str] = ()
    stretches: list[Stretch] = field(default_factory=list)
    columns: Mapping[str, str] = field(default_factory=dict)
    owners: Mapping[str, list[Stretch]] = field(default_factory=dict)
    left_out: Sequence[str] = ()


def shared_channels(each: Sequence[Sequence[str]]) -> list[str]:
    """Return the channels that all have, or if those are few, the commonest ones."""
    counts = Counter(name for names in each for name in dict.fromkeys(names))
    fewest = min(map(len, each))
    common = [name for name in counts if counts[name] == len(each)]
    return common if 2 * len(common) >= fewest else [name for name, _ in counts.most_common(fewest)]


def places_of(wanted: Sequence[str], channels: Sequence[str]) -> list[int]:
    """Find each by its name. For one that is missing, the next of the others stands in."""
    if list(wanted) == list(channels):
        return list(range(len(wanted)))
    spare = (place for place, name in enumerate(channels) if name not in wanted)
    return [channels.index(name) if name in channels else next(spare) for name in wanted]


def without_file_numbers(names: list[str]) -> list[str]:
    """X105_DE_time and X106_DE_time are one channel in two files."""
    bare = [re.sub(r"^[A-Za-z]\d+_", "", name) for name in names]
    return bare if len(set(bare)) == len(bare) else names
