"""The named arrays of HDF5 and MATLAB files."""

from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.decoding.decoded import needed

_HELD_BYTES = 1 << 30  # A larger array stays on disk, and is read a sample at a time.


def load_container(path: Path, *, scalars: bool = False) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(128)
    is_matlab = head.startswith(b"MATLAB")
    if is_matlab and not head.startswith(b"MATLAB 7.3"):
        from scipy.io import loadmat

        arrays = _flattened(loadmat(path, simplify_cells=True))
        return {name: own for name, own in arrays.items() if own.ndim or scalars}
    h5py, arrays = needed("h5py", "HDF5", "hdf5"), {}

    def take(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and not name.startswith("#"):
            if h5py.check_string_dtype(node.dtype):
                arrays[name] = node.asstr()[()].astype(str)
            elif is_matlab:  # It keeps its axes in reverse.
                arrays[name] = node[()].T
            else:
                arrays[name] = node[()] if node.nbytes < _HELD_BYTES else node

    h5py.File(path, "r", locking=False, rdcc_nbytes=1 << 28).visititems(take)
    return arrays


def _flattened(fields: dict[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    """Name the fields of a struct by their path, as HDF5 does those of a group."""
    arrays: dict[str, np.ndarray] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            arrays |= _flattened(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray):
            is_text = value.dtype == object and all(isinstance(cell, str) for cell in value.flat)
            arrays[prefix + name] = value.astype(str) if is_text else value
        elif isinstance(value, int | float):
            arrays[prefix + name] = np.array(value)
    return arrays
