"""Which channels and columns of some recordings are learned from, and what the others are for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locascope.data.account import Entry, left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.columns import Role, is_about_samples, says_label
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
    return (
        [int(name) - 1 for name in names]
        if max(map(int, names)) <= len(recording.channels)
        else None
    )


def select_channels(
    headers: list[Header], labels: Sequence[str], options: LoadOptions
) -> Selection:
    """`labels` are the columns that the labels come from, if they come from the recordings."""
    names: dict[str, str] = {}
    for header in headers:
        for name in (*header.recording.channels, *header.codes):
            names.setdefault(channel_key(name), name)
    counts = Counter(channel_key(name) for header in headers for name in header.recording.channels)
    variables, codes = _coded(headers, names, counts, set(map(channel_key, labels)))
    free = [key for key in counts if key not in (*variables, *codes, *map(channel_key, labels))]
    if not free:  # Then the signal itself is in steps, as that of switches is.
        free = [
            key
            for key in counts
            if key not in map(channel_key, labels)
            and not is_trigger(names[key])
            and not says_label(names[key])
        ]
    by_place = bool(options.channel) and all(
        n.isdecimal() and int(n) > 0 and n not in counts for n in options.channel
    )
    for name in () if by_place else options.channel:
        check_choice("channel", names.get(channel_key(name), name), [names[key] for key in counts])
    chosen = list(map(channel_key, options.channel)) or _shared(headers, free, counts)
    wanted = [key if by_place else names[key] for key in chosen]
    places = [_places(wanted, header.recording, by_place=by_place) for header in headers]
    if not (
        kept := [(header, found) for header, found in zip(headers, places, strict=True) if found]
    ):
        raise InputError(
            f"No recording has all of the channels {listed(wanted)}. Choose others with --channel."
        )
    stated = [
        [h.recording.units[p].strip() for p in found] for h, found in kept if h.recording.units
    ]
    units = [
        Counter(filter(None, each)).most_common(1)[0][0] if any(each) else ""
        for each in zip(*stated, strict=True)
    ]
    taken = {channel_key(h.recording.channels[place]) for h, found in kept for place in found}
    variables, codes = (
        [names[key] for key in keys if key not in taken] for keys in (variables, codes)
    )
    unused = [names[key] for key in free if key not in taken]
    reason = (
        "since --channel names others"
        if options.channel
        else "as no channel that all recordings have"
    )
    account = used("channels", "as values", wanted) + left_out("channels", reason, unused, note="")
    note = f"Left out, as triggers, labels or other codes: {listed(codes, 8)}. If one is a measurement, name the channels with --channel."
    account += left_out("channels", "as triggers, labels or other codes", codes, note=note)
    account += used("columns", Role.VARIABLE.value, variables)
    lacking = [header.key for header, found in zip(headers, places, strict=True) if not found]
    note = f"Left out, since they lack one of the channels {listed(wanted, 8)}: {listed(lacking, 3)}. --channel chooses others."
    account += left_out("samples", "as recordings that lack a channel", lacking, note=note)
    notes = (
        [] if all(name.isdigit() for name in wanted) else [f"The channels are {listed(wanted, 8)}."]
    )
    notes += [f"Left out, {reason}: {listed(unused, 8)}."] if unused else []
    if variables:
        notes.append(
            f"These columns are kept beside the values, and are not learned from: {listed(variables, 8)}."
        )
    return Selection(
        wanted,
        units or [""] * len(wanted),
        [header for header, _ in kept],
        by_place,
        variables,
        account,
        notes,
    )


def _coded(
    headers: list[Header], names: dict[str, str], counts: Counter[str], labels: set[str]
) -> tuple[list[str], list[str]]:
    """Return the keys of the variables, and of the other codes, which could give the label away.

    A channel holds codes only if it does so in every recording. One with a unit may just be flat.
    """
    runs, measured, has_unit = defaultdict[str, list[Runs]](list), set(), set()
    for header in headers:
        recording, coded = (
            header.recording,
            {channel_key(name): found for name, found in header.codes.items()},
        )
        measured |= set(map(channel_key, recording.channels)) - coded.keys()
        has_unit |= {
            channel_key(n)
            for n, unit in zip(recording.channels, recording.units, strict=False)
            if unit.strip()
        }
        for key, found in coded.items():
            runs[key].append(found)
    variables, codes = [], []
    for key, name in names.items():
        if key in labels:
            continue
        is_flat = all(len(found.starts) == 1 for found in runs[key])
        if is_trigger(name) or (says_label(name) and key not in measured):
            codes.append(key)
        elif key in measured:
            continue
        elif is_flat:
            is_dead = key in has_unit or len({found.texts[0] for found in runs[key]}) == 1
            variables += [] if is_dead and key in counts and not is_about_samples(name) else [key]
        else:
            (variables if _tells_whose(name, runs[key]) else codes).append(key)
    return variables, codes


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
    common = [key for key in free if counts[key] == len(headers)]
    if 2 * len(common) * len(headers) >= sum(counts[key] for key in free):
        return common
    usual = [key for key in free if counts[key] > len(headers) / 2]
    whole = [h for h in headers if places_of(usual, h.recording.channels)]
    labels = [{str(s.label) for h in some for s in h.samples} for some in (headers, whole)]
    loses_class = len(labels[0]) <= len(headers) / 2 and labels[0] != labels[1]
    if (
        len(whole) >= (1 - _MOST_LEFT_OUT) * len(headers)
        and not loses_class
        and 2 * len(usual) * len(whole) >= sum(counts[key] for key in free)
    ):
        return usual
    first = headers[0]
    other = max(
        headers, key=lambda h: len(set(h.recording.channels) ^ set(first.recording.channels))
    )
    raise InputError(
        f"The recordings share too few channels: {first.key} has {listed(first.recording.channels)}, "
        f"and {other.key} has {listed(other.recording.channels)}. Name those to use with --channel, "
        "or take them by their places, as with --channel 1 --channel 2."
    )
