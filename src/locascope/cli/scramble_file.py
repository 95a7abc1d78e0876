"""Scrambling an image file."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.fitting import fitted
from locascope.data.options import working_size
from locascope.support.errors import InputError, describe
from locascope.support.files import check_not_read
from locascope.support.pictures import save_picture
from locascope.support.seeds import generator_for
from locascope.views.scramble import Scramble
from locascope.views.view import View


def scramble_file(
    source: Path, output: Path, name: str, *, family: str, size: str, inverse: bool
) -> None:
    view = View.named(name)
    check_not_read(output, source)
    try:
        with quiet_decoders():
            pixels = decode(source).values
    except Exception as error:  # Decoders raise all kinds on damaged files.
        raise InputError(
            f"Cannot read {source} ({describe(error)}). Give an image file."
        ) from error
    planes = fitted(pixels, working_size(size), "resize")
    planes = planes.round() if pixels.dtype.kind in "ui" else planes
    _, height, width = planes.shape
    try:
        view.checked((height, width))
    except InputError as error:
        raise InputError(f"{error} Or resize the picture, as with --size 256.") from error
    scramble = Scramble(name, (height, width), family)
    values = torch.from_numpy(planes.astype(np.float32))
    moved = scramble.inverse(values) if inverse else scramble(values, generator=generator_for(name))
    result = moved.permute(1, 2, 0).squeeze(2).numpy().astype(pixels.dtype.name)
    if result.ndim == 3 and result.dtype == np.uint16:  # Pillow writes colour in 8 bits only.
        result = (result >> 8).astype(np.uint8)
    try:
        save_picture(Image.fromarray(result), output)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise InputError(
            f"Cannot write {output} ({describe(error)}). Give a name that ends in .png."
        ) from error
