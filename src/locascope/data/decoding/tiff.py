"""Deep, multi-band and multi-page TIFFs."""

import html
import re
from typing import IO, Any

import numpy as np

from locascope.data.decoding.colors import deep_in_srgb
from locascope.data.decoding.decoded import Decoded
from locascope.data.decoding.pictures import on_white, upright
from locascope.data.limits import check_pixels
from locascope.support.errors import InputError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_LEAST_SLICES, _MOST_BANDS = 8, 16
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE = range(4)  # Photometric interpretations.


def decode(file: IO[bytes], axes: int | None) -> Decoded | None:
    """Return None for the ordinary pictures that Pillow reads in full."""
    import tifffile

    with tifffile.TiffFile(file, name="image") as tiff:
        series = tiff.series[0]
        page: Any = series.keyframe
        check_pixels(page.imagelength, page.imagewidth)
        has_alpha = any(kind in (1, 2) for kind in page.extrasamples)
        stack = [other for other in tiff.series if other.shape == series.shape]
        bands = len(stack) * series.size // (page.imagelength * page.imagewidth)
        is_picture = bands == (3 if page.photometric == _RGB else 1) + has_alpha
        is_shallow = page.bitspersample <= 8 and page.dtype.kind != "i"
        if page.photometric > _PALETTE or (is_picture and is_shallow and not has_alpha):
            return None
        pixels = np.stack([part.asarray() for part in stack])
        across = [1 + series.axes.index(axis) for axis in "YX"]
        if (deep := _slice_axis(pixels.shape, f"I{series.axes}", axes)) is None:
            pixels = np.moveaxis(pixels, across, [0, 1])
            pixels = upright(
                pixels.reshape(*pixels.shape[:2], -1), page.tags.valueof("Orientation", 1)
            )
        else:
            pixels = np.moveaxis(pixels, [deep, *across], [0, 1, 2])
            pixels = pixels.reshape(*pixels.shape[:3], -1)
        no_data, names = page.tags.valueof("GDAL_NODATA"), _band_names(tiff)
        if is_picture and deep is None:
            pixels = deep_in_srgb(pixels, page.tags.valueof("InterColorProfile"))
    white = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
    # Writers tag a fourth band, such as infrared, as alpha. True alpha is mostly all or none.
    if is_picture and has_alpha and np.isin(pixels[..., -1], (0, white)).mean() > 0.5:
        if is_shallow:
            return None
        pixels = on_white(pixels, white)
    shown = None
    if no_data is not None and pixels.dtype != np.uint8:
        shown = np.where(pixels == np.array(float(no_data)).astype(np.float32), np.nan, pixels)
    if page.photometric == _WHITE_IS_ZERO:
        pixels = ~pixels if pixels.dtype.kind in "bi" else white - pixels
        shown = None if shown is None else np.where(np.isnan(shown), shown, pixels)
    names = names if len(set(names)) == pixels.shape[-1] > 1 else ()
    return Decoded(pixels, {"format": "TIFF", "names": names}, shown)


def _band_names(tiff: Any) -> tuple[str, ...]:
    """Return them as OME or GDAL writes them."""
    gdal = tiff.pages.first.tags.valueof("GDAL_METADATA") or ""
    found = re.findall(r'<Channel\b[^>]*\bName="([^"]+)"', tiff.ome_metadata or "")
    found = found or re.findall(r'<Item\b[^>]*\brole="description"[^>]*>([^<]+)', gdal)
    return tuple(map(html.unescape, found))


def _slice_axis(shape: tuple[int, ...], names: str, axes: int | None) -> int | None:
    """Return the axis along which the pages are slices of a volume, or None if they are bands."""
    pages, axis = max((shape[n], n) for n, name in enumerate(names) if name not in "YXSC")
    if axes == 3 or (axes is None and names[axis] == "Z" and pages >= _LEAST_SLICES):
        return axis
    if axes is None and pages > _MOST_BANDS:
        raise InputError(
            f"The {pages} pages of a TIFF file can be read in two ways. Say --axes 2 for the bands "
            "of images or --axes 3 for the slices of volumes (axes= in Python)."
        )
    return None
