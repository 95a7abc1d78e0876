"""Arrays that were computed from single samples, kept in the cache by the samples' content.

So they are found again by another command, under other names, labels or splits. Each kind of
array has a folder of files, and a file holds some samples' keys and arrays.
"""

import hashlib
import uuid
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from locascope.data.computed import folder_for
from locascope.data.dataset import Dataset
from locascope.support.files import read_arrays


class Memo:
    """`recipe` is plain data that says all that the arrays follow from, besides the samples."""

    def __init__(self, dataset: Dataset, *recipe: Any) -> None:
        self.dataset = dataset
        reading: list[Any] = [dataset.channels, dataset.value_map and asdict(dataset.value_map)]
        reading += [dataset.timing] if dataset.axes == 1 else []
        self.folder = folder_for([reading, recipe])
        self._arrays: dict[bytes, np.ndarray] = {}

    def missing(self, rows: np.ndarray) -> np.ndarray:
        """Return those of the rows that have no array yet, and of exact copies only one."""
        wanted = dict(zip(keys_of(self.dataset, rows), rows.tolist(), strict=True))
        for name in {self._files.pop(key) for key in wanted.keys() & self._files.keys()}:
            # A file that was cut short fails its checksum, and its arrays are computed again.
            with suppress(OSError):
                if stored := read_arrays(self.folder / name):
                    keys = map(bytes, stored["keys"])
                    for key, array in zip(keys, stored["arrays"], strict=True):
                        self._arrays.setdefault(key, array)
                        self._files.pop(key, None)
                    (self.folder / name).touch()
        return np.array([row for key, row in wanted.items() if key not in self._arrays], int)

    def keep(self, rows: np.ndarray, arrays: np.ndarray) -> None:
        """A full or read-only cache only costs time later."""
        keys = keys_of(self.dataset, rows)
        self._arrays.update(zip(keys, arrays, strict=True))
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            table = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)
            np.savez(self.folder / f"{uuid.uuid4().hex}.npz", keys=table, arrays=arrays)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._arrays[key] for key in keys_of(self.dataset, rows)])

    def get(self, rows: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return (rows, ...). `compute` gives the same for those that are missing."""
        if len(missing := self.missing(rows)):
            self.keep(missing, compute(missing))
        return self[rows]

    @cached_property
    def _files(self) -> dict[bytes, str]:
        """The file that each key is in, until that file is read."""
        files = dict[bytes, str]()
        for path in sorted(self.folder.glob("*.npz")):
            with (
                suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
                path.open("rb") as file,
                np.load(file) as stored,
            ):
                files.update(dict.fromkeys(map(bytes, stored["keys"]), path.name))
        return files


def keys_of(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> list[bytes]:
    """Equal values at another size or sample rate are another sample."""
    known = dataset.metadata
    return [
        hashlib.blake2b(
            bytes(dataset.digests[row]) + repr((known[row].size, known[row].spacing)).encode(),
            digest_size=16,
        ).digest()
        for row in rows
    ]
