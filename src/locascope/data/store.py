"""A decoded dataset on disk: `.npy` files that are mapped into memory, and `data.json`."""

import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.dataset import Data, Record, Split
from locascope.data.source import SPLITS
from locascope.support.files import read_json, replacing, write_json


def images_path(folder: Path, split: str) -> Path:
    return folder / f"{split}_images.npy"


def labels_path(folder: Path, split: str) -> Path:
    return folder / f"{split}_labels.npy"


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
        write_images(images_path(folder, name), split.images.shape, pieces)
        with replacing(labels_path(folder, name)) as temporary:
            np.save(temporary, split.labels.numpy())
    names = {"classes": data.classes, "targets": data.targets}
    write_description(folder, **names, notes=[], skipped=[], known_as=None)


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


def open_stored(folder: Path, name: str) -> Data:
    """Raises `OSError`, `ValueError` or `EOFError` if the folder is missing or damaged."""
    description = read_json(folder / "data.json")
    checksums = description.get("checksums") if isinstance(description, dict) else None
    if not checksums or any(checksum(folder / file) != crc for file, crc in checksums.items()):
        raise ValueError(f"{folder} is damaged")
    splits = {
        split: Split(
            torch.from_numpy(mapped(images_path(folder, split))),
            torch.from_numpy(np.load(labels_path(folder, split))),
            [Record(*row) for row in description.get("records", {}).get(split, ())],
        )
        for split in SPLITS
        if split != "val" or images_path(folder, split).exists()
    }
    return Data(
        name=description["known_as"] or name,
        train=splits["train"],
        test=splits["test"],
        val=splits.get("val"),
        classes=description["classes"],
        targets=description["targets"],
        notes=tuple(description["notes"]),
        skipped=tuple(description["skipped"]),
        is_cifar=description["known_as"] is not None,
        made_split=description.get("made_split"),
        value_range=description.get("value_range"),
    )


def mapped(path: Path) -> np.ndarray:
    """Map an `.npy` file so that a change to the array never reaches the file."""
    try:
        return np.load(path, mmap_mode="c")
    except OSError:  # Linux refuses a private mapping that is larger than its memory.
        return np.load(path, mmap_mode="r")
