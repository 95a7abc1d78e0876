"""Whatever a user hands to `predict`, as one undecoded sample after another."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from locascope.data.decoding.decode import Converted
from locascope.data.inputs.arrays import in_array, in_named_arrays
from locascope.data.inputs.files import in_path, of_source, options_for
from locascope.data.loaded import Data, Split
from locascope.data.named import OUTLINES, fetch_named
from locascope.data.options import Expected
from locascope.data.provenance import provenance_of
from locascope.data.readers.arrays import channel_names_in, role_of
from locascope.data.readers.frames import read_frame
from locascope.data.readers.hub import fetch_hub_dataset
from locascope.data.readers.objects import as_array
from locascope.data.source import Sample
from locascope.support.errors import InputError


class Inputs:
    """Archives stay unpacked until `cleanup` ends."""

    def __init__(self, expected: Expected, cleanup: ExitStack) -> None:
        self.expected, self.cleanup = expected, cleanup

    def of(self, data: Any, name: str = "data") -> Iterator[Sample]:
        if isinstance(data, Data):
            raise InputError("Say which part of the data to predict, such as data.test.")
        if isinstance(data, Split):
            named = zip(data.ids or [""] * len(data), self.of(data.images, name), strict=True)
            yield from (sample._replace(id=key) for key, sample in named)
        elif isinstance(data, str) and (data in OUTLINES or data.startswith("hf:")):
            yield from self.of(fetch_named(data) if data in OUTLINES else fetch_hub_dataset(data))
        elif isinstance(data, str | os.PathLike):
            yield from in_path(Path(data).expanduser(), self.expected, self.cleanup)
        elif isinstance(data, Image.Image | bytes):
            yield Sample(name, data, None)
        elif hasattr(data, "iloc") and hasattr(data, "columns"):
            options = options_for(self.expected)
            yield from of_source(read_frame(data, None, options, name)) if len(data) else ()
        elif isinstance(data, torch.Tensor):
            yield from self._in_tensor(data, name)
        elif _holds_numbers(data):
            array = np.array(data) if isinstance(data, list | tuple) else as_array(data)
            yield from in_array(array, name, self.expected)
        elif isinstance(data, Mapping):
            yield from self._in_mapping(data, name)
        elif _has_labels(data):
            yield from self.of(data[0], name)
        elif isinstance(data, Iterable) or hasattr(data, "__getitem__"):
            for index, part in enumerate(_parts_of(data)):
                yield from self._in_part(part, f"{name}[{index}]")
        else:
            raise InputError(
                f"A {type(data).__name__} is no sample. Give paths, a folder, PIL images, arrays "
                "or tensors."
            )

    def _in_part(self, part: Any, name: str) -> Iterator[Sample]:
        is_path = isinstance(part, str | os.PathLike)
        # Files of one name may lie in several of the folders.
        above = f"{Path(part)}/" if is_path and os.path.isdir(part) else ""  # noqa: PTH112
        try:
            if isinstance(part, Exception):
                raise InputError(str(part))
            for sample in self.of(part, name):
                yield (
                    sample if f"{sample.key}/" == above else sample._replace(id=above + sample.key)
                )
        except InputError as error:
            yield Sample(os.fspath(part) if is_path else name, error, None)

    def _in_tensor(self, tensor: torch.Tensor, name: str) -> Iterator[Sample]:
        loaded = provenance_of(tensor) if tensor.dtype == torch.uint8 else None
        for sample in in_array(as_array(tensor), name, self.expected):
            if loaded:
                restore = partial(loaded.restored, value_map=self.expected.value_map)
                sample = sample._replace(content=Converted(sample.content, restore))
            yield sample

    def _in_mapping(self, data: Mapping[Any, Any], name: str) -> Iterator[Sample]:
        named = {str(key): value for key, value in data.items()}
        if channel_names_in(named):
            arrays = {key: np.asarray(as_array(value)) for key, value in named.items()}
            yield from in_named_arrays(arrays, self.expected)
            return
        for key in [key for key in data if role_of(str(key)) == "images"] or data:
            yield from self.of(data[key], f"{name}[{key!r}]")


def _parts_of(data: Any) -> Iterator[Any]:
    """An item that a torch `Dataset` fails to decode comes as the error."""
    if isinstance(data, Iterable):
        yield from data
        return
    for index in range(len(data)):
        try:
            yield data[index]
        except (OSError, ValueError, SyntaxError) as error:
            yield error


def _holds_numbers(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(value, Real) for value in data)
    return hasattr(data, "shape") and getattr(getattr(data, "dtype", ""), "kind", "O") in "biufc"


def _has_labels(data: Any) -> bool:
    """Say whether it is a sample with its label, or a batch with its labels."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    first, second = data
    if isinstance(second, Real):
        return True
    if isinstance(second, str):
        return not (isinstance(first, str | os.PathLike) or os.path.exists(second))  # noqa: PTH110
    if isinstance(second, os.PathLike | Image.Image | bytes):
        return False
    if not hasattr(first, "shape"):
        return isinstance(data, tuple) and isinstance(first, list | Image.Image)
    shape = np.shape(second)
    is_one_each = shape[:1] in ((), first.shape[:1]) and np.prod(shape[1:]) == 1
    is_matrix = isinstance(data, tuple) and len(shape) == 2 and shape[0] == first.shape[0]
    return len(shape) < len(first.shape) and (is_one_each or (is_matrix and len(first.shape) > 2))
