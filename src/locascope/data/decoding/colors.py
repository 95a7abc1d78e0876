"""Bringing pictures with a colour profile to sRGB, which those without one are taken to be in."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

_SAME_LEVELS = 2  # The many profiles of sRGB itself differ by so much.


def in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """Return RGB, or RGBA if it has transparency. Grey, and sRGB itself, stay as they are."""
    mode = "CMYK" if picture.mode == "CMYK" else "RGB"
    if Image.getmodebase(picture.mode) == "L" or not (transform := _transform(profile, mode)):
        return picture
    if not picture.has_transparency_data:
        return transform.apply(picture.convert(mode))
    picture = picture.convert("RGBA")
    shown = transform.apply(picture.convert("RGB"))
    shown.putalpha(picture.getchannel("A"))
    return shown


def deep_in_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Do the same for uint16 (H, W, 3 or 4), which Pillow cannot hold."""
    if pixels.dtype != np.uint16 or pixels.shape[2] < 3 or not _transform(profile, "RGB"):
        return pixels
    import imagecodecs

    colors = imagecodecs.cms_transform(
        np.ascontiguousarray(pixels[..., :3]),
        profile or b"",
        imagecodecs.cms_profile("srgb"),
        colorspace="rgb",
        outcolorspace="rgb",
    )
    return np.concatenate([colors, pixels[..., 3:]], 2)


@lru_cache(32)
def _transform(profile: bytes | None, mode: str) -> Any:
    """Return None if it would change nothing. Viewers pass over a faulty profile, and so do we."""
    if not profile:
        return None
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError, OSError):
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        # Without its cache of the last pixel, threads can share it.
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
        if mode == "CMYK":
            return transform
        grid = (40 + 35 * np.indices((6, 6, 6)).T.reshape(36, 6, 3)).astype(np.uint8)
        change = np.abs(np.asarray(transform.apply(Image.fromarray(grid)), int) - grid).max()
        return transform if change > _SAME_LEVELS else None
    return None
