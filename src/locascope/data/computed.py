"""The part of the cache that holds what was computed, under a digest of what it follows from."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from locascope.support.files import cache_folder, json_digest, read_arrays, write_arrays
from locascope.version import __version__

MOST_BYTES = 4 << 30

_COMPUTING = 2  # Raise it whenever the same recipe would give other arrays.


def folder_for(recipe: Any) -> Path:
    """`recipe` is plain data."""
    return cache_folder() / "computed" / json_digest([__version__, _COMPUTING, recipe])[:24]


def computed_once(
    name: str, recipe: Any, compute: Callable[[], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    if not (arrays := read_arrays(path := folder_for(recipe) / f"{name}.npz")):
        arrays = compute()
        with suppress(OSError):  # A full or read-only cache only costs time later.
            write_arrays(path, arrays)
    return arrays


def make_room() -> None:
    """Delete what was used longest ago, beyond `MOST_BYTES`."""
    with suppress(OSError):  # Another command may be doing the same.
        files = [(path.stat(), path) for path in (cache_folder() / "computed").glob("*/*.npz")]
        files.sort(key=lambda pair: -pair[0].st_mtime)
        for total, (_, path) in zip(np.cumsum([s.st_size for s, _ in files]), files, strict=True):
            if total > MOST_BYTES:
                path.unlink()
