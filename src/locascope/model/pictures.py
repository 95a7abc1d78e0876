"""Showing a model's samples, from their (*axes, C) levels, as RGB (H, W, 3) pictures."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.data.fitting import rounded
from locascope.modalities.signals import signal_picture
from locascope.modalities.volumes import volume_picture
from locascope.model.schema import Schema
from locascope.support.pictures import strip_of, to_rgb

_FADED, _GROUND = 0.2, 40


def picture_of(
    levels: np.ndarray, schema: Schema, side: int, centre: Sequence[float] = (0.5,) * 3
) -> np.ndarray:
    """An image is only ever shrunk to `side`. A volume is cut through its `centre`."""
    planes = np.moveaxis(levels, -1, 0)
    if schema.axes == 1:
        return signal_picture(torch.tensor(planes).float(), 2 * side // 3, schema.rate)
    if schema.axes == 3:
        slices = volume_picture(torch.tensor(planes), side // 3, centre)
        return np.concatenate(np.split(slices, 3), 1)
    (picture := Image.fromarray(to_rgb(rounded(planes)))).thumbnail((side, side))
    return np.asarray(picture)


def highlighted(levels: np.ndarray, weights: Tensor, schema: Schema, side: int) -> np.ndarray:
    """Show it as it is, and beside that faded wherever its (*axes) `weights` are low."""
    shares = (weights / weights.abs().max().clamp(min=1e-9)).clamp(0, 1).numpy()
    centre = (np.argwhere((weights == weights.max()).numpy()).mean(0) + 0.5) / shares.shape
    side = side if schema.axes == 2 else 2 * side
    picture = Image.fromarray(picture_of(levels, schema, side, centre))
    if (zoom := side // max(picture.size)) > 1:
        picture = picture.resize(
            (zoom * picture.width, zoom * picture.height), Image.Resampling.NEAREST
        )
    if schema.axes == 3:
        shares = picture_of(255 * shares[..., None], schema, side, centre)[..., 0] / 255
    spread = Image.fromarray(np.atleast_2d(shares).astype(np.float32))
    shown = np.asarray(spread.resize(picture.size, Image.Resampling.BILINEAR))[..., None]
    clear, pixels = _FADED + (1 - _FADED) * shown, np.asarray(picture)
    return strip_of([pixels, (pixels * clear + _GROUND * (1 - clear)).astype(np.uint8)])
