"""Arrays in `.npz`, `.npy`, IDX, HDF5 and MATLAB files."""

import gzip
import math
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.limits import check_expansion
from locascope.data.readers.arrays import role_of
from locascope.data.readers.containers import load_container
from locascope.data.readers.faults import CUT_SHORT, cause_of
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.pickles import load_npy
from locascope.data.source import part_named
from locascope.support.errors import InputError

BUNDLE_SUFFIXES = ("npz", "h5", "hdf5", "mat")

_COLUMN_BYTES = 1 << 27
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_array_file(name: str) -> bool:
    return re.search(r"(\.npy|idx\d-ubyte|\.idx)(\.gz)?$", name.casefold()) is not None


def array_files_among(files: list[str]) -> list[str]:
    """Return the top-level files that together make a dataset, or none."""
    named = [file for file in files if "/" not in file and is_array_file(file)]
    # Downloaders leave the packed file beside the unpacked one.
    named = [file for file in named if file[:-3] not in named and role_of(array_name(file))]
    return named if {"images", "labels"} <= {role_of(array_name(file)) for file in named} else []


def array_name(file: str) -> str:
    return file.removesuffix(".gz").removesuffix(".npy")


def load_bundles(paths: list[Path]) -> dict[str, Any]:
    """Name each array by its key, and among several files also by what its file's name says."""
    arrays: dict[str, Any] = {}
    for path in paths:
        with _reading(path):
            inside = _load_npz(path) if suffix_of(path.name) == "npz" else load_container(path)
        prefix = path.stem if len(inside) == 1 else part_named(path.stem) or path.stem
        arrays |= {f"{prefix}/{key}" if paths[1:] else key: value for key, value in inside.items()}
    return arrays


def _load_npz(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with zipfile.ZipFile(path) as packed:
        check_expansion(path, sum(member.file_size for member in packed.infolist()))
        for member in packed.infolist():
            arrays[key := array_name(member.filename)] = np.empty(0)
            # An array that has no role may be a column. If it cannot be read, it is only named.
            if role_of(key) or member.file_size < _COLUMN_BYTES:
                with packed.open(member) as file, suppress(*() if role_of(key) else (ValueError,)):
                    arrays[key] = np.atleast_1d(load_npy(file))
    return arrays


def load_array_file(path: Path) -> np.ndarray:
    with _reading(path), path.open("rb") as file:
        signature = file.read(6)
        file.seek(0)
        if signature != b"\x93NUMPY":
            return _load_idx(path, packed=signature[:2] == b"\x1f\x8b")
        try:
            return np.atleast_1d(np.load(path, mmap_mode="r"))
        except ValueError:  # Objects cannot be mapped.
            return load_npy(file)


def _load_idx(path: Path, *, packed: bool) -> np.ndarray:
    with gzip.open(path) if packed else path.open("rb") as file:
        zeros, code, axes = struct.unpack(">HBB", file.read(4))
        if zeros or code not in _IDX_TYPES:
            raise ValueError("it is neither a NumPy nor an IDX file")
        shape, dtype = struct.unpack(f">{axes}I", file.read(4 * axes)), np.dtype(_IDX_TYPES[code])
        check_expansion(path, size := math.prod(shape) * dtype.itemsize)
        if len(content := file.read(size)) < size:
            raise ValueError(f"{CUT_SHORT}, after {len(content):,} of {size:,} bytes")
    return np.frombuffer(content, dtype).reshape(shape)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise InputError(f"Cannot read {path}: {cause_of(error, path)}. Save it again.") from error
