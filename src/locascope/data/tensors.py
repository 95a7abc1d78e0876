"""From a `Dataset` to a `Data`: every sample at one size, in arrays that are mapped from disk."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data import store
from locascope.data.dataset import Dataset
from locascope.data.fitting import rounded
from locascope.data.limits import check_room
from locascope.data.loaded import Data, Split
from locascope.data.named import recognised
from locascope.data.options import Shape, working_size
from locascope.data.provenance import Provenance, record
from locascope.data.source import SPLITS
from locascope.data.survey import MARGIN, Sizing
from locascope.data.target import Tags
from locascope.support.errors import InputError
from locascope.support.files import json_digest, scratch_folder
from locascope.support.progress import progress_bar
from locascope.support.text import sides_text

_LONGEST = 4096
_PIECE_VALUES = 1 << 22


def as_data(dataset: Dataset, size: Any, fit: str, splits: np.ndarray | None = None) -> Data:
    """(N,) `splits` take the place of the dataset's own."""
    usual = min(dataset.timing.length, _LONGEST) if dataset.axes == 1 else 32
    shape = working_size(usual if size == "auto" else size, dataset.axes)
    note = [made_split_note(dataset)] if splits is None and not dataset.has_test_split else []
    splits = dataset.splits if splits is None else splits
    members = [np.flatnonzero((splits == split) & ~dataset.is_dropped) for split in SPLITS]
    images = _arranged(dataset, (shape, fit), np.concatenate(members))
    timing = dataset.timing if dataset.axes == 1 else None
    record(images, Provenance(dataset.value_map, timing, fit, dataset.metadata[0]))
    has_tags = isinstance(dataset.target, Tags)
    labels = dataset.target.encoded(dataset.labels) if has_tags else dataset.labels
    parts = {
        name: Split(part, torch.from_numpy(labels[rows]), dataset.ids[rows].tolist())
        for name, rows, part in zip(
            SPLITS, members, images.split(list(map(len, members))), strict=True
        )
        if len(rows)
    }
    notes = *size_notes(dataset, shape, fit), *dataset.all_notes, *dataset.left_out, *note
    data = Data(
        name=dataset.name,
        train=parts["train"],
        test=parts["test"],
        val=parts.get("val"),
        classes=dataset.classes,
        targets=dataset.targets,
        has_tags=has_tags,
        notes=notes,
        skipped=tuple(dataset.skipped),
        is_cifar=dataset.known_as is not None,
        source=dataset,
    )
    return recognised(data)


def made_split_note(dataset: Dataset) -> str:
    return (
        f"No test split was given, so {np.mean(dataset.splits == 'test'):.0%} of the samples were "
        f"set aside, stratified, with seed {dataset.options.seed}. Copies and groups stay on one "
        "side."
    ) + (
        f" {bridging:,} more have a copy in training, and are in the split val."
        if (bridging := np.sum(dataset.splits == "val"))
        else ""
    )


def size_notes(dataset: Dataset, shape: Shape | None, fit: str) -> list[str]:
    if shape is None or (dataset.sizes == shape).all():
        return []
    areas = dataset.sizes.prod(1)
    ends = map(sides_text, dataset.sizes[[areas.argmin(), areas.argmax()]])
    smallest, largest = ends
    sizes = smallest if smallest == largest else f"between {smallest} and {largest}"
    if dataset.axes == 1 and (timing := dataset.timing).rate:
        more = f", and resized to {shape[0]:,} values" * (shape[0] != timing.length)
        seconds = timing.length / timing.rate
        return [
            f"Signals of {sizes} values were cut or padded to {seconds:.3g} s at {timing.rate:,} "
            f"Hz{more}."
        ]
    if fit == "crop":
        remark = "; smaller ones were enlarged" if (dataset.sizes < shape).any() else ""
        return [f"Cropped from {sizes} to the central {sides_text(shape)}{remark}."]
    return [f"Resized from {sizes} to {sides_text(shape)}."]


def _arranged(dataset: Dataset, sizing: Sizing, order: np.ndarray) -> torch.Tensor:
    """Return uint8 (N, C, *shape) in this order, from the cache if the dataset has one."""
    if dataset.folder is None:
        with scratch_folder() as folder:  # The map outlives its file.
            return _written(dataset, sizing, order, folder / "images.npy")
    key = json_digest([sizing, hashlib.sha256(order.tobytes()).hexdigest()])[:16]
    folder = dataset.folder / f"loaded-{key}"
    with suppress(OSError, ValueError, EOFError):
        store.read_description(folder)
        return torch.from_numpy(store.mapped(folder / "images.npy"))
    images = _written(dataset, sizing, order, folder / "images.npy")
    store.write_description(folder)
    return images


def _written(dataset: Dataset, sizing: Sizing, order: np.ndarray, path: Path) -> torch.Tensor:
    if sizing[0] is None and len(odd := np.flatnonzero((dataset.sizes != dataset.sizes[0]).any(1))):
        raise InputError(
            f"{dataset.ids[0]} is {sides_text(dataset.sizes[0])}, but {dataset.ids[odd[0]]} is "
            f"{sides_text(dataset.sizes[odd[0]])}. Choose a size to bring them to."
        )
    shape = len(order), dataset.channels, *(sizing[0] or dataset.sizes[0].tolist())
    path.parent.mkdir(exist_ok=True)
    check_room(path.parent, math.prod(shape))
    at_hand, step = dataset.decoded.get(sizing), max(_PIECE_VALUES // math.prod(shape[1:]), 8)
    with progress_bar("Loading", len(order)) as advance:

        def piece(rows: np.ndarray) -> bytes:
            advance(len(rows))
            read = dataset.read(rows, *sizing, MARGIN).numpy() if at_hand is None else at_hand[rows]
            return rounded(read).tobytes()

        store.write_images(path, shape, map(piece, np.split(order, range(step, len(order), step))))
    return torch.from_numpy(store.mapped(path))
