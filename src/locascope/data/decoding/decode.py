"""Telling a sample's format by its name, or by how it begins."""

import io
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from locascope.data.decoding import dicom, pictures, scans, sound, tiff
from locascope.data.decoding.decoded import Decoded
from locascope.data.readers.axes import channels_last
from locascope.data.readers.listing import DICOM_SUFFIXES, SOUND_SUFFIXES, is_scan, suffix_of


class Converted(NamedTuple):
    """A sample's `content`, and what is to be done to it once it is decoded."""

    content: Any
    convert: Callable[[Decoded], Decoded]


def stating(content: Any, metadata: Mapping[str, Any]) -> Any:
    """Add what its source says of a sample, by the names of `FileMetadata`. Its own word stands."""

    def stated(found: Decoded) -> Decoded:
        return found._replace(metadata=known | {k: v for k, v in found.metadata.items() if v})

    known = {name: value for name, value in metadata.items() if value}
    return Converted(content, stated) if known else content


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
    if isinstance(content, Converted):
        return content.convert(decode(content.content, least_side, axes))
    if isinstance(content, Exception):  # Its reader already knew what is wrong.
        raise ValueError(str(content))
    if isinstance(content, Decoded):
        return content
    if isinstance(content, np.ndarray):
        return Decoded(content)
    if isinstance(content, Image.Image):
        return Decoded(pictures.pixels_of(ImageOps.exif_transpose(content)))
    path = os.fspath(content) if isinstance(content, str | os.PathLike) else ""
    if os.path.isdir(path):  # noqa: PTH112
        return scans.decoded(dicom.read_series(Path(path)))
    with open(path, "rb") if path else io.BytesIO(content) as file:  # noqa: PTH123
        head = file.read(132)
        file.seek(0)
        if not head:
            raise ValueError("the file is empty")
        if is_scan(path):
            return scans.decoded(scans.read_scan(Path(path)))
        if head.startswith(b"\x93NUMPY"):
            return Decoded(channels_last(np.load(file, allow_pickle=False)[None], axes)[0])
        if head[128:] == b"DICM" or suffix_of(path) in DICOM_SUFFIXES:
            return dicom.decode(Path(path)) if path else _dicom_in(content)
        if head.startswith(tiff.SIGNATURES) and (found := tiff.decode(file, axes)):
            return found
        is_sound = head.startswith(sound.SIGNATURES) or head[8:12] == b"WAVE"
        if is_sound or suffix_of(path) in SOUND_SUFFIXES:
            return sound.decode(file)
        return pictures.decode(file, head, least_side)


def _dicom_in(content: bytes) -> Decoded:
    """SimpleITK reads only from paths."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "scan.dcm")).write_bytes(content)
        return dicom.decode(path)
