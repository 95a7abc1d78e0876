"""Reading one image, at its full depth and the right way up, and fitting it to a size."""

import io
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from locascope.data.limits import check_pixels
from locascope.data.readers.arrays import channels_last
from locascope.support.errors import InputError

# Named, since Pillow would hand some others (EPS) to an outside program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF", "HEIF", "TGA")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TURNS = {3: 2, 4: 2, 5: 3, 6: 3, 7: 1, 8: 1}  # Quarter turns for each EXIF orientation.


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Put our pixel limit in place of Pillow's, and mute remarks on metadata that we never use."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL|tifffile|pydicom")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def decode(content: Any, least_side: int = 0, facts: dict[str, Any] | None = None) -> np.ndarray:
    """Return (H, W, C) in the image's own number type. Transparency is laid on white.

    With a `least_side`, a large JPEG is decoded only down to that. `facts` receives what the
    file says of itself, by the names of `Record`.
    """
    if isinstance(content, np.ndarray):
        return content
    if isinstance(content, Image.Image):
        return _picture_pixels(ImageOps.exif_transpose(content))
    is_path = isinstance(content, str | os.PathLike)
    with Path(content).open("rb") if is_path else io.BytesIO(content) as file:
        head = file.read(132)
        signature = head[:6]
        file.seek(0)
        if not signature:
            raise ValueError("the file is empty")
        if signature == b"\x93NUMPY":
            return channels_last(np.load(file, allow_pickle=False)[None])[0]
        if head[128:] == b"DICM":
            return _dicom(file)
        if (
            head[4:8] == b"ftyp"
            and head[8:11] in (b"hei", b"hev", b"mif", b"msf")
            and b"avif" not in head[:32]
        ):
            _needed("pillow_heif", "HEIF", "heic").register_heif_opener()
        if signature[:4] in _TIFF_SIGNATURES and (pixels := _scientific_tiff(file)) is not None:
            return pixels
        return _ordinary_image(file, least_side, {} if facts is None else facts)


def fitted(pixels: np.ndarray, size: tuple[int, int] | None, fit: str) -> np.ndarray:
    """Turn (H, W, C) into (C, *size). A crop is central; an image too small for it is enlarged."""
    if size is not None and fit == "crop":
        share = min(1, pixels.shape[0] / size[0], pixels.shape[1] / size[1])
        height, width = (max(1, round(side * share)) for side in size)
        top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
        pixels = pixels[top : top + height, left : left + width]
    planes = pixels.transpose(2, 0, 1)
    if size is None or planes.shape[1:] == size:
        return planes
    # In floats for every type, so that 8-bit, 16-bit and float copies of an image agree.
    pictures = (Image.fromarray(plane.astype(np.float32)) for plane in planes)
    return np.stack([np.asarray(p.resize(size[::-1], Image.Resampling.BILINEAR)) for p in pictures])


class MissingExtraError(InputError):
    """The file is sound, so it is never skipped as unreadable."""


def _needed(module: str, kind: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtraError(
            f"Reading {kind} files needs: pip install {module.replace('_', '-')} (the extra "
            f"`{extra}`). Or convert them to PNG."
        ) from None


def _dicom(file: IO[bytes]) -> np.ndarray:
    """Return the values in their physical units, with white as the highest."""
    pydicom = _needed("pydicom", "DICOM", "dicom")
    scan = pydicom.dcmread(file)
    if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it is a volume or a video of {frames} frames; save single slices")
    check_pixels(scan.Rows, scan.Columns)
    scan.setdefault("BitsStored", scan.BitsAllocated)
    pixels = scan.pixel_array
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return pydicom.pixels.apply_color_lut(pixels, scan)
    if scan.PhotometricInterpretation == "MONOCHROME1":
        pixels = (-1 if scan.PixelRepresentation else 2**scan.BitsStored - 1) - pixels
    return np.atleast_3d(pydicom.pixels.apply_modality_lut(pixels, scan))


def _opened(file: IO[bytes]) -> Image.Image:
    file.seek(0)
    Image.init()
    try:
        return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        raise ValueError("not an image in a known format, such as PNG, JPEG or TIFF") from None


def _ordinary_image(file: IO[bytes], least_side: int, facts: dict[str, Any]) -> np.ndarray:
    picture: Any = _opened(file)
    check_pixels(picture.height, picture.width)
    height, width = picture.height, picture.width
    if picture.format in ("JPEG", "MPO"):
        facts["tables"] = f"{zlib.crc32(repr(picture.quantization).encode()):08x}"
        if picture.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8):
            height, width = width, height
        facts |= {"height": height, "width": width}
    facts |= {"format": picture.format, "mode": picture.mode}
    if least_side:
        picture.draft(None, (least_side, least_side))
    deep_color = picture.format == "PNG" and picture.tile[0].args == "RGB;16B"
    ImageOps.exif_transpose(picture, in_place=True)
    if not deep_color:
        return _picture_pixels(picture)
    # Pillow keeps only the high bytes of 16-bit colour. Read as little-endian, it keeps the low.
    low: Any = _opened(file)
    low.tile = [low.tile[0]._replace(args="RGB;16L")]
    pixels = np.asarray(picture).astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(low))
    return _without_key(pixels, picture.info.get("transparency"))


def _picture_pixels(picture: Image.Image) -> np.ndarray:
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        return _without_key(np.asarray(picture)[..., None], picture.info.get("transparency"))
    mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return np.atleast_3d(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _without_key(pixels: np.ndarray, transparent: Any) -> np.ndarray:
    """Whiten the one value that a 16-bit PNG may declare transparent."""
    if transparent is None:
        return pixels
    return np.where((pixels == transparent).all(-1, keepdims=True), 65535, pixels)


def _scientific_tiff(file: IO[bytes]) -> np.ndarray | None:
    """Read deep, multi-band and multi-page TIFFs. Return None for those Pillow reads in full."""
    import tifffile

    with tifffile.TiffFile(file, name="image") as tiff:
        series = tiff.series[0]
        page: Any = series.keyframe
        check_pixels(page.imagelength, page.imagewidth)
        is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
        if not is_rgb and page.photometric != tifffile.PHOTOMETRIC.MINISBLACK:
            return None
        has_alpha = any(kind in (1, 2) for kind in page.extrasamples)
        stack = [other for other in tiff.series if other.shape == series.shape]
        bands = len(stack) * series.size // (page.imagelength * page.imagewidth)
        pictorial = bands == (3 if is_rgb else 1) + has_alpha
        if pictorial and page.bitspersample <= 8 and not has_alpha:
            return None
        try:
            pixels = np.stack([part.asarray() for part in stack])
        except (ValueError, ImportError, KeyError):  # A compression that needs `imagecodecs`.
            if pictorial:
                return None
            raise
        pixels = np.moveaxis(pixels, [1 + series.axes.index(axis) for axis in "YX"], [0, 1])
        orientation = int(page.tags.valueof("Orientation", 1))
        # Writers tag a fourth band, such as infrared, as alpha. True alpha is mostly all or none.
        last = pixels.reshape(*pixels.shape[:2], -1)[..., -1]
        if pictorial and has_alpha and np.isin(last, (0, 2**page.bitspersample - 1)).mean() > 0.5:
            return None
    pixels = np.rot90(pixels.reshape(*pixels.shape[:2], -1), _TURNS.get(orientation, 0))
    return pixels[:, ::-1] if orientation in (2, 4, 5, 7) else pixels
