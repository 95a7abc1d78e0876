"""Surveying once: datasets are kept under the name of their files' sizes and times."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data import store
from locascope.data.build import build
from locascope.data.dataset import Dataset
from locascope.data.options import LoadOptions
from locascope.data.source import Located
from locascope.data.survey import FileMetadata, Sizing
from locascope.data.values import ValueMap
from locascope.support.files import cache_folder, json_digest, replacing, scratch_folder

_DECODING = 7  # Raise it whenever the same files would give another dataset.
_ARRAYS = ("labels", "given_splits", "digests")
_PLAIN = "name classes targets is_split_ours is_windowed notes left_out skipped known_as"


def open_cached(
    origin: str,
    located: Located,
    name: str,
    options: LoadOptions,
    wanted: Callable[[int], Sizing | None],
) -> Dataset:
    """`origin` names the place. An older cache of that place is removed."""
    prefix = json_digest([origin, asdict(options)])[:16]
    folder = cache_folder() / "data" / f"{prefix}-{_stamp(located.files)}"
    with suppress(OSError, ValueError, EOFError):
        return _opened(folder, located, options)
    with scratch_folder() as passing:
        for outdated in set(folder.parent.glob(f"{prefix}-*")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        _write(built := build(located.read(), name, options, folder, passing, wanted), folder)
    if isinstance(built.contents()[0], np.ndarray):  # Let go of a whole file's worth of memory.
        built = replace(_opened(folder, located, options), decoded=built.decoded)
    return replace(built, folder=folder)


def _write(dataset: Dataset, folder: Path) -> None:
    for key in _ARRAYS:
        with replacing(folder / f"{key}.npy") as temporary:
            np.save(temporary, getattr(dataset, key))
    kinds = {metadata: number for number, metadata in enumerate(dict.fromkeys(dataset.metadata))}
    store.write_description(
        folder,
        **{key: getattr(dataset, key) for key in _PLAIN.split()},
        ids=dataset.ids.tolist(),
        columns={name: values.tolist() for name, values in dataset.columns.items()},
        metadata=[list(kinds), [kinds[metadata] for metadata in dataset.metadata]],
        value_map=dataset.value_map and asdict(dataset.value_map),
    )


def _opened(folder: Path, located: Located, options: LoadOptions) -> Dataset:
    stored = store.read_description(folder)

    @cache
    def contents() -> list[Any]:
        by_id = {sample.key: sample.content for sample in located.read().samples}
        return [by_id[name] for name in stored["ids"]]

    kinds = [
        FileMetadata._make([tuple(size), *others, tuple(spacing), tuple(names), tuple(turn)])
        for size, *others, spacing, names, turn in stored["metadata"][0]
    ]
    fields: dict[str, Any] = {
        "ids": np.array(stored["ids"], object),
        "columns": {name: np.array(values, object) for name, values in stored["columns"].items()},
        "metadata": [kinds[number] for number in stored["metadata"][1]],
        "value_map": stored["value_map"] and ValueMap(**stored["value_map"]),
        "thumbnails": torch.from_numpy(store.mapped(folder / "thumbnails.npy")),
        **{key: np.load(folder / f"{key}.npy") for key in _ARRAYS},
    }
    return Dataset(**stored | fields, options=options, contents=contents, folder=folder)


def _stamp(files: Sequence[str]) -> str:
    digest = hashlib.sha256(str(_DECODING).encode())
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 - a Path for each file would double the time.
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        digest.update(f"{file} {state}\n".encode(errors="surrogateescape"))
    return digest.hexdigest()[:16]
