"""The samples of an array, whose layout the model's own shape settles."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from locascope.data.decoding.decode import stating
from locascope.data.options import Expected
from locascope.data.readers.arrays import by_sample, channel_names_in, role_of
from locascope.data.readers.axes import as_expected
from locascope.data.source import Sample, part_named


def in_array(array: Any, name: str, expected: Expected) -> Iterator[Sample]:
    """It is one sample or many. One that is still on disk is read a sample at a time."""
    is_on_disk = not isinstance(array, np.ndarray)
    if array.dtype == np.dtype(object) or (is_on_disk and array.ndim > expected.axes):
        for row in range(len(array)):
            yield Sample(f"{name}[{row}]", partial(_one, array, row, expected), None)
        return
    try:
        samples, is_one = as_expected(np.asarray(array), expected)
    except ValueError as error:
        yield Sample(name, error, None)
        return
    for row, values in enumerate(samples):
        yield Sample(name if is_one else f"{name}[{row}]", values, None)


def _one(array: Any, row: int, expected: Expected) -> np.ndarray:
    samples, _ = as_expected(np.asarray(array[row])[None], expected)
    if len(samples) > 1:
        raise ValueError(f"it holds {len(samples):,} samples")
    return samples[0]


def in_named_arrays(
    arrays: Mapping[str, Any], expected: Expected, *, is_matlab: bool = False
) -> Iterator[Sample]:
    """Take those that are called samples, or the only one. Others may name the channels."""
    names = next(iter(channel_names_in(arrays).values()), ())
    labels = {part_named(key): arrays[key] for key in arrays if role_of(key) == "labels"}
    for key in [key for key in arrays if role_of(key) == "images" or len(arrays) == 1]:
        array = arrays[key]
        if part_named(key) in labels:
            array = by_sample(array, labels[part_named(key)], is_matlab)[0]
        elif (
            is_matlab and _fits(array.shape[:-1], expected) and not _fits(array.shape[1:], expected)
        ):
            array = np.moveaxis(array, -1, 0)
        for sample in in_array(array, key, expected):
            yield sample._replace(content=stating(sample.content, {"names": names}))


def _fits(shape: tuple[int, ...], expected: Expected) -> bool:
    wanted = (expected.channels, *expected.size)
    return sorted(side for side in shape if side > 1) == sorted(s for s in wanted if s > 1)
