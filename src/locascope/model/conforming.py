"""Bringing a decoded sample to a model's schema. What cannot be converted is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import Decoded
from locascope.data.decoding.pictures import on_white
from locascope.data.fitting import resampled, rounded, without_gaps
from locascope.data.limits import MAX_RATE_RATIO
from locascope.data.recordings.naming import FULL_SCALE, places_of, unit_factor, units_of
from locascope.data.source import LOADED
from locascope.modalities import MODALITIES
from locascope.model.schema import COMMON_AXES, Schema
from locascope.support.errors import InputError, check_choice, check_number
from locascope.support.text import counted, listed

DIRECTIONS = COMMON_AXES + "LPI"  # Towards which an axis can run, and then the opposites.

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SLOWER = 0.9  # Of the least rate in training. A lower one lacks frequencies that may matter.
_STRETCH = 0.05  # Of the length, where all signals had the same.
# Values are in other units if so many of those that stand out lie so many ranges beyond training's.
_MOST_BEYOND, _BEYOND, _BEYOND_USUAL = 0.1, 0.5, 0.05
_FAINTER = 5  # Times the faintest sample in training.
_TRUST = 20  # Times as far, if the files state their units.
_DARK = 16  # Fractions that all lie below this are no bytes.
_LOOKED_AT, _FEW_VALUES = 1 << 15, 16


class UnfitError(ValueError):
    """A sound sample that the model cannot take. The message follows its name."""


class UnfitValuesError(UnfitError):
    """It is only these values that do not fit, and other windows of the recording may."""


@dataclass(frozen=True)
class Stated:
    """What the user says of samples whose files do not: the `rate` in hertz, and the `orientation`."""

    rate: float | None = None
    orientation: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Stated":
        for key in keywords:
            check_choice("keyword", key, ("rate", "orientation"))
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_number("rate", self.rate, low=0, strict=True)
        if self.orientation is not None and len(set(map(abs, self.turn))) < max(len(self.turn), 2):
            raise InputError(
                f"The orientation {self.orientation!r} is not a letter for each axis: R or L, A or "
                "P, and S or I. Give one such as LPS."
            )

    @property
    def turn(self) -> tuple[int, ...]:
        """As in `FileMetadata`. It is empty unless every letter is a direction."""
        places = [DIRECTIONS.find(letter) for letter in "".join(self.orientation or "").upper()]
        ours = sorted(place % 3 for place in places)
        turn = ((ours.index(place % 3) + 1) * (1 if place < 3 else -1) for place in places)
        return () if -1 in places else tuple(turn)


def conformed(schema: Schema, found: Decoded, stated: Stated) -> Decoded:
    """Return it with the channels, units, axes and rate of training, or raise `UnfitError`."""
    values, about = found.values if found.shown is None else found.shown, dict(found.metadata)
    if values.ndim - 1 != schema.axes:
        other = MODALITIES.get(values.ndim - 1) if values.ndim > 1 else None
        raise UnfitError(
            f"is {f'one {other.sample}' if other else 'of no known kind'}, but the model was fitted "
            f"on {schema.modality.sample}s. Give it those"
        )
    if values.dtype.kind not in "buif" or not values.size:
        raise UnfitError("holds no real numbers. Mend or remove it")
    values, units = _with_channels(schema, values, about)
    values = _in_units(schema, _oriented(schema, values, about, stated), units, about)
    if schema.axes == 1:
        values = _timed(schema, values, about, stated)
    if values.dtype != np.uint8:
        _check_range(
            schema,
            values,
            is_stated=bool(schema.units and units) and all(units),
            is_sound=FULL_SCALE in units and FULL_SCALE in schema.units,
        )
        values = values if schema.value_map else rounded(without_gaps(values.astype(np.float32)))
    about |= {"names": schema.names, "units": schema.units}
    return found._replace(values=values, metadata=about, shown=None)


def _with_channels(
    schema: Schema, values: np.ndarray, about: dict[str, Any]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Channels are found by name if both sides have names, and else by place. Also return units."""
    count = values.shape[-1]
    names = about.get("names", ()) if len(about.get("names", ())) == count else ()
    units = units_of(about | {"channels": count, "names": names})
    is_named, are_places = not "".join(names or "0").isdecimal(), "".join(schema.names).isdecimal()
    places = None
    if schema.names and not are_places and is_named:
        if (places := places_of(schema.names, names)) is None:
            raise UnfitError(
                f"has the channels {listed(names, 8)}, but the model was fitted on "
                f"{listed(schema.names, 8)}. Give it those"
            )
    elif are_places and count > schema.channels:
        numbered = [str(place + 1) for place in range(count)] if is_named or not names else names
        places = places_of(schema.names, numbered)
    if places is not None and places != list(range(count)):
        values, units = values[..., places], units and tuple(units[place] for place in places)
    is_picture = schema.axes == 2 and values.dtype == np.uint8
    if is_picture and schema.color and values.shape[-1] == 4:
        values = on_white(values, 255)
    if schema.channels == 1 < values.shape[-1] and (values == values[..., :1]).all():
        values, units = values[..., :1], units[:1]  # Grey that is stored as colour.
    elif is_picture and schema.color == "grey" and values.shape[-1] == 3:
        values = rounded(values @ _LUMA)[..., None]
    if (count := values.shape[-1]) != schema.channels and (
        count > 1 or not schema.takes_one_channel
    ):
        named = f" ({listed(schema.names, 8)})" if schema.names and not are_places else ""
        raise UnfitError(
            f"has {counted(count, 'channel')}, but the model was fitted on {schema.channels}{named}. "
            "Give it the same channels"
        )
    return values, units


def _oriented(
    schema: Schema, values: np.ndarray, about: dict[str, Any], stated: Stated
) -> np.ndarray:
    """A scan comes on the common axes, and an array on whichever its loader gave."""
    turn, straight = about.get("turn", ()), tuple(range(1, schema.axes + 1))
    if schema.orientation == "" and turn not in ((), straight):
        raise UnfitError(
            "is a scan that was turned to common axes, but the model was fitted on arrays of an "
            "unknown orientation. Give it as an array, on the same axes as those"
        )
    if turn or schema.orientation == "" or schema.axes == 1:
        return values
    if len(stated.turn) == schema.axes:
        about["turn"] = stated.turn
        flipped = tuple(axis for axis, ours in enumerate(stated.turn) if ours < 0)
        return np.flip(values, flipped).transpose(*np.argsort(np.abs(stated.turn)), -1)
    if schema.were_turned and schema.orientation:
        raise UnfitError(
            "states no orientation, and the model was fitted on scans that were turned to "
            f"{COMMON_AXES}. Give its file, or say where its axes run, as with --orientation LPS "
            "(orientation= in Python)"
        )
    return values


def _in_units(
    schema: Schema, values: np.ndarray, units: tuple[str, ...], about: dict[str, Any]
) -> np.ndarray:
    """Bytes that come back are levels."""
    if values.dtype == np.uint8 and schema.value_map and about.get("format") != LOADED:
        is_array = not about.get("format")
        if is_array and schema.has_byte_units and values.max() <= 2 * schema.ends.max():
            values = values.astype(np.int16)
        elif is_array and schema.axes == 1 and not schema.takes_levels:
            values = values.astype(np.float32)
        elif not schema.takes_levels:
            raise UnfitError(
                f"has only 8 bits, but the model was fitted on values from {_range_text(schema.ends)}. "
                "Give it in the units of its training files"
            )
    if values.dtype.kind == "b":
        return values.astype(np.float32)
    pairs = list(zip(units, schema.units, strict=False))
    if None in (factors := [unit_factor(*pair) for pair in pairs]):
        unit, wanted = pairs[factors.index(None)]
        raise UnfitError(
            f"is in {unit}, but the model was fitted on values in {wanted}. Convert it to that"
        )
    return values if set(factors) <= {1} else values * np.array(factors, np.float32)


def _timed(schema: Schema, values: np.ndarray, about: dict[str, Any], stated: Stated) -> np.ndarray:
    """A signal without a rate is taken to have that of training."""
    spacing, length = about.pop("spacing", ()), len(values)
    if values.dtype.kind == "f" and np.isnan(values).all(0).any():
        raise UnfitValuesError("has a channel without any value. Mend or remove it")
    if schema.rate:
        rate, (least, most) = (
            1 / spacing[0] if spacing else stated.rate or schema.rate,
            schema.rates,
        )
        # `load_data` may have shortened it, as it did the samples that a model of those was given.
        is_loaded = about.get("format") == LOADED and len(schema.sizings) > 1
        if not (is_loaded or _SLOWER * least <= rate <= MAX_RATE_RATIO * most):
            raise UnfitError(
                f"has a sample rate of {rate:,g} Hz, but the model was fitted at {schema.rate:,g} "
                f"Hz. Give it at that rate or a somewhat higher one"
            )
        length = round(length * schema.rate / rate)
        if rate > 1.001 * most and values.dtype != np.uint8:  # What lies above must not be clipped.
            values = resampled(without_gaps(values.astype(np.float32)), rate, rate := schema.rate)
        about["spacing"] = (1 / rate,)
    if about.get("format") == LOADED and not schema.rate:
        return values
    if schema.has_one_length and abs(length / schema.size[0] - 1) > _STRETCH * (
        not schema.are_features
    ):
        raise UnfitValuesError(
            f"has {'only ' if length < schema.size[0] else ''}{length:,} values, but the model was fitted on {schema.size[0]:,}. Give it that many"
        )
    if length < schema.lengths[0]:
        raise UnfitValuesError(
            f"has only {len(values):,} values, which is far shorter than any signal that the model "
            "was fitted on. Give a longer one"
        )
    return values


def _check_range(schema: Schema, values: np.ndarray, *, is_stated: bool, is_sound: bool) -> None:
    """Refuse values that the model's map would mostly clip, or nearly flatten."""
    bands = values.reshape(-1, values.shape[-1])
    ends = np.stack([np.fmin.reduce(bands), np.fmax.reduce(bands)]).astype(float)
    if np.isnan(ends).all():
        raise UnfitValuesError("holds no numbers. Mend or remove it")
    least, most = np.nanmin(ends), np.nanmax(ends)
    if not schema.value_map:  # Such as pixels from 0 to 1, normalised ones, or 16 bits.
        is_small = most <= 1 < len(np.unique(ends)) or (most < _DARK and (bands % 1 > 0).any())
        is_off = least < -1 or most > 256 or is_small
    else:
        trust = _TRUST if is_stated else 1
        is_off = _is_beyond(schema, bands, trust)
        if schema.faintest and len(bands) >= _FEW_VALUES and not is_sound:
            spans = np.ptp(ends, axis=0)
            is_faint = (spans > 0) & (spans * _FAINTER * trust < schema.faintest)
            # One band of a picture may be all but empty, as blue is in a red one.
            is_off |= (
                is_faint.any()
                if schema.axes == 1 and not is_stated
                else is_faint.any() and (is_faint | (spans == 0)).all()
            )
    if is_off:
        unit = f" {schema.units[0]}" if len(set(schema.units)) == 1 and schema.units[0] else ""
        raise UnfitValuesError(
            f"has values from {_range_text(ends)}, but the model was fitted on "
            f"{_range_text(schema.ends)}{unit}. Give them in the units of its training files"
        )


def _is_beyond(schema: Schema, bands: np.ndarray, trust: float) -> bool:
    """`bands` are (P, C). A background says nothing of the units, so its value does not count."""
    assert schema.value_map
    low, high = schema.ends[..., None] if schema.are_features else schema.ends
    margin = trust * (high - low) * (_BEYOND_USUAL if schema.value_map.is_usual else _BEYOND)
    if not schema.are_features:
        bands = bands[:: len(bands) // _LOOKED_AT | 1]
    is_beyond = ((bands < low - margin) | (bands > high + margin)) & (high > low)
    if not is_beyond.any():
        return False
    stands_out = (bands != np.sort(bands, 0)[len(bands) // 2]) & ~np.isnan(bands)
    shares = np.maximum(
        (is_beyond & stands_out).sum(0) / stands_out.sum(0).clip(min=_FEW_VALUES), is_beyond.mean(0)
    )
    return bool(shares.max() > _MOST_BEYOND)


def _range_text(ends: np.ndarray) -> str:
    """`ends` are (2, bands). A few bands are each named, since just one may be off."""
    ends = ends if 1 < ends.shape[1] <= 4 else np.array([[np.nanmin(ends)], [np.nanmax(ends)]])
    return listed(dict.fromkeys(f"{low:.4g} to {high:.4g}" for low, high in ends.T))
