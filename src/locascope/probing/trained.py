"""Which samples a model was fitted to. Its run's folder knows, and it holds no path to that."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.joining import joined
from locascope.loading import open_dataset
from locascope.model.model import Model
from locascope.probing.finding import find_probed
from locascope.probing.record import stored_request
from locascope.probing.stored import TRAINED, read_probe
from locascope.support.errors import InputError
from locascope.support.files import cache_folder, read_arrays, write_arrays, write_text

_MAX_SEARCHED = 10_000  # Training samples, for near copies. Among more, only exact ones are found.


def remember_training(model: Model, folder: Path, digests: np.ndarray) -> None:
    """Several models may come from one folder, each with its own added samples."""
    about = model.description
    write_arrays(folder / TRAINED, read_arrays(folder / TRAINED) | {about.training: digests})
    with suppress(OSError):  # A read-only cache only means that the user must name the folder.
        write_text(cache_folder() / "runs" / about.training, str(folder.absolute()))


def run_folder(
    model: Model, given: str | os.PathLike[str] | None, path: Path | None
) -> Path | None:
    """Look where it was, and in the usual places around here and around the model's `path`."""
    about, folders = model.description, list[Path]()

    def is_its_own(folder: Path) -> bool:
        return stored_request(folder) == about.run and about.training in read_arrays(
            folder / TRAINED
        )

    if given is not None:
        if not is_its_own(folder := Path(given).expanduser()):
            raise InputError(f"The model was not fitted from {given}. Give that folder, or none.")
        return folder
    if not about.training.isalnum():  # A model of format 4 has none, and a file may say anything.
        return None
    with suppress(OSError):
        folders.append(Path((cache_folder() / "runs" / about.training).read_text("utf-8")))
    for root in (Path(), *([path.parent] if path else [])):
        folders += [root, *root.glob("runs/*/"), *root.glob("*/")]
    return next(filter(is_its_own, folders), None)


def copies_of_training(model: Model, dataset: Dataset, folder: Path | None) -> np.ndarray | None:
    """Return (N,) bool, if it is known. Near copies need the probe's data to be at hand."""
    if folder is None:
        return None
    trained = set(map(bytes, read_arrays(folder / TRAINED)[model.description.training]))
    is_copy = np.array([bytes(digest) in trained for digest in dataset.digests])
    if is_copy.all() or len(trained) > _MAX_SEARCHED:
        return is_copy
    with suppress(InputError):
        probed = find_probed(folder, read_probe(folder)[1], None, {})
        with open_dataset(probed.data, probed.load, for_scoring=True) as old:
            both = joined(old, dataset)
            was_trained = np.array([bytes(digest) in trained for digest in both.digests])
            is_copy |= both.has_copy_among(was_trained)[len(old) :]
    return is_copy
