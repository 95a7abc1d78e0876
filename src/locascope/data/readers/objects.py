"""Data that is already in Python: arrays, tensors and torch `Dataset`s."""

import itertools
from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset

from locascope.data.dataset import Data
from locascope.data.readers.arrays import channels_last, read_arrays, role_of
from locascope.data.source import SPLITS, Sample, Source, split_named
from locascope.support.errors import InputError, describe

_ACCEPTED = (
    "Give a path, (images, labels), a torch Dataset of (image, label) pairs, or a dict of "
    "those under 'train' and 'test'."
)


def read_object(data: Any, *, labels: Any = None, groups: Any = None, test: Any = None) -> Source:
    if isinstance(data, Data):  # Only an audit reads one again, and only to test on.
        pairs = enumerate(zip(data.test.images, data.test.labels.numpy(), strict=True))
        ids = data.test.ids
        tested = [Sample(str(i), _image(x), y, "test", id=ids[i]) for i, (x, y) in pairs]
        return Source(samples=tested, count=len(tested), classes=data.classes or None)
    if labels is not None:
        data = (data, labels)
    if isinstance(data, Mapping) and any(role_of(str(key)) for key in data):
        if test is not None:
            raise InputError("Put the test split in the dict, as x_test and y_test.")
        arrays = {str(key): _array(value) for key, value in data.items()}
        if groups is not None:
            arrays["train_groups" if "train" in map(split_named, arrays) else "groups"] = _array(
                groups
            )
        return read_arrays(arrays, "The dict")
    if isinstance(data, Mapping):
        parts = {split_named(str(key)): part for key, part in data.items()}
        if None in parts or len(parts) < len(data):
            raise InputError(f"The keys {list(data)} are not {', '.join(SPLITS)}. {_ACCEPTED}")
    elif _is_pair(data) and all(isinstance(part, tuple) and _is_pair(part) for part in data):
        parts = {"train": data[0], "test": data[1]}  # As Keras returns them.
    else:
        parts = {None: data} if test is None else {"train": data, "test": test}
    if groups is not None and len(parts) > 1:
        raise InputError("Groups guide the making of a split. Leave out either them or the split.")

    source = _joined([_read_part(part, split) for split, part in parts.items()])
    samples = source.samples
    if groups is not None:
        groups = _array(groups)
        if source.count not in (None, len(groups)):
            raise InputError(
                f"There are {source.count} images but {len(groups)} groups. Give one each."
            )
        samples = (s._replace(group=str(g)) for s, g in zip(samples, groups, strict=True))
    return replace(source, samples=samples)


def _joined(sources: list[Source]) -> Source:
    counts = [source.count for source in sources if source.count is not None]
    streams, classes = [source.samples for source in sources], sources[0].classes
    if classes and any(source.classes not in (None, classes) for source in sources):
        # Each part numbers its own classes, as two ImageFolders do, so only the names agree.
        classes = list(dict.fromkeys(name for source in sources for name in source.classes or ()))
        streams = [_renumbered(source, classes) for source in sources]
    count = sum(counts) if len(counts) == len(sources) else None
    return Source(samples=itertools.chain(*streams), count=count, classes=classes)


def _read_part(part: Any, split: str | None) -> Source:
    name = split or "data"
    if _is_pair(part):
        arrays = {f"{name}_images": _array(part[0]), f"{name}_labels": _array(part[1])}
        return read_arrays(arrays, "The data")
    if isinstance(part, DataLoader):
        part = part.dataset
    if isinstance(part, ConcatDataset):
        source = _joined([_read_part(inner, split) for inner in part.datasets])
        renamed = (s._replace(name=f"{name}[{index}]") for index, s in enumerate(source.samples))
        return replace(source, samples=renamed)
    if isinstance(part, Subset) and isinstance(part.dataset, ConcatDataset):
        whole, ends = part.dataset, part.dataset.cumulative_sizes
        owned = [
            [i - start for i in map(int, part.indices) if start <= i < end]
            for start, end in zip([0, *ends], ends, strict=False)
        ]
        if len({tuple(_class_names(inner) or ()) for inner in whole.datasets}) > 1:
            return _read_part(ConcatDataset(list(map(Subset, whole.datasets, owned))), split)
    if isinstance(part, np.ndarray | torch.Tensor):
        raise InputError(f"The images came without labels. {_ACCEPTED}")
    if (
        isinstance(part, Sized)
        and hasattr(part, "__getitem__")
        and not isinstance(part, IterableDataset)
    ):
        items, count = (_item(part, index) for index in range(len(part))), len(part)
    elif hasattr(part, "__iter__"):
        items, count = part, None
    else:
        raise InputError(f"Data cannot be read from a {type(part).__name__}. {_ACCEPTED}")
    samples = (_sample(f"{name}[{index}]", item, split) for index, item in enumerate(items))
    return Source(samples=samples, count=count, classes=_class_names(part))


def _item(dataset: Any, index: int) -> Any:
    try:
        return dataset[index]
    except (OSError, ValueError, SyntaxError) as error:  # What decoders raise on damaged files.
        return ValueError(describe(error).rstrip(".")), 0


def _is_pair(value: Any) -> bool:
    """Say whether this is (images, labels), and not a list of two samples."""
    return isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], Sized)


def _class_names(dataset: Any) -> list[str] | None:
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset  # A Subset.
    features = getattr(dataset, "features", None)  # Of a Hugging Face dataset.
    labels = (
        [f for key, f in features.items() if role_of(key) == "labels"]
        if isinstance(features, Mapping)
        else []
    )
    names = getattr(labels[0], "names", None) if labels else getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple) or getattr(dataset, "target_transform", None):
        return None
    return [str(name) for name in names]


def _renumbered(source: Source, classes: list[str]) -> Iterator[Sample]:
    numbers = [classes.index(name) for name in source.classes or classes]
    return (
        sample._replace(label=numbers[sample.label] if sample.label >= 0 else -1)
        for sample in source.samples
    )


def _sample(name: str, item: Any, split: str | None) -> Sample:
    if isinstance(item, Mapping):
        by_role = {role_of(str(key)): value for key, value in reversed(list(item.items()))}
        item = [by_role[role] for role in ("images", "labels") if role in by_role]
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise InputError(f"{name} is not a pair of an image and a label. {_ACCEPTED}")
    return Sample(name, _image(item[0]), _array(item[1]), split)


def _image(image: Any) -> Any:
    image = _array(image) if isinstance(image, torch.Tensor) else image
    return channels_last(image[None])[0] if isinstance(image, np.ndarray) else image


def _array(values: Any) -> Any:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if hasattr(values, "to_numpy"):
        return values.to_numpy()
    if isinstance(values, tuple | list):  # Of labels, or of images that may differ in size.
        entries = map(_array, values)
        return [_image(entry) if getattr(entry, "ndim", 0) > 1 else entry for entry in entries]
    return values
