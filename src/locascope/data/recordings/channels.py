"""Which channels and columns of some recordings are learned from, and what the others are for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from locascope.data.account import Entry, left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.columns import Role
from locascope.data.readers.hints import is_about_samples, says_label
from locascope.data.recordings.headers import Header
from locascope.data.recordings.naming import channel_key, is_trigger, places_of, unit_factor
from locascope.data.recordings.recording import Recording, Runs
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed

_MOST_LEFT_OUT = 0.2  # Of the recordings, so that the others keep their channels.
_LEAST_RUN = 8  # Values that a person or a trial lasts.


@dataclass(frozen=True)
class Selection:
    """The channels that are used, in the `units` of most recordings.

    Attributes:
        headers: the recordings that have them all.
        by_place: the user has chosen them by their places from 1, whatever they are called.
        variables: the columns of codes that say whose or which stretch it is.
    """

    names: list[str]
    units: list[str]
    headers: list[Header]
    by_place: bool
    variables: list[str]
    account: list[Entry]
    notes: list[str]

    def of(self, recording: Recording) -> tuple[list[int], np.ndarray]:
        """Return the channels' places in a recording, and the (C,) factors to the common units."""
        places = _places(self.names, recording, by_place=self.by_place) or []
        units = [recording.units[place] if recording.units else "" for place in places]
        factors = [
            unit_factor(unit, wanted) for unit, wanted in zip(units, self.units, strict=True)
        ]
        if None in factors:
            odd = factors.index(None)
            raise InputError(
                f"The channel {self.names[odd]!r} is in {self.units[odd]} and in {units[odd]} in "
                "different recordings. Convert them to one unit."
            )
        return places, np.array(factors)


def _places(names: Sequence[str], recording: Recording, *, by_place: bool) -> list[int] | None:
    if not by_place:
        return places_of(names, recording.channels)
    places = [int(name) - 1 for name in names]
    return places if 0 <= min(places) <= max(places) < len(recording.channels) else None


def select_channels(
    headers: list[Header], labels: Sequence[str], options: LoadOptions
) -> Selection:
    """`labels` are the columns that the labels come from, if they come from the recordings."""
    names: dict[str, str] = {}  # By key, as the first recording spells them.
    for name in dict.fromkeys(n for h in headers for n in (*h.recording.channels, *h.codes)):
        names.setdefault(channel_key(name), name)
    names = {key: name for key, name in names.items() if key not in map(channel_key, labels)}
    keys = (channel_key(name) for header in headers for name in header.recording.channels)
    counts = Counter(names[key] for key in keys if key in names)
    variables, codes = _coded(headers, names, counts)
    free = [name for name in counts if name not in (*variables, *codes)]
    # If that leaves none, the signal itself is in steps, as that of switches is.
    free = free or [name for name in counts if not (is_trigger(name) or says_label(name))]
    asked = options.expected.names if options.expected else options.channel
    wanted = [names.get(channel_key(name), name) for name in asked]
    by_place = bool(wanted) and all(name.isdecimal() and name not in counts for name in wanted)
    if options.expected and not (by_place or set(wanted) <= set(counts)):
        wanted = []  # The model will say what it lacks.
    for name in () if by_place else wanted:
        check_choice("channel", name, counts)
    wanted = wanted or _shared(headers, free, counts)
    places = [_places(wanted, header.recording, by_place=by_place) for header in headers]
    kept = [(header, found) for header, found in zip(headers, places, strict=True) if found]
    if not kept:
        raise InputError(f"No recording has all of {listed(wanted)}. Choose others with --channel.")
    taken = {names.get(channel_key(h.recording.channels[p])) for h, found in kept for p in found}
    unused, variables, codes = (
        [n for n in some if n not in taken] for some in (free, variables, codes)
    )
    lacking = [header.key for header, found in zip(headers, places, strict=True) if not found]
    stated = [[h.recording.units[p] for p in found] for h, found in kept if h.recording.units]
    units = [mode([unit for unit in each if unit] or [""]) for each in zip(*stated, strict=True)]
    return Selection(
        wanted,
        units or [""] * len(wanted),
        [header for header, _ in kept],
        by_place,
        variables,
        *_accounted(wanted, unused, codes, variables, lacking, is_asked=bool(options.channel)),
    )


def _accounted(
    wanted: list[str],
    unused: list[str],
    codes: list[str],
    variables: list[str],
    lacking: list[str],
    *,
    is_asked: bool,
) -> tuple[list[Entry], list[str]]:
    """Return the account and the notes. `lacking` are recordings, and the rest are channels."""
    reason = (
        "since --channel names others" if is_asked else "as no channel that all recordings have"
    )
    of_codes = (
        f"Left out, as triggers, labels or other codes: {listed(codes, 8)}. If one is a "
        "measurement, name the channels with --channel."
    )
    of_lacking = (
        f"Left out, since they lack one of the channels {listed(wanted, 8)}: "
        f"{listed(lacking, 3)}. --channel chooses others."
    )
    account = [
        *used("channels", Role.VALUE.value, wanted),
        *left_out("channels", reason, unused, note=""),
        *left_out("channels", "as triggers, labels or other codes", codes, note=of_codes),
        *used("columns", Role.VARIABLE.value, variables),
        *left_out("samples", "as recordings that lack a channel", lacking, note=of_lacking),
    ]
    lists = {
        "The channels are": [] if all(name.isdigit() for name in wanted) else wanted,
        f"Left out, {reason}:": unused,
        "These columns are kept beside the values, and are not learned from:": variables,
    }
    return account, [f"{start} {listed(names, 8)}." for start, names in lists.items() if names]


def _coded(
    headers: list[Header], names: dict[str, str], channels: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the variables, and the other codes, which could give the label away.

    A channel holds codes only if it does so in every recording.
    """
    runs, measured = defaultdict[str, list[Runs]](list), set[str]()
    for header in headers:
        measured |= set(map(channel_key, set(header.recording.channels) - header.codes.keys()))
        for name, found in header.codes.items():
            runs[channel_key(name)].append(found)
    variables, codes = list[str](), list[str]()
    for key, name in names.items():
        if is_trigger(name) or (says_label(name) and key not in measured):
            codes.append(name)
        elif key in measured:
            continue
        elif any(len(found.starts) > 1 for found in runs[key]):
            (variables if _tells_whose(name, runs[key]) else codes).append(name)
        elif name not in channels or is_about_samples(name) or not _is_dead(runs[key]):
            variables.append(name)
    return variables, codes


def _is_dead(each: list[Runs]) -> bool:
    """Say whether a flat channel has one level in all recordings, as a reference electrode has."""
    return bool(np.ptp([float(runs.texts[0] or 0) for runs in each]) < 0.5)


def _tells_whose(name: str, each: list[Runs]) -> bool:
    """Say whether long runs are headed as people or trials, or have values that never come back."""
    lengths = np.concatenate([np.diff(runs.starts) for runs in each])
    never_back = (
        all(len(set(runs.texts)) == len(runs.texts) for runs in each)
        and max(len(runs.texts) for runs in each) > 2
    )
    return bool(np.median(lengths) >= _LEAST_RUN) and (is_about_samples(name) or never_back)


def _shared(headers: list[Header], free: list[str], counts: Counter[str]) -> list[str]:
    """Return the channels that all have, or if those are few, the ones that nearly all have."""
    if not free:
        raise InputError(
            "The recordings hold only triggers and labels. Name their channels with --channel."
        )
    total, common = sum(counts[n] for n in free), [n for n in free if counts[n] == len(headers)]
    if 2 * len(common) * len(headers) >= total:
        return common
    usual = [name for name in free if counts[name] > len(headers) / 2]
    whole = [header for header in headers if places_of(usual, header.recording.channels)]
    before, after = ({str(s.label) for h in some for s in h.samples} for some in (headers, whole))
    loses_class = len(before) <= len(headers) / 2 and before != after
    are_most = len(whole) >= (1 - _MOST_LEFT_OUT) * len(headers)
    if are_most and not loses_class and 2 * len(usual) * len(whole) >= total:
        return usual
    first, known = headers[0], set(headers[0].recording.channels)
    other = max(headers, key=lambda header: len(known ^ set(header.recording.channels)))
    raise InputError(
        f"The recordings share too few channels: {first.key} has "
        f"{listed(first.recording.channels)}, and {other.key} has "
        f"{listed(other.recording.channels)}. Name those to use with --channel, or take them by "
        "their places, as with --channel 1 --channel 2."
    )
