"""Telling a sample's format by how it begins."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from locascope.data.decoding import dicom, pictures, scans, tiff
from locascope.data.decoding.decoded import Decoded
from locascope.data.readers.axes import channels_last
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of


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


def decode(content: Any, least_side: int = 0, axes: int | None = None) -> Decoded:
    """With a `least_side`, a large JPEG is decoded only down to that.

    An `InputError` means that the file is sound, and something else is needed.
    """
    content = content() if callable(content) else content
    if isinstance(content, Exception):  # Its reader already knew what is wrong.
        raise ValueError(str(content))
    if isinstance(content, Decoded):
        return content
    if isinstance(content, np.ndarray):
        return Decoded(content)
    if isinstance(content, Image.Image):
        return Decoded(pictures.pixels_of(ImageOps.exif_transpose(content)))
    is_path = isinstance(content, str | os.PathLike)
    if is_path and os.path.isdir(content):  # noqa: PTH112
        return dicom.decode_series(Path(content))
    with open(content, "rb") if is_path else io.BytesIO(content) as file:  # noqa: PTH123
        head = file.read(132)
        file.seek(0)
        if not head:
            raise ValueError("the file is empty")
        if head.startswith(b"\x93NUMPY"):
            return Decoded(channels_last(np.load(file, allow_pickle=False)[None], axes)[0])
        if head[128:] == b"DICM":
            return dicom.decode(file)
        if head.startswith(tiff.SIGNATURES) and (found := tiff.decode(file, axes)):
            return found
        is_sound = is_path and suffix_of(str(content)) in SOUND_SUFFIXES
        if is_sound or head.startswith(scans.SOUND_SIGNATURES) or head[8:12] == b"WAVE":
            return scans.sound(file)
        if is_path and str(content).casefold().endswith((".nii", ".nii.gz")):
            return scans.nifti(file, is_packed=head.startswith(b"\x1f\x8b"))
        return pictures.decode(file, head, least_side)
