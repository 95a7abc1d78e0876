"""CIFAR-10 and CIFAR-100 in the authors' binary and Python layouts."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from locascope.data.readers.arrays import read_arrays
from locascope.data.readers.pickles import load_plain
from locascope.data.source import Source
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError

CIFAR10_CLASSES = [
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
]
CIFAR10_DIGESTS = {
    "train": "55a61f79a40ece2ceda9fb5f9f7078f6ea2fc4952489cef56682bcf92cfcc260",
    "test": "325704b01eb92e1e2a6215ae6a916bb7db7de054af0c496be1c7be2e0fcfbf5f",
}

_FILES = re.compile(
    r"(data_batch_[1-5]|test_batch|train|test)(\.bin)?|batches\.meta(\.txt)?|meta|fine_label_names.txt"
)
_PIXELS = 3 * 32 * 32


def content_digest(images: Iterable[np.ndarray], labels: Iterable[int]) -> str:
    """Return a SHA-256 of uint8 (3, 32, 32) images with their labels, whatever their order."""
    pairs = zip(images, labels, strict=True)
    each = sorted(hashlib.sha256(bytes([y]) + x.tobytes()).digest() for x, y in pairs)
    return hashlib.sha256(b"".join(each)).hexdigest()


def cifar_files_among(files: list[str]) -> list[str]:
    """Return the files of the one folder that has a CIFAR layout, or none."""
    for file in files:
        folder, slash, name = file.rpartition("/")
        if name.removesuffix(".bin") in ("data_batch_1", "train") and "/" not in folder:
            prefix = folder + slash
            inside = (other for other in files if other.startswith(prefix))
            return [other for other in inside if _FILES.fullmatch(other.removeprefix(prefix))]
    return []


def read_cifar(paths: list[Path]) -> Source:
    by_name, folder = {path.name.removesuffix(".bin"): path for path in paths}, paths[0].parent
    hundred = "train" in by_name
    train = ["train"] if hundred else [f"data_batch_{number}" for number in range(1, 6)]
    names = {"train": train, "test": ["test" if hundred else "test_batch"]}
    if missing := [name for split in names.values() for name in split if name not in by_name]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. Unpack the CIFAR archive again.")
    arrays: dict[str, object] = {}
    for split, batches in names.items():
        images, labels = zip(*(_batch(by_name[name], hundred) for name in batches), strict=True)
        arrays[f"x_{split}"] = np.concatenate(images).reshape(-1, 3, 32, 32)
        arrays[f"y_{split}"] = np.concatenate(labels)
    arrays["classes"] = _hundred_classes(by_name) if hundred else CIFAR10_CLASSES
    return replace(
        read_arrays(arrays, str(folder), 2), known_as="cifar100" if hundred else "cifar10"
    )


def _batch(path: Path, hundred: bool) -> tuple[np.ndarray, np.ndarray]:
    try:
        if path.suffix == ".bin":
            rows = np.fromfile(path, np.uint8).reshape(-1, _PIXELS + 1 + hundred)
            return rows[:, -_PIXELS:], rows[:, -_PIXELS - 1]
        with path.open("rb") as file:
            batch = load_plain(file)
        labels = np.asarray(batch["fine_labels" if hundred else "labels"], np.int64)
        return np.asarray(batch["data"], np.uint8).reshape(len(labels), _PIXELS), labels
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is not a whole CIFAR batch ({error}). Unpack the CIFAR archive again."
        ) from error


def _hundred_classes(by_name: dict[str, Path]) -> list[str]:
    if "fine_label_names.txt" in by_name:
        return read_user_text(by_name["fine_label_names.txt"]).split()
    if "meta" not in by_name:
        return [str(number) for number in range(100)]
    try:
        with by_name["meta"].open("rb") as file:
            return load_plain(file)["fine_label_names"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {by_name['meta']} ({error}). Remove it.") from error
