"""Telling from a sample's values alone that they are in other units than those of training."""

import numpy as np

from locascope.data.recordings.naming import FULL_SCALE
from locascope.model.schema import Schema, UnfitValuesError

# Values are too large if so many lie so many of training's ranges outside it. A usual range, such
# as 0 to 1, is one that values never leave.
_BEYOND, _BEYOND_USUAL = (0.25, 0.5), (0.1, 0.05)
_WIDER = 1.5  # Times training's whole range, for the middle nine tenths of one sample's values.
_FAINTER = 5  # Times the faintest sample in training.
_TRUST = 20  # Times as far, if both the sample and training state their units.
_DARK = 16  # Fractions that all lie below this are no bytes.
_LOOKED_AT, _FEW_VALUES = 1 << 15, 16


def check_range(schema: Schema, values: np.ndarray, units: tuple[str, ...]) -> None:
    """Refuse (*axes, C) values that the model's map would clip or flatten. They stated `units`."""
    bands = values.reshape(-1, values.shape[-1])
    ends = np.stack([np.fmin.reduce(bands), np.fmax.reduce(bands)]).astype(float)
    if np.isnan(ends).all():
        raise UnfitValuesError("holds no numbers. Mend or remove it")
    is_stated, is_off = bool(schema.units and units and all(units)), np.ones(1, bool)
    if not schema.value_map:
        is_off &= _are_no_bytes(bands, np.nanmin(ends), np.nanmax(ends))
    else:
        is_off = _are_beyond(schema, bands, _TRUST if is_stated else 1)
        may_be_silent = is_stated and FULL_SCALE in units
        if schema.faintest and len(bands) >= _FEW_VALUES and not may_be_silent:
            is_off = is_off | _are_faint(schema, np.ptp(ends, axis=0), is_stated=is_stated)
    if not is_off.any():
        return
    usual, where, place = schema.ends, "", int(is_off.argmax())
    if not is_off.all():
        where = f" in channel {schema.names[place] if schema.names else place + 1}"
        ends, usual = ends[:, place], usual[:, min(place, usual.shape[1] - 1)]
    unit = f" {schema.units[place]}".rstrip() if schema.units else ""
    raise UnfitValuesError(
        f"has values from {range_text(ends)}{where}, but the model was fitted on "
        f"{range_text(usual)}{unit}. Give them in the units of its training files"
    )


def _are_no_bytes(bands: np.ndarray, least: float, most: float) -> bool:
    """Such as pixels from 0 to 1, normalised ones, or 16 bits."""
    is_small = least < most <= 1 or (most < _DARK and bool((bands % 1 > 0).any()))
    return is_small or least < -1 or most > 256


def _are_beyond(schema: Schema, bands: np.ndarray, trust: float) -> np.ndarray:
    """Return (C,) bool for (P, C). A background may hide the rest, which is also judged alone."""
    low, high = schema.ends[..., None] if schema.are_features else schema.ends
    share, margin = _BEYOND_USUAL if schema.value_map and schema.value_map.is_usual else _BEYOND
    bands = bands if schema.are_features else bands[:: len(bands) // _LOOKED_AT | 1]
    # From -0.5 to 0.5 within training's range. The model ignores a band that was constant.
    places = (bands - (low + high) / 2) / np.where(high > low, high - low, np.inf)
    if not (np.abs(places) > 0.5).any():
        return np.zeros(bands.shape[1], bool)
    is_beyond, ordered = np.abs(places) > 0.5 + trust * margin, np.sort(np.nan_to_num(places), 0)
    stands_out = (bands != np.sort(bands, 0)[len(bands) // 2]) & ~np.isnan(bands)
    of_those = (is_beyond & stands_out).sum(0) / stands_out.sum(0).clip(min=_FEW_VALUES)
    is_wide = ordered[-1 - len(bands) // 20] - ordered[len(bands) // 20] > trust * _WIDER
    return is_wide | (np.maximum(of_those, is_beyond.mean(0)) > share)


def _are_faint(schema: Schema, spans: np.ndarray, *, is_stated: bool) -> np.ndarray:
    """`spans` are (C,). A flat channel is the same in any unit.

    Each sensor may have a unit of its own, but the bands of a picture are rescaled together.
    """
    is_faint = (spans > 0) & (spans * _FAINTER * (_TRUST if is_stated else 1) < schema.faintest)
    is_one_enough = schema.axes == 1 and not is_stated
    return is_faint & (is_one_enough or (is_faint | (spans == 0)).all())


def range_text(ends: np.ndarray) -> str:
    return f"{np.nanmin(ends):.4g} to {np.nanmax(ends):.4g}"
