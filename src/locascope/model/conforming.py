"""Bringing a decoded sample to a model's schema. What cannot be converted is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import Decoded
from locascope.data.decoding.pictures import on_white
from locascope.data.fitting import resampled, rounded, without_gaps
from locascope.data.limits import MAX_RATE_RATIO
from locascope.data.recordings.naming import places_of, unit_factor, units_of
from locascope.data.source import LOADED
from locascope.modalities import MODALITIES
from locascope.model.ranges import check_range, range_text
from locascope.model.schema import COMMON_AXES, Schema, UnfitError, UnfitValuesError
from locascope.support.errors import InputError, check_choice, check_number
from locascope.support.text import counted, listed

DIRECTIONS = COMMON_AXES + "LPI"  # Towards which an axis can run, and then the opposites.

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SLOWER = 0.9  # Of the least rate in training. A lower one lacks frequencies that may matter.
_STRETCH = 0.05  # Of the length, where all signals had the same.


@dataclass(frozen=True)
class Stated:
    """What the user says where the files do not: the `rate` in hertz, and the `orientation`."""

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
        kind = f"one {MODALITIES[values.ndim - 1].sample}" if 1 < values.ndim < 5 else "no sample"
        raise UnfitError(
            f"is {kind}, but the model was fitted on {schema.modality.sample}s. Give it those"
        )
    if values.dtype.kind not in "buif" or not values.size:
        raise UnfitError("holds no real numbers. Mend or remove it")
    values, units = _with_channels(schema, values, about)
    values = _in_units(schema, _oriented(schema, values, about, stated), units, about)
    if schema.axes == 1:
        values = _timed(schema, values, about, stated)
    if values.dtype != np.uint8:
        check_range(schema, values, units)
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
    if values.shape[-1] not in (schema.channels, 1 if schema.takes_one_channel else 0):
        named = f" ({listed(schema.names, 8)})" if schema.names and not are_places else ""
        raise UnfitError(
            f"has {counted(values.shape[-1], 'channel')}, but the model was fitted on "
            f"{schema.channels}{named}. Give it the same channels"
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
    if schema.were_turned:
        raise UnfitError(
            "states no orientation, and the model was fitted on scans that were turned to "
            f"{COMMON_AXES}. Give its file, or say where its axes run, as with --orientation LPS "
            "(orientation= in Python)"
        )
    return values


def _in_units(
    schema: Schema, values: np.ndarray, units: tuple[str, ...], about: dict[str, Any]
) -> np.ndarray:
    """Bytes that it returns are levels. Those of an array may be values instead."""
    if values.dtype == np.uint8 and schema.value_map and about.get("format") != LOADED:
        fit_the_range = schema.has_byte_units and values.max() <= 2 * schema.ends.max()
        is_signal = schema.axes == 1 and not schema.takes_levels
        if not about.get("format") and (fit_the_range or is_signal or values.max() == 1):
            values = values.astype(np.int16)
        elif not schema.takes_levels:
            raise UnfitError(
                "has only 8 bits, but the model was fitted on values from "
                f"{range_text(schema.ends)}. Give it in the units of its training files"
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
    spacing, is_loaded = about.pop("spacing", ()), about.get("format") == LOADED
    if values.dtype.kind == "f" and np.isnan(values).all(0).any():
        raise UnfitValuesError("has a channel without any value. Mend or remove it")
    if not schema.rate:
        if not is_loaded:  # `load_data` stretches every signal to a length of its own.
            _check_length(schema, len(values), 1)
        return values
    rate = 1 / spacing[0] if spacing else stated.rate or schema.rate
    least, most = schema.rates
    is_as_in_training = is_loaded and len(schema.sizings) > 1
    if not (is_as_in_training or _SLOWER * least <= rate <= MAX_RATE_RATIO * most):
        raise UnfitError(
            f"has a sample rate of {rate:,g} Hz, but the model was fitted at {schema.rate:,g} Hz. "
            "Give it at that rate, or at a somewhat higher one"
        )
    _check_length(schema, len(values), schema.rate / rate)
    # Its higher frequencies go first, since the map of values could clip them.
    if rate > 1.001 * most and values.dtype != np.uint8:
        values = resampled(without_gaps(values.astype(np.float32)), rate, schema.rate)
        rate = schema.rate
    about["spacing"] = (1 / rate,)
    return values


def _check_length(schema: Schema, length: int, ratio: float) -> None:
    """Stretching changes a pitch, which is safe only if training stretched signals too."""
    (usual,), slack = schema.size, 0 if schema.are_features else _STRETCH
    if schema.has_one_length and abs(length - usual) > slack * usual:
        raise UnfitValuesError(
            f"has {'only ' if length < usual else ''}{length:,} values, but the model was fitted "
            f"on {usual:,}. Give it that many"
        )
    if length * ratio < schema.lengths[0]:
        raise UnfitValuesError(
            f"has only {length:,} values, which is far shorter than any signal that the model was "
            "fitted on. Give a longer one"
        )
