"""JPEG, PNG and the other formats of photographs, in sRGB and without transparency."""

import re
import zlib
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from locascope.data.decoding.colors import deep_in_srgb, in_srgb
from locascope.data.decoding.decoded import Decoded, needed
from locascope.data.limits import check_pixels

# Named, since Pillow would hand some others (EPS) to an outside program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF", "HEIF", "TGA")
_QUARTER_TURNS = {3: 2, 4: 2, 5: 3, 6: 3, 7: 1, 8: 1}  # For each EXIF orientation.
_NEARLY_WHITE, _LEAST_CLEAR = 0.9, 0.05


def decode(file: IO[bytes], head: bytes, least_side: int) -> Decoded:
    if re.match(rb"....ftyp(hei|hev|mif|msf)", head, re.DOTALL) and b"avif" not in head[:32]:
        needed("pillow_heif", "HEIF", "heic").register_heif_opener()
    # Loading every plugin takes as long as reading a hundred small files.
    (Image.preinit if head.startswith((b"\xff\xd8", b"\x89PNG")) else Image.init)()
    try:
        picture: Any = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        raise ValueError("not an image in a known format, such as PNG, JPEG or TIFF") from None
    check_pixels(picture.height, picture.width)
    metadata = {"format": picture.format, "mode": picture.mode}
    if picture.format in ("JPEG", "MPO"):
        tables = np.array([*picture.quantization.values()], np.uint16)
        is_turned = picture.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        metadata["tables"] = f"{zlib.crc32(tables.tobytes()):08x}"
        metadata["size"] = picture.size if is_turned else picture.size[::-1]
        if least_side:
            picture.draft(None, (least_side, least_side))
    if (deep := _deep_color(file, head, picture)) is not None:
        return Decoded(upright(deep, picture.getexif().get(ExifTags.Base.Orientation, 1)), metadata)
    ImageOps.exif_transpose(picture, in_place=True)
    return Decoded(pixels_of(picture), metadata)


def pixels_of(picture: Image.Image) -> np.ndarray:
    """Return (H, W, C)."""
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        pixels, key = np.asarray(picture)[..., None], picture.info.get("transparency")
        return pixels if key is None else np.where(pixels == key, 65535, pixels)
    mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
    picture = in_srgb(picture, picture.info.get("icc_profile"))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        is_white = picture.getchannel("A").getextrema() != (255, 255) and _is_white_ink(
            np.asarray(picture), 255
        )
        ground = Image.new("RGBA", picture.size, "black" if is_white else "white")
        picture = Image.alpha_composite(ground, picture)
    return np.atleast_3d(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = np.rot90(pixels, _QUARTER_TURNS.get(orientation, 0))
    return pixels[:, ::-1] if orientation in (2, 4, 5, 7) else pixels


def on_white(pixels: np.ndarray, white: float) -> np.ndarray:
    """Take the last channel of (H, W, C) for opacity. White ink is laid on black instead."""
    colors, opacity = pixels[..., :-1], pixels[..., -1:] / white
    ground = 0 if _is_white_ink(pixels, white) else white
    return (colors * opacity + ground * (1 - opacity) + 0.5 * (white > 1)).astype(pixels.dtype)


def _is_white_ink(pixels: np.ndarray, white: float) -> bool:
    """Say whether (H, W, C), whose last channel is opacity, would lose its outlines on white."""
    is_ink = pixels[..., -1] > pixels[..., -1].max() / 2
    if not is_ink.any() or (~is_ink).mean() < _LEAST_CLEAR:
        return False
    padded = np.pad(is_ink, 1, "edge")
    is_inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return all(
        (pixels[part][:, :-1].min(1) >= _NEARLY_WHITE * white).mean() > 0.5
        for part in (is_ink & ~is_inner, is_ink)
    )


def _deep_color(file: IO[bytes], head: bytes, picture: Any) -> np.ndarray | None:
    """Pillow would cut these to 8 bits."""
    if picture.format == "PNG" and head[24] == 16 and head[25]:
        import imagecodecs

        file.seek(0)
        pixels = deep_in_srgb(imagecodecs.png_decode(file.read()), picture.info.get("icc_profile"))
        return pixels if pixels.shape[2] == 3 else on_white(pixels, 65535)
    if (
        head.startswith(b"P6")
        and (tile := picture.tile[0]).codec_name == "ppm"
        and tile.args[1] > 255
    ):
        file.seek(tile.offset)
        pixels = np.frombuffer(file.read(), ">u2", 3 * picture.height * picture.width)
        return pixels.astype(np.uint16).reshape(picture.height, picture.width, 3)
    return None
