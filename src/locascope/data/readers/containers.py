"""The named arrays of HDF5 and MATLAB files."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.readers.arrays import role_of
from locascope.data.source import natural_key

_HELD_BYTES = 1 << 30  # A larger array stays on disk, and is read a sample at a time.
_DEEPEST = 8  # Links may lead in a circle.


def load_container(path: Path, *, scalars: bool = False) -> dict[str, Any]:
    """The fields of a struct and the members of a group are named by their path."""
    import h5py
    from pymatreader import read_mat

    with path.open("rb") as file:
        is_plain = file.read(4) == b"\x89HDF" or path.suffix.casefold() != ".mat"
    with warnings.catch_warnings(action="ignore"):  # Of objects, which are passed over.
        fields = _open_hdf5(path) if is_plain else read_mat(path)
    arrays = {name: array for name, array in _arrays_in(fields, "") if array.shape or scalars}
    if is_plain or not h5py.is_hdf5(path):
        return arrays
    # The variables of version 7.3 come in the order of a set, which changes with each process.
    return {name: arrays[name] for name in sorted(arrays, key=natural_key)}


def _open_hdf5(path: Path) -> Any:
    """Within a process all must agree on locking. Between them, a lock need not keep us out."""
    import h5py

    try:
        return h5py.File(path, "r", rdcc_nbytes=1 << 28)
    except OSError:
        return h5py.File(path, "r", locking=False, rdcc_nbytes=1 << 28)


def _arrays_in(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    import h5py

    for key in fields:
        name, value = prefix + key, fields.get(key)
        if key.startswith(("#", "__")):
            continue
        if value is None and role_of(name):
            raise ValueError(f"{name!r} is a string or another object, and not numbers or cellstr")
        if isinstance(value, Mapping) and name.count("/") < _DEEPEST:
            yield from _arrays_in(value, f"{name}/")
        elif isinstance(value, h5py.Dataset) and h5py.check_string_dtype(value.dtype):
            yield name, np.array(value.asstr("utf-8", "replace")[()], str)
        elif isinstance(value, h5py.Dataset):
            yield name, np.asarray(value[()]) if value.nbytes < _HELD_BYTES else value
        elif isinstance(value, str) and role_of(name):  # A letter for each sample.
            yield name, np.array(list(value))
        elif isinstance(value, list):
            yield name, _of_cells(value)
        elif isinstance(value, np.ndarray | int | float):
            yield name, np.asarray(value)


def _of_cells(cells: list[Any]) -> np.ndarray:
    """A cell array holds a name or a number for each sample, or the samples themselves."""
    if all(np.isscalar(cell) for cell in cells):
        return np.array(cells)
    return np.fromiter(cells, object)
