"""Surveying once: datasets are kept under the name of their files' sizes and times."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data import store
from locascope.data.account import Entry
from locascope.data.build import build
from locascope.data.dataset import Dataset
from locascope.data.options import LoadOptions
from locascope.data.source import Located
from locascope.data.survey import FileMetadata, Known, Sizing
from locascope.data.target import Target
from locascope.data.values import ValueMap
from locascope.support.files import cache_folder, json_digest, replacing, scratch_folder

_DECODING = 10  # Raise it whenever the same files would give another dataset.
_PICTURES = ("JPEG", "MPO", "PNG", "WEBP", "BMP", "GIF", "AVIF", "HEIF")
_ARRAYS = ("labels", "first_labels", "is_dropped", "given_splits", "digests")
_PLAIN = (
    "name is_split_ours is_windowed events value_columns notes left_out skipped account known_as"
)


def open_cached(
    origin: tuple[str, str],
    located: Located,
    name: str,
    options: LoadOptions,
    wanted: Callable[[int], Sizing | None],
) -> Dataset:
    """`origin` names the data's place and its table. An older cache of both is removed."""
    place, states = json_digest(origin[0])[:12], _states(located.files)
    prefix = f"{place}-{json_digest([origin, asdict(options)])[:12]}"
    folder = cache_folder() / "data" / f"{prefix}-{_digest(states.values())}"
    with suppress(OSError, ValueError, EOFError):
        return _opened(folder, located, options)
    known = _unchanged_pictures(folder.parent.glob(f"{place}-*"), states)
    with scratch_folder() as passing:
        for outdated in set(folder.parent.glob(f"{prefix}-*")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        built = build(located.read(), name, options, folder, passing, wanted, known)
        _write(built, folder, states)
    if isinstance(built.contents()[0], np.ndarray):  # Let go of a whole file's worth of memory.
        built = replace(_opened(folder, located, options), decoded=built.decoded)
    return replace(built, folder=folder)


def _write(dataset: Dataset, folder: Path, states: dict[str, str]) -> None:
    for key in _ARRAYS:
        with replacing(folder / f"{key}.npy") as temporary:
            np.save(temporary, getattr(dataset, key))
    kinds = {metadata: number for number, metadata in enumerate(dict.fromkeys(dataset.metadata))}
    store.write_description(
        folder,
        **{key: getattr(dataset, key) for key in _PLAIN.split()},
        target=[dataset.target.kind, dataset.target.names],
        ids=dataset.ids.tolist(),
        pictures=[
            states.get(content, "") if own.format in _PICTURES and not dataset.value_map else ""
            for content, own in zip(dataset.contents(), dataset.metadata, strict=True)
            if isinstance(content, str)
        ],
        columns={name: values.tolist() for name, values in dataset.columns.items()},
        metadata=[list(kinds), [kinds[metadata] for metadata in dataset.metadata]],
        value_map=dataset.value_map and asdict(dataset.value_map),
    )


def _opened(folder: Path, located: Located, options: LoadOptions) -> Dataset:
    stored = store.read_description(folder)
    del stored["pictures"]

    @cache
    def contents() -> list[Any]:
        by_id = {sample.key: sample.content for sample in located.read().samples}
        return [by_id[name] for name in stored["ids"]]

    fields: dict[str, Any] = {
        "target": Target.of(*stored["target"]),
        "account": list(map(Entry._make, stored["account"])),
        "ids": np.array(stored["ids"], object),
        "columns": {name: np.array(values, object) for name, values in stored["columns"].items()},
        "metadata": _metadata(stored),
        "value_map": ValueMap.from_json(stored["value_map"]),
        "thumbnails": torch.from_numpy(store.mapped(folder / "thumbnails.npy")),
        **{key: np.load(folder / f"{key}.npy") for key in _ARRAYS},
    }
    return Dataset(**stored | fields, options=options, contents=contents, folder=folder)


def _metadata(stored: dict[str, Any]) -> list[FileMetadata]:
    kinds = [
        FileMetadata._make(tuple(value) if isinstance(value, list) else value for value in fields)
        for fields in stored["metadata"][0]
    ]
    return [kinds[number] for number in stored["metadata"][1]]


def _unchanged_pictures(earlier: Iterable[Path], states: dict[str, str]) -> Known:
    """An edited table or an added file makes a new dataset, but the other files need no decoding.

    Only 8-bit pictures are taken over, since the levels of deeper data depend on all the files.
    """
    files = {state: file for file, state in states.items()}
    with suppress(OSError, ValueError, EOFError):  # Also if there is none.
        folder = max(earlier, key=lambda folder: folder.stat().st_mtime)
        stored, thumbnails = store.read_description(folder), store.mapped(folder / "thumbnails.npy")
        entries = stored["pictures"], _metadata(stored), np.load(folder / "digests.npy"), thumbnails
        return {
            files[state]: (own, bytes(digest), thumbnail[: own.channels])
            for state, own, digest, thumbnail in zip(*entries, strict=True)
            if state in files
        }
    return {}


def _states(files: Sequence[str]) -> dict[str, str]:
    """Return for each file a digest of its name, size and times."""
    states = {}
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 - a Path for each file would double the time.
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        states[file] = _digest([file, state])
    return states


def _digest(texts: Iterable[str]) -> str:
    joined = "\n".join([str(_DECODING), *texts]).encode(errors="surrogateescape")
    return hashlib.sha256(joined).hexdigest()[:20]
