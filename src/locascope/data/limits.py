"""Sizes past which input is refused before it can exhaust the machine."""

import shutil
from pathlib import Path

from locascope.support.errors import InputError
from locascope.support.text import size_text

MAX_PIXELS = 256_000_000  # In one image.
MAX_BYTES = 10**12  # Of a decoded dataset or an unpacked archive.
MAX_EXPANSION = 200  # Of an archive, once it unpacks to more than FREE_EXPANSION bytes.
FREE_EXPANSION = 2 * 10**9


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{width:,} x {height:,} is over the limit of {MAX_PIXELS:,} pixels; cut it into tiles"
        )


def check_expansion(archive: Path, unpacked: int) -> None:
    packed = archive.stat().st_size
    if unpacked > min(max(FREE_EXPANSION, MAX_EXPANSION * packed), MAX_BYTES):
        raise InputError(
            f"{archive} is {size_text(packed)} but unpacks to at least {size_text(unpacked)}, "
            f"over the limit of {MAX_EXPANSION} times its size and {size_text(MAX_BYTES)} in all. "
            "If that is right, unpack it yourself and give the folder."
        )


def check_room(folder: Path, needed: int) -> None:
    if needed > MAX_BYTES:
        raise InputError(
            f"The data would take {size_text(needed)}, over the limit of {size_text(MAX_BYTES)}. "
            "Choose a smaller size or fewer images."
        )
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Reading the data needs {size_text(needed)}, but {folder} has {size_text(free)} free. "
            "Make room, choose a smaller size, or set LOCASCOPE_CACHE to a larger disk."
        )
