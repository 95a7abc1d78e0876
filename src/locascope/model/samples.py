"""Whatever a user hands to `predict`, as one decoded sample after another."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import decode
from locascope.data.decoding.decoded import Decoded
from locascope.data.loaded import Data, Split
from locascope.data.locate import locate
from locascope.data.options import LoadOptions
from locascope.data.provenance import provenance_of
from locascope.data.readers import array_files, rows
from locascope.data.readers.archives import is_archive, unpack
from locascope.data.readers.arrays import role_of
from locascope.data.readers.axes import channels_last
from locascope.data.readers.cases import cases_among, scans_among
from locascope.data.readers.listing import images_among, list_files, suffix_of
from locascope.data.readers.masks import masks_among
from locascope.data.recordings.finding import recordings_among
from locascope.data.recordings.formats import SUFFIXES, open_recording
from locascope.data.recordings.naming import places_of
from locascope.data.recordings.recording import Recording
from locascope.data.recordings.text import header_of
from locascope.data.source import natural_key, plain_text
from locascope.model.preprocessing import Preprocessing
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError, describe
from locascope.support.files import scratch_folder
from locascope.support.text import listed, sides_text

Named = Iterator[tuple[str, Decoded]]


@dataclass(frozen=True)
class DatasetRows:
    dataset: Dataset
    rows: np.ndarray


def samples_in(data: Any, how: Preprocessing, name: str = "data") -> Named:
    if isinstance(data, Data):
        raise InputError("Say which part of the data to predict, such as data.test.")
    if isinstance(data, DatasetRows):
        named = ((data.dataset.ids[row], data.dataset.contents()[row]) for row in data.rows)
        yield from ((key, _decoded(key, content, how)) for key, content in named)
    elif isinstance(data, Split):
        yield from zip(data.ids, (own for _, own in samples_in(data.images, how)), strict=True)
    elif isinstance(data, str | os.PathLike):
        yield from _in_path(Path(data).expanduser(), how)
    elif isinstance(data, Image.Image | bytes):
        yield name, _decoded(name, data, how)
    elif hasattr(data, "columns"):
        yield from _in_table(data, how, name)
    elif isinstance(data, torch.Tensor):
        yield from _in_tensor(data, how, name)
    elif isinstance(data, np.ndarray) and data.dtype.kind not in "OUS":
        yield from _in_array(data, how, name)
    elif isinstance(data, list | tuple) and data and isinstance(data[0], int | float):
        yield from _in_array(np.array(data), how, name)
    elif isinstance(data, Mapping):
        keys = [key for key in data if role_of(str(key)) == "images"] or list(data)
        for key in keys:
            yield from samples_in(data[key], how, f"{name}[{key!r}]")
    elif _has_labels(data):
        yield from samples_in(data[0], how, name)
    elif isinstance(data, Iterable) or (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        parts = data if isinstance(data, Iterable) else (data[row] for row in range(len(data)))
        for index, part in enumerate(parts):
            # Files of one name may lie in several of the folders.
            above = (
                f"{Path(part)}/"
                if isinstance(part, str | os.PathLike) and Path(part).is_dir()
                else ""
            )
            yield from (
                (above + own, found) for own, found in samples_in(part, how, f"{name}[{index}]")
            )
    else:
        raise InputError(
            f"A {type(data).__name__} is no sample. Give paths, a folder, PIL images, arrays or "
            f"tensors."
        )


def _has_labels(data: Any) -> bool:
    """Say whether it is a sample with its label, or a batch with its labels."""
    if (
        not isinstance(data, list | tuple)
        or len(data) != 2
        or isinstance(data[1], os.PathLike | Image.Image)
    ):
        return False
    first, second = (getattr(part, "shape", None) for part in data)
    if second is None:
        return isinstance(data[1], int | float)
    return len(second) == 0 or (
        first is not None
        and len(second) < len(first)
        and second[0] == first[0]
        and np.prod(second[1:]) == 1
    )


def _decoded(name: str, content: Any, how: Preprocessing) -> Decoded:
    try:
        if how.axes == 1 and isinstance(content, str) and suffix_of(content) in SUFFIXES:
            return _whole(open_recording(content), name, how)
        return decode(content, 0, how.axes)
    except InputError:
        raise
    except Exception as error:  # Decoders raise all kinds on damaged files.
        raise InputError(f"Cannot read {name} ({describe(error)}). Mend or remove it.") from error


def _whole(recording: Recording, name: str, how: Preprocessing) -> Decoded:
    """Channels are found by their names, where both the model and the file have any."""
    values = recording.read(0, recording.length)
    has_names = not "".join(recording.channels).isdigit() and not "".join(how.names).isdigit()
    if how.names and (has_names or recording.format in ("text", "NumPy")):
        places = places_of(how.names, recording.channels)
        if has_names and places is None:
            raise InputError(
                f"{name} has the channels {listed(recording.channels)}, but the model was fitted "
                f"on {listed(how.names)}. Give it those."
            )
        values = values if places is None else values[:, places]
    return Decoded(
        np.asarray(values, np.float32), {"spacing": (1 / recording.rate,)} if recording.rate else {}
    )


def _in_path(path: Path, how: Preprocessing) -> Named:
    if not path.exists():
        raise InputError(f"There is no file or folder {str(path)!r}. Check its name.")
    root, files = (path, list_files(path)) if path.is_dir() else (path.parent, [path.name])
    found = images_among(root, files) or recordings_among(root, files, LoadOptions())
    if how.names and path.is_file() and suffix_of(path.name) in SUFFIXES:
        has_rows = rows.holds_values(path) and not places_of(how.names, header_of(path))
        found = found if has_rows else files
    if path.is_file() and suffix_of(path.name) == "npy":
        yield from _in_array(array_files.load_array_file(path), how, path.name)
    elif path.is_file() and found:
        yield str(path), _decoded(str(path), str(path), how)
    elif path.is_file() and suffix_of(path.name) in array_files.BUNDLE_SUFFIXES:
        arrays = array_files.load_bundles([path])
        keys = [key for key in arrays if role_of(key) == "images" or len(arrays) == 1]
        for key in keys:
            yield from _in_array(np.asarray(arrays[key]), how, key)
    elif path.is_file() and suffix_of(path.name) != "ts" and rows.holds_values(path):
        yield from _in_table(rows.frame_of(path), how, path.name)
    elif path.is_file() and suffix_of(path.name) in ("csv", "tsv"):
        table = pd.read_csv(io.StringIO(read_user_text(path)), sep=None, engine="python", dtype=str)
        yield from _in_table(table, how, path.name, path.parent)
    elif path.is_file() and is_archive(path.name):
        with scratch_folder() as folder:
            unpack(path, folder)
            yield from _in_path(folder, how)
    elif found and not array_files.array_files_among(files):
        found = sorted(set(found) - masks_among(root, found), key=natural_key)
        yield from _in_folder(root, found, how)
    else:  # Any other form that comes with labels, such as Parquet or an archive.
        with ExitStack() as cleanup:
            for sample in locate(path, None, LoadOptions(axes=how.axes), cleanup).read().samples:
                yield sample.key, _decoded(sample.name, sample.content, how)


def _in_folder(root: Path, files: list[str], how: Preprocessing) -> Named:
    """It may itself be one series or case."""
    names, contents = [f"{root.absolute().name}/{file}" for file in files], {}
    found = scans_among(above := root.absolute().parent, names, how.axes)
    if how.names and how.axes > 1:
        found = cases_among(found, how.names)
    for path in found.paths:
        contents[plain_text(path.partition("/")[2] or ".")] = found.content_of(above, path)
    for name, content in contents.items():
        yield name, _decoded(name, content, how)


def _in_table(frame: Any, how: Preprocessing, name: str, root: Path = Path()) -> Named:
    """A row names a file below `root`, or holds a sample's values, with a label or without."""
    for _, cells in frame.items():
        if (
            len(cells)
            and isinstance(first := cells.iloc[0], str | os.PathLike)
            and (root / first).exists()
        ):
            for cell in cells:
                yield str(cell), _decoded(str(cell), str(root / cell), how)
            return
        if len(cells) and isinstance(first, np.ndarray | Image.Image):
            yield from samples_in(list(cells), how, name)
            return
    if frame.shape[1] <= rows.LEAST_VALUES:
        raise InputError(
            f"No column of {name} names files that are there, and it has too few for values. Mend "
            f"the paths."
        )
    if frame.shape[1] == how.channels * np.prod(how.size) and all(
        own.kind in "iuf" for own in frame.dtypes
    ):
        values = frame.to_numpy(np.float32)
        contents = list(values if how.axes == 1 else channels_last(values, how.axes))
    else:
        contents = [
            own.content
            for own in rows.read_rows(
                {name: frame}, LoadOptions(axes=how.axes, labelled_by=())
            ).samples
        ]
    for row, content in enumerate(contents):
        is_flat = isinstance(content, np.ndarray) and content.ndim == 1
        yield (
            f"{name}[{row}]",
            _decoded(f"{name}[{row}]", content[:, None] if is_flat else content, how),
        )


def _in_tensor(tensor: torch.Tensor, how: Preprocessing, name: str) -> Named:
    loaded = provenance_of(tensor)
    values = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    for own, found in _in_array(values, how, name):
        yield own, how.from_loaded(found.values.astype(values.dtype), loaded) if loaded else found


def _in_array(array: np.ndarray, how: Preprocessing, name: str) -> Named:
    """It is one sample or many, with its channels first, last or left out."""
    extra, shape = array.ndim - how.axes, array.shape
    if extra not in (0, 1, 2):
        raise InputError(
            f"{name} has the shape {shape}, but the model was fitted on samples of "
            f"{sides_text((how.channels, *how.size))}. Give it such, one or many."
        )
    if extra == 1:  # One sample with channels, unless its ends can only be a count and a side.
        is_colour = shape[-1] <= 4 < min(*shape[:-1], how.size[-1])
        is_one = how.channels in (shape[0], shape[-1]) or is_colour or not how.takes_one_channel
    else:
        is_one = extra == 0
    for row, values in enumerate([array] if is_one else array):
        if values.ndim == how.axes:
            values = values[..., None]
        else:
            ends = values.shape[0], values.shape[-1]
            is_first = ends[0] == how.channels if how.channels in ends else ends[0] <= ends[1]
            values = np.moveaxis(values, 0, -1) if is_first else values
        if how.has_byte_units and values.dtype == np.uint8 and how.can_be_in_units(values):
            values = values.astype(np.int16)
        yield name if is_one else f"{name}[{row}]", Decoded(values)
