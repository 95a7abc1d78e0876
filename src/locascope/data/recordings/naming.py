"""The names and units of channels, and finding the same channel in another file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from locascope.data.source import LOADED, words_of

FULL_SCALE = "full scale"  # The unit of sound files, whose values run from -1 to 1.
NOT_SOUND = ("EDF", "WFDB", "MATLAB", "text", "NumPy", LOADED, "")  # The formats of other signals.

_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "": 1, "h": 1e2, "k": 1e3}
_SCALED = "V|A|T|Pa|S|N|W|m|g|s|Hz|Ohm"
_UNSCALED = r"\u00b0[CF]?|deg|rad|dps|bpm|rpm|mmHg|dB|lux|G|K|%|a\.u\.|sec|min"
_SINGLE = rf"(?:[nu\u00b5\u03bcmchk]?(?:{_SCALED})|{_UNSCALED})"
_UNIT = rf"{_SINGLE}(?:\^?[23\u00b2\u00b3](?=/))?(?:/{_SINGLE}\^?[23\u00b2\u00b3]?)*"
_WITH_UNIT = re.compile(rf"(.+?)(?:\s*[(\[]({_UNIT})[)\]]|[_ ]([nu\u00b5\u03bcm]V))")
_SPELLING = str.maketrans("\u03bc", "u", "^")  # So that m/s^2 is m/s2.
_TRIGGER = re.compile(r"trig(gers?)?|status|stim?|markers?|events?|ttl")


def is_unit(text: str) -> bool:
    return re.fullmatch(rf"{_UNIT}|[(\[].*[)\]]|-", text) is not None


def unit_of(heading: str) -> str:
    """Return the unit in a heading such as "ECG [mV]" or ecg_uV, or nothing."""
    return (match[2] or match[3]) if (match := _WITH_UNIT.fullmatch(heading)) else ""


def units_of(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """Return each channel's unit as a file's `FileMetadata` or names state it, or nothing."""
    units = tuple(metadata.get("units") or map(unit_of, metadata.get("names", ())))
    if len(metadata.get("spacing", ())) == 1 and metadata.get("format", "") not in NOT_SOUND:
        return (FULL_SCALE,) * metadata["channels"]
    return units if any(units) else ()


@lru_cache(4096)
def channel_key(name: str) -> str:
    """It is the same for one channel in two files, whatever their case, padding and unit."""
    bare = match[1] if (match := _WITH_UNIT.fullmatch(name := name.strip())) else name
    return bare.rstrip(". ").casefold()


def told_apart(names: Sequence[str]) -> list[str]:
    """Number the channels that share a name, from the second on, and those that have none."""
    seen, found = Counter[str](), []
    for place, name in enumerate(names, 1):
        seen[key := channel_key(name := name.strip() or str(place))] += 1
        found.append(name if seen[key] == 1 else f"{name} #{seen[key]}")
    return found


def places_of(wanted: Sequence[str], channels: Sequence[str]) -> list[int] | None:
    """Find each by its name. Return None if any is missing."""
    places = {channel_key(name): place for place, name in enumerate(channels)}
    found = [places.get(channel_key(name), -1) for name in wanted]
    return None if -1 in found else found


def unit_factor(unit: str, wanted: str) -> float | None:
    """Return what turns values in `unit` into the `wanted` one, or None if nothing does.

    A unit that is not stated is taken to be the other.
    """
    both = [normalize("NFKC", text.strip()).translate(_SPELLING) for text in (unit, wanted)]
    # Recorders write microvolts as UV or uv too.
    both = [text[:-1].lower() + "V" if re.fullmatch("(?i)[num]?v", text) else text for text in both]
    if both[0] == both[1] or not all(both):
        return 1
    first, second = (re.fullmatch(rf"([numchk]?)((?:{_SCALED})(?:/.*)?)", text) for text in both)
    if not first or not second or first[2] != second[2]:
        return None
    return _PREFIXES[first[1]] / _PREFIXES[second[1]]


def is_trigger(name: str) -> bool:
    """Say whether a channel's whole name is one that recorders give to their markers."""
    words = set(words_of(re.sub(r"\d", " ", name))) - {"channel", "ch", "code", "id", "value"}
    return bool(words) and all(map(_TRIGGER.fullmatch, words))


def without_file_numbers(names: list[str]) -> list[str]:
    """X105_DE_time and X106_DE_time are one channel in two files."""
    bare = [re.sub(r"^[A-Za-z]\d+_", "", name) for name in names]
    return bare if len(set(bare)) == len(bare) else names
