"""Bringing one sample to a size."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from locascope.data.options import Shape

_SMALL = 128  # Up to this side, products with matrices are quicker than Pillow.


class Timing(NamedTuple):
    """The common `rate` of signals in hertz, or 0 if they state none, and their usual `length`."""

    rate: float
    length: int


def fitted(values: np.ndarray, shape: Shape | None, fit: str = "resize") -> np.ndarray:
    """Turn (*axes, C) into (C, *shape).

    `crop` takes the middle at its own scale, and enlarges a sample that is too small for that.
    `crops` joins such pieces from either side of the middle. `pick` resizes without averaging.
    """
    own = values.shape[:-1]
    if shape is not None and fit == "pick":
        for axis, (have, want) in enumerate(zip(own, shape, strict=True)):
            values = values.take((2 * np.arange(want) + 1) * have // (2 * want), axis)
    elif shape is not None and fit != "resize":
        for axis, kept in enumerate(cropped_places(own, shape, fit)):
            values = values.take(kept, axis)
    planes = np.moveaxis(values, -1, 0)
    return planes if shape in (None, planes.shape[1:]) else resized(planes, shape or ())


def cropped_places(own: Shape, shape: Shape, fit: str) -> list[np.ndarray]:
    """Return for each axis the places that `crop` or `crops` keeps of a sample of size `own`."""
    share, places = min(1, *(have / want for have, want in zip(own, shape, strict=True))), []
    for have, want in zip(own, shape, strict=True):
        side = max(1, round(want * share))
        kept = np.arange(side) + (have - side) // 2
        if fit == "crops":
            apart = min(max(have // 3 - side // 2, 0) // 2, (have - side) // 2)
            kept += np.where(np.arange(side) < side // 2, -apart, apart)
        places.append(kept)
    return places


def as_learned(levels: np.ndarray, shape: Shape | None, fit: str, channels: int) -> np.ndarray:
    """Turn (*axes, C) levels into (channels, *shape), in bytes but for signals."""
    planes = fitted(levels, shape, fit)
    planes = rounded(planes) if levels.ndim > 2 else planes.astype(np.float32)
    return planes if len(planes) == channels else planes.repeat(channels, 0)


def resized(planes: np.ndarray, shape: Shape) -> np.ndarray:
    """Resize (C, *axes) as Pillow's bilinear filter does, in floats for every type."""
    if len(shape) == 2 and max(*planes.shape[1:], *shape) > _SMALL:
        pictures = map(_in_floats, planes)
        return np.stack(
            [np.asarray(p.resize(shape[::-1], Image.Resampling.BILINEAR)) for p in pictures]
        )
    if len(shape) == 1 and planes.shape[1] * shape[0] > _SMALL**2 * 16:
        row = Image.fromarray(planes.astype(np.float32))
        return np.asarray(row.resize((shape[0], len(planes)), Image.Resampling.BILINEAR))
    for side in reversed(shape):
        weights = _weights(planes.shape[-1], side)
        planes = (planes @ (weights if len(shape) < 3 else weights.astype(np.float32))).astype(
            np.float32
        )
        planes = planes.transpose(0, -1, *range(1, len(shape)))
    return planes


def _in_floats(plane: np.ndarray) -> Image.Image:
    """Pillow takes over bytes without a copy, and converts them faster than NumPy."""
    if plane.dtype == np.uint8:
        return Image.fromarray(np.ascontiguousarray(plane)).convert("F")
    return Image.fromarray(plane.astype(np.float32))


def without_gaps(levels: np.ndarray) -> np.ndarray:
    """Fill what is missing in float (*axes, C): a signal by straight lines, others with black."""
    if levels.ndim > 2:
        return np.nan_to_num(levels, copy=False)
    for channel in levels.T if np.isnan(levels).any() else ():
        known = np.flatnonzero(~np.isnan(channel))
        channel[:] = np.interp(np.arange(len(channel)), known, channel[known]) if len(known) else 0
    return levels


def resampled(values: np.ndarray, rate: float, wanted: float) -> np.ndarray:
    """Bring an (L, C) signal without gaps to another rate."""
    if (ratio := Fraction(wanted / rate).limit_denominator(1000)) == 1:
        return values
    from scipy.signal import resample_poly

    rest = values.mean(0)
    return resample_poly(values - rest, ratio.numerator, ratio.denominator) + rest


def retimed(levels: np.ndarray, rate: float, timing: Timing) -> np.ndarray:
    """Bring an (L, C) signal of this rate to the common rate, and cut or pad it to the length."""
    rest, levels = levels.mean(0), resampled(levels, rate, timing.rate)
    kept = levels[max(len(levels) - timing.length, 0) // 2 :][: timing.length]
    return np.concatenate([kept, np.broadcast_to(rest, (timing.length - len(kept), len(rest)))])


def rounded(levels: np.ndarray) -> np.ndarray:
    if levels.dtype == np.uint8:
        return levels
    # Halves are common after resizing. The nudge rounds them alike whatever the source's type.
    return (levels + 0.501).clip(0, 255).astype(np.uint8)


@lru_cache(256)
def _weights(length: int, side: int) -> np.ndarray:
    """Return (length, side): the part of each old value in each new one."""
    scale = length / side
    distances = np.arange(length)[:, None] + 0.5 - (np.arange(side) + 0.5) * scale
    weights = (1 - np.abs(distances) / max(scale, 1)).clip(min=0)
    return weights / weights.sum(0)
