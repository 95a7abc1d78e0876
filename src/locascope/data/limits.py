"""Sizes past which input is refused before it can exhaust the machine."""

import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from locascope.support.errors import InputError
from locascope.support.text import size_text

MAX_PIXELS = 256_000_000  # In one image.
MAX_BYTES = 10**12  # Of a decoded dataset or an unpacked archive.
MAX_EXPANSION = 200  # Of an archive, once it unpacks to more than FREE_EXPANSION bytes.
FREE_EXPANSION = 2 * 10**9
MAX_RATE = 10**8  # In hertz, of sound and clinical recordings.
MAX_RATE_RATIO = 64  # Between a signal's rate and the others', to which it is resampled.


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{width:,} x {height:,} is over the limit of {MAX_PIXELS:,} pixels; cut it into tiles"
        )


def check_rate(rate: float, least: float = 1e-6) -> None:
    if not least <= rate <= MAX_RATE:
        raise ValueError(f"its header claims a rate of {rate:,.10g} Hz, which cannot be right")


def stray_rates(rates: Sequence[float]) -> dict[int, str]:
    """Return by place what is wrong with each rate that is far from the others. 0 is unknown."""
    usual = statistics.median_high([rate for rate in rates if rate] or [0])
    return {
        place: f"it claims a rate of {rate:,.10g} Hz, while most signals have {usual:,.10g} Hz"
        for place, rate in enumerate(rates)
        if rate and not 1 / MAX_RATE_RATIO <= rate / usual <= MAX_RATE_RATIO
    }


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
