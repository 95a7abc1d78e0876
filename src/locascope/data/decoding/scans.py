"""Recordings of sound, and NIfTI volumes."""

import gzip
import math
from typing import IO

import numpy as np

from locascope.data.decoding.decoded import Decoded, needed
from locascope.data.limits import check_pixels

SOUND_SIGNATURES = (b"fLaC", b"OggS", b"RF64", b"ID3", b"FORM")

_MILLIMETRES = {"meter": 1000, "micron": 0.001}


def sound(file: IO[bytes]) -> Decoded:
    with needed("soundfile", "sound", "audio").SoundFile(file) as recording:
        check_pixels(recording.frames, recording.channels)
        metadata = {"format": recording.format, "mode": recording.subtype}
        values = recording.read(recording.frames, dtype="float32", always_2d=True)
        return Decoded(values, metadata | {"spacing": (1 / recording.samplerate,)})


def nifti(file: IO[bytes], *, is_packed: bool) -> Decoded:
    """Every volume is turned to the same anatomical axes. A fourth axis becomes the channels."""
    nibabel = needed("nibabel", "NIfTI", "nifti")
    stream = gzip.GzipFile(fileobj=file) if is_packed else file
    is_second = b"n+2" in stream.read(12)
    stream.seek(0)
    image = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(stream)
    check_pixels(image.shape[0], math.prod(image.shape[1:]))
    if len(image.shape) > 2:
        image = nibabel.as_closest_canonical(image)
    values, unit = np.asarray(image.dataobj), _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1)
    axes = 2 if values.ndim == 2 or values.shape[2] == 1 else 3
    spacing = tuple(round(unit * float(zoom), 6) for zoom in image.header.get_zooms()[:axes])
    return Decoded(
        values.reshape(*values.shape[:axes], -1), {"format": "NIfTI", "spacing": spacing}
    )
