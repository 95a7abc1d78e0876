"""Showing images that have any number of channels."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from locascope.support.text import shortened

_CELL = 96
_GAP = 4
_LONGEST_LABEL = 24


def to_rgb(images: np.ndarray) -> np.ndarray:
    """Turn (..., C, H, W) into (..., H, W, 3): the first three channels, or the first as grey."""
    channels = [0, 1, 2] if images.shape[-3] >= 3 else [0, 0, 0]
    return np.moveaxis(images[..., channels, :, :], -3, -1)


def labelled_sheet(rows: Sequence[tuple[str, np.ndarray]]) -> Image.Image:
    """Lay out rows of uint8 (N, C, H, W) images, each with its label on the left."""
    from matplotlib import font_manager

    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 15)
    labels = [shortened(label, _LONGEST_LABEL) for label, _ in rows]
    margin = int(max(map(font.getlength, labels))) + 4 * _GAP
    height, width = rows[0][1].shape[2:]
    zoom = max(1, _CELL // max(height, width))
    height, width = height * zoom, width * zoom
    longest = max(len(images) for _, images in rows)
    size = margin + longest * (width + _GAP), _GAP + len(rows) * (height + _GAP)
    sheet = Image.new("RGB", size, "white")
    for row, (label, (_, images)) in enumerate(zip(labels, rows, strict=True)):
        top = _GAP + row * (height + _GAP)
        place = margin - 2 * _GAP, top + height // 2
        ImageDraw.Draw(sheet).text(place, label, "black", font, anchor="rm")
        for column, image in enumerate(to_rgb(images)):
            picture = Image.fromarray(image).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(picture, (margin + column * (width + _GAP), top))
    return sheet
