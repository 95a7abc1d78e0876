"""Telling from an array's shape whether it holds signals, images or volumes."""

import math

import numpy as np

from locascope.data.options import Expected
from locascope.support.errors import InputError
from locascope.support.text import sides_text

_KINDS = {1: "signals", 2: "images", 3: "volumes"}
_MOST_BANDS = 16  # So few along one end are taken for bands, and not for slices.


def channels_last(samples: np.ndarray, axes: int | None) -> np.ndarray:
    """View (N, *axes), (N, C, *axes) or (N, *axes, C) as the last. The shorter end is C."""
    axes, sides = axes or settled_axes(samples), samples.shape[1:]
    if len(sides) == 1 and axes == 2 and (pictures := as_pictures(samples)) is not None:
        return pictures
    if len(sides) == axes:
        return samples[..., None]
    if len(sides) != axes + 1:
        raise InputError(
            f"Samples of shape {sides} cannot be {_KINDS[axes]}, which have {axes} axes beside "
            "their channels. Reshape them, or choose other --axes."
        )
    first, last = sides[0], sides[-1]
    if axes > 1 and min(first, last) > 4 and first != last and sides[1] in (first, last):
        is_first = sides[1] == last  # Many bands: the equal sides are the image's.
    else:
        is_first = first <= last
    return np.moveaxis(samples, 1, -1) if is_first else samples


def as_expected(array: np.ndarray, expected: Expected) -> tuple[np.ndarray, bool]:
    """View one sample or many, with channels first, last or left out, as (N, *axes, C).

    Also say whether it was one.
    """
    shape, channels, axes = array.shape, expected.channels, expected.axes
    if axes == 2 and shape[1:] == (expected.values,) and shape != expected.size:
        return channels_last(array, axes), False
    if (extra := array.ndim - axes) not in (0, 1, 2):
        raise ValueError(
            f"it has the shape {shape}, but the model was fitted on samples of "
            f"{sides_text((channels, *expected.size))}"
        )
    is_one = extra == 0
    if extra == 1 and channels > 1 and channels in (shape[0], shape[-1]):
        is_one = True
    elif extra == 1 and not (expected.takes_one_channel and shape[1:] == expected.size):
        is_colour = shape[-1] <= 4 < min(*shape[:-1], expected.size[-1])
        is_one = is_colour or 1 in (shape[0], shape[-1]) or not expected.takes_one_channel
    samples = array[None] if is_one else array
    if samples.ndim == axes + 2 and (samples.shape[1] == channels) != (shape[-1] == channels):
        return samples if shape[-1] == channels else np.moveaxis(samples, 1, -1), is_one
    return channels_last(samples, axes), is_one


def settled_axes(samples: np.ndarray) -> int:
    sides = samples.shape[1:]
    if len(sides) == 1:
        either = (1, 2) if _has_rows(samples) else (1,)
    elif len(sides) == 2:
        is_narrow = (
            min(sides) <= _MOST_BANDS and max(sides) >= 3 * min(sides) and samples.dtype != np.uint8
        )
        is_long = max(sides) >= 8 * min(sides)
        either = (1,) if is_long and min(sides) < 8 else (1, 2) if is_long or is_narrow else (2,)
    elif len(sides) == 3:
        bands = (
            sides[0]
            if sides[1] == sides[2]
            else sides[2]
            if sides[0] == sides[1]
            else min(sides[::2])
        )
        is_flat = (
            bands <= 4 or (bands <= _MOST_BANDS and bands != sides[1]) or bands >= 3 * sides[1]
        )
        either = (2,) if is_flat else (2, 3)
    elif len(sides) == 4:
        either = (3,)
    else:
        raise InputError(
            f"Samples of shape {sides} are no signals, images or volumes. Reshape them."
        )
    if len(either) > 1:
        ways = " or ".join(f"--axes {axes} for {_KINDS[axes]}" for axes in either)
        raise InputError(
            f"Samples of shape {sides} can be read in two ways. Say {ways} (axes= in Python)."
        )
    return either[0]


def as_pictures(rows: np.ndarray) -> np.ndarray | None:
    """Fold (N, P) values into square (N, S, S, 1 or 3) images, in the order that is smoothest."""
    for channels in (1, 3):
        if (side := math.isqrt(rows.shape[1] // channels)) ** 2 * channels == rows.shape[1]:
            planar = np.moveaxis(rows.reshape(-1, channels, side, side), 1, -1)
            ways = planar, rows.reshape(-1, side, side, channels)
            return min(
                ways,
                key=lambda way: sum(
                    np.abs(np.diff(way[:200].astype(float), axis=a)).mean() for a in (1, 2)
                ),
            )
    return None


def _has_rows(rows: np.ndarray) -> bool:
    """Say whether values are nearly as like those a square's side away as their neighbours."""
    if (pictures := as_pictures(rows[:200].astype(float))) is None or pictures.shape[1] < 8:
        return False
    half = pictures.shape[2] // 2
    far = np.abs(pictures[:, :, half : 2 * half] - pictures[:, :, :half]).mean()
    return bool(np.abs(np.diff(pictures, axis=1)).mean() < 0.7 * far)
