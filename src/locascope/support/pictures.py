"""Showing images that have any number of channels."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from locascope.support.files import foreign_file, make_output_folder, replacing
from locascope.support.text import shortened

_SIGNATURE = "Made by locascope"
_CELL = 96
_GAP = 4
_LONGEST_LABEL = 24


def to_rgb(images: np.ndarray) -> np.ndarray:
    """Turn (..., C, H, W) into (..., H, W, 3): the first three channels, or the first as grey."""
    channels = [0, 1, 2] if images.shape[-3] >= 3 else [0, 0, 0]
    return np.moveaxis(images[..., channels, :, :], -3, -1)


def small_copies(images: np.ndarray) -> np.ndarray:
    """Turn uint8 (N, C, H, W) into (N, 3, h, w) that fit a cell of a sheet."""
    pictures = [Image.fromarray(image) for image in to_rgb(images)]
    for picture in pictures:
        picture.thumbnail((_CELL, _CELL))
    return np.array(pictures).transpose(0, 3, 1, 2)


def save_picture(picture: Image.Image, path: Path) -> None:
    """Sign it, and replace only a picture that is signed or is the same."""
    kind = Image.registered_extensions().get(path.suffix.casefold())
    (signature := PngImagePlugin.PngInfo()).add_text("comment", _SIGNATURE)
    signed: dict[Any, Any] = {"PNG": {"pnginfo": signature}, "JPEG": {"comment": _SIGNATURE}}
    picture.save(encoded := io.BytesIO(), kind, **signed.get(kind, {}))
    if path.exists():
        content = path.read_bytes() if path.is_file() else b""
        if content != encoded.getvalue() and _SIGNATURE.encode() not in content[:200]:
            raise foreign_file(path)
    make_output_folder(path.parent)
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.getvalue())


def png_of(pixels: np.ndarray) -> bytes:
    """Encode an RGB (H, W, 3) picture."""
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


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
