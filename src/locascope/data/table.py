"""What was understood of a dataset, as a table that can be edited and read back."""

from collections import Counter
from pathlib import Path

import numpy as np

from locascope.data.dataset import Data, Split
from locascope.data.readers.listing import is_image, list_files
from locascope.data.source import natural_key, plain_text, split_named
from locascope.support.errors import InputError
from locascope.support.files import make_output_folder, write_csv


def check_new_table(path: Path) -> None:
    if path.suffix.casefold() != ".csv":
        raise InputError(f"The table is a CSV file. Give a name that ends in .csv, not {path}.")
    if path.exists():
        raise InputError(f"{path} is there already, and may have been edited. Choose another name.")
    make_output_folder(path.parent)


def write_table(
    path: Path, data: Data, images: Split, splits: np.ndarray, groups: np.ndarray
) -> None:
    """Images that share a number in (N,) `groups` get a group: their own, or one for copies."""
    sizes = Counter(groups.tolist())
    named = {number: r.group for r, number in zip(images.records, groups, strict=True) if r.group}
    labels = [[data.classes[y]] if data.classes else y for y in images.labels.tolist()]
    rows = [
        (record.id, *label, split, named.get(number) or (f"copies-{number}" * (sizes[number] > 1)))
        for record, label, split, number in zip(images.records, labels, splits, groups, strict=True)
    ]
    rows.sort(key=lambda row: natural_key(row[0]))
    write_csv(path, ["file", *(data.targets or ["label"]), "split", "group"], rows)


def write_draft_table(path: Path, root: Path) -> bool:
    """For a folder that could not be read, list its images with their folders as labels."""
    rows = []
    for file in map(plain_text, filter(is_image, list_files(root) if root.is_dir() else ())):
        folders = file.split("/")[:-1]
        split = next(filter(None, map(split_named, folders)), "train")
        rows.append(
            (file, folders[-1] if folders and not split_named(folders[-1]) else "", split, "")
        )
    if rows:
        write_csv(path, ["file", "label", "split", "group"], rows)
    return bool(rows)
