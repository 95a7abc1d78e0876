"""Showing images that have any number of channels."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from locascope.support.files import foreign_file, make_output_folder, replacing
from locascope.support.text import shortened

_SIGNATURE = "Made by locascope"
_CELL = 96
_GAP = 4
_LONGEST_LABEL = 24


class Strip(NamedTuple):
    """A row of pictures as one RGB (H, W, 3) array. Its label stays text, in any script."""

    label: str
    pixels: np.ndarray


def strip_of(pictures: Sequence[np.ndarray]) -> np.ndarray:
    spaced = (
        np.pad(picture, ((0, 0), (0, _GAP), (0, 0)), constant_values=255) for picture in pictures
    )
    return np.concatenate(list(spaced), 1)[:, :-_GAP]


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
    labels = [shortened(label, _LONGEST_LABEL) for label, _ in rows]
    font, has = _font_for("".join(labels))
    # Where no font here has a script, the row's number is better than a row of boxes.
    labels = [label if has(label) else f"class {row}" for row, label in enumerate(labels, 1)]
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


def _font_for(text: str) -> tuple[Any, Callable[[str], bool]]:
    """Return the font that has most of the text's characters, and a test for a label's."""
    from matplotlib import font_manager

    best, known, wanted = "", set[int](), set(map(ord, text))
    for path in (
        font_manager.findfont("DejaVu Sans"),
        *sorted({f.fname for f in font_manager.fontManager.ttflist}),
    ):
        own = (
            wanted & font_manager.get_font(path).get_charmap().keys()
            if "LastResort" not in path
            else set()
        )
        if len(own) > len(known) or not best:
            best, known = path, own
        if known == wanted:
            break
    return ImageFont.truetype(best, 15), lambda label: set(map(ord, label)) <= known
