"""Arrays on disk: `.npy` files that are mapped into memory, and a `data.json` that checks them."""

import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.loaded import Data, Split
from locascope.support.files import read_json, replacing, write_json


def write_images(path: Path, shape: Sequence[int], pieces: Iterable[bytes]) -> None:
    """Write a uint8 `.npy` file piece by piece, so that it need never fit in memory."""
    header = {"descr": "|u1", "fortran_order": False, "shape": tuple(shape)}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(pieces)


def write_stored(folder: Path, data: Data) -> None:
    """Store what training needs of a dataset, for other processes to open."""
    for name, split in (("train", data.train), ("test", data.test)):
        pieces = (images.contiguous().numpy().tobytes() for images in split.images.split(256))
        write_images(folder / f"{name}_images.npy", split.images.shape, pieces)
        with replacing(folder / f"{name}_labels.npy") as temporary:
            np.save(temporary, split.labels.numpy())
    write_description(folder, classes=data.classes, targets=data.targets)


def open_stored(folder: Path, name: str) -> Data:
    names = read_description(folder)

    def tensor(stem: str) -> torch.Tensor:
        return torch.from_numpy(mapped(folder / f"{stem}.npy"))

    train, test = (Split(tensor(f"{s}_images"), tensor(f"{s}_labels")) for s in ("train", "test"))
    return Data(
        name=name, train=train, test=test, classes=names["classes"], targets=names["targets"]
    )


def write_description(folder: Path, **description: Any) -> None:
    """Write `data.json`. It comes last, so that its presence marks the folder as whole."""
    checksums = {path.name: checksum(path) for path in folder.glob("[!.]*.npy")}
    write_json(folder / "data.json", description | {"checksums": checksums}, indent=None)


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            crc = zlib.crc32(block, crc)
    return crc


def read_description(folder: Path) -> dict[str, Any]:
    """Raises `OSError`, `ValueError` or `EOFError` if the folder is missing or damaged."""
    description = read_json(folder / "data.json")
    checksums = description.pop("checksums", None) if isinstance(description, dict) else None
    if not checksums or any(checksum(folder / file) != crc for file, crc in checksums.items()):
        raise ValueError(f"{folder} is damaged")
    return description


def mapped(path: Path) -> np.ndarray:
    """Map an `.npy` file so that a change to the array never reaches the file."""
    try:
        return np.load(path, mmap_mode="c")
    except OSError:  # Linux refuses a private mapping that is larger than its memory.
        return np.load(path, mmap_mode="r")
