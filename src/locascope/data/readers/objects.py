"""Data that is already in Python: arrays, tensors, DataFrames and torch `Dataset`s."""

from collections.abc import Mapping, Sized
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset

from locascope.data.decoding.decode import decode
from locascope.data.loaded import Data
from locascope.data.options import LoadOptions
from locascope.data.readers.arrays import read_arrays, role_of
from locascope.data.readers.axes import channels_last
from locascope.data.readers.frames import read_frame
from locascope.data.source import SPLITS, Sample, Source, part_named, split_named
from locascope.support.errors import InputError, describe
from locascope.support.files import scratch_folder

_HELD_BYTES = 1 << 30  # Of a Dataset's items. Further ones are fetched again, or put on disk.
_ACCEPTED = (
    "Give a path, (images, labels), a DataFrame, a torch Dataset of (image, label) pairs, or a "
    "dict of those under 'train' and 'test'."
)


def read_object(
    data: Any, options: LoadOptions, cleanup: ExitStack, labels: Any, test: Any, group: Any
) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, Data):
        return _read_loaded(data)
    groups = None if isinstance(group, str) else group
    if labels is not None:
        data = (data, labels)
    if isinstance(data, Mapping) and any(role_of(str(key)) for key in data):
        if test is not None:
            raise InputError("Put the test split in the dict, as x_test and y_test.")
        arrays = {str(key): as_array(value) for key, value in data.items()}
        if groups is not None:
            arrays["train_groups" if "train" in map(split_named, arrays) else "groups"] = as_array(
                groups
            )
        return read_arrays(arrays, "The dict", options.axes)
    if isinstance(data, Mapping):
        parts = {part_named(str(key)): part for key, part in data.items()}
        if None in parts or len(parts) < len(data):
            raise InputError(f"The keys {list(data)} are not {', '.join(SPLITS)}. {_ACCEPTED}")
    elif _is_pair(data) and all(isinstance(part, tuple) and _is_pair(part) for part in data):
        parts = {"train": data[0], "test": data[1]}  # As Keras returns them.
    else:
        parts = {None: data} if test is None else {"train": data, "test": test}
    if groups is not None and len(parts) > 1:
        raise InputError("Groups guide the making of a split. Leave out either them or the split.")

    source = _joined([_read_part(part, split, options, cleanup) for split, part in parts.items()])
    if groups is None:
        return source
    if len(groups := as_array(groups)) != len(source.samples):
        raise InputError(
            f"There are {len(source.samples)} images but {len(groups)} groups. Give one each."
        )
    pairs = zip(source.samples, groups, strict=True)
    return replace(
        source, samples=[s._replace(columns={**s.columns, "group": str(g)}) for s, g in pairs]
    )


def _read_loaded(data: Data) -> Source:
    known, samples = data.source, []
    rows = {} if known is None else {name: row for row, name in enumerate(known.ids)}
    columns = {} if known is None else known.columns
    for split, part in data.splits.items():
        images = np.moveaxis(part.images.numpy(), 1, -1)
        for name, image, label in zip(part.ids, images, part.labels.numpy(), strict=True):
            cells = {key: values[rows[name]] for key, values in columns.items() if name in rows}
            samples.append(Sample(name, image, label, split, None, cells))
    omissions = [] if known is None else known.omissions
    said_again = [*omissions, *([] if known is None else known.group_notes)]
    notes = [note for note in data.notes if note not in said_again]
    return Source(
        samples=samples,
        classes=data.classes or None,
        label_columns=data.targets,
        notes=notes,
        account=[e for e in known.account if e.kind != "samples" or not e.is_used] if known else [],
        warnings=omissions,
        kind=data.target.kind,
        channels=known.metadata[0].names if known else (),
        units=known.metadata[0].units if known else (),
    )


def _joined(sources: list[Source]) -> Source:
    parts, classes = [source.samples for source in sources], sources[0].classes
    if classes and any(source.classes not in (None, classes) for source in sources):
        # Each part numbers its own classes, as two ImageFolders do, so only the names agree.
        classes = list(dict.fromkeys(name for source in sources for name in source.classes or ()))
        parts = [_renumbered(source, classes) for source in sources]
    samples = [sample for part in parts for sample in part]
    account = [entry for source in sources for entry in source.account]
    return replace(sources[0], samples=samples, classes=classes, account=account)


def _read_part(part: Any, split: str | None, options: LoadOptions, cleanup: ExitStack) -> Source:
    name = split or "data"
    if _is_pair(part):
        labels, headings = part[1], list(map(str, getattr(part[1], "columns", ())))
        if asked := [heading for heading in options.label if heading in headings]:
            labels, headings = labels.iloc[:, list(map(headings.index, asked))], asked
        arrays = {f"{name}_images": as_array(part[0]), f"{name}_labels": as_array(labels)}
        source = read_arrays(arrays, "The data", options.axes)
        return replace(source, label_columns=headings) if headings[1:] or asked else source
    if hasattr(part, "iloc") and hasattr(part, "columns"):
        return read_frame(part, split, options)
    if isinstance(part, DataLoader):
        part = part.dataset
    if isinstance(part, ConcatDataset):
        source = _joined([_read_part(inner, split, options, cleanup) for inner in part.datasets])
        renamed = [s._replace(name=f"{name}[{index}]") for index, s in enumerate(source.samples)]
        return replace(source, samples=renamed)
    if isinstance(part, Subset) and isinstance(part.dataset, ConcatDataset):
        whole, ends = part.dataset, part.dataset.cumulative_sizes
        owned = [
            [i - start for i in map(int, part.indices) if start <= i < end]
            for start, end in zip([0, *ends], ends, strict=False)
        ]
        if len({tuple(_class_names(inner) or ()) for inner in whole.datasets}) > 1:
            return _read_part(
                ConcatDataset(list(map(Subset, whole.datasets, owned))), split, options, cleanup
            )
    if isinstance(part, np.ndarray | torch.Tensor):
        raise InputError(f"The images came without labels. {_ACCEPTED}")
    is_indexed = isinstance(part, Sized) and hasattr(part, "__getitem__")
    if is_indexed := is_indexed and not isinstance(part, IterableDataset):
        items = (_item(part, index) for index in range(len(part)))
    elif hasattr(part, "__iter__"):
        items = part
    else:
        raise InputError(f"Data cannot be read from a {type(part).__name__}. {_ACCEPTED}")
    samples, held, folder = [], 0, None
    for index, item in enumerate(items):
        sample = _sample(f"{name}[{index}]", item, split, options.axes)
        image = sample.content
        held += (
            4 * image.width * image.height
            if isinstance(image, Image.Image)
            else getattr(image, "nbytes", 0)
        )
        if held > _HELD_BYTES and is_indexed:
            sample = sample._replace(content=partial(_again, part, index, options.axes))
        elif held > _HELD_BYTES:
            folder = folder or cleanup.enter_context(scratch_folder())
            np.save(path := folder / f"{index}.npy", decode(image).values)
            sample = sample._replace(content=partial(np.load, path))
        samples.append(sample)
    classes = _class_names(part)
    if classes and hasattr(_label_feature(part), "feature"):  # A list of the Hub's class labels.
        samples = [s._replace(label=frozenset(classes[k] for k in s.label)) for s in samples]
        return Source(samples=samples, classes=classes, kind="tags")
    return Source(samples=samples, classes=classes)


def _item(dataset: Any, index: int) -> Any:
    try:
        return dataset[index]
    except (OSError, ValueError, SyntaxError) as error:  # What decoders raise on damaged files.
        return ValueError(describe(error).rstrip(".")), 0


def _again(dataset: Any, index: int, axes: int | None) -> Any:
    return _sample("", _item(dataset, index), None, axes).content


def _is_pair(value: Any) -> bool:
    """Say whether this is (images, labels), and not a list of two samples."""
    return isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], Sized)


def _class_names(dataset: Any) -> list[str] | None:
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset  # A Subset.
    feature = _label_feature(dataset)
    feature = getattr(feature, "feature", feature)
    names = getattr(feature, "names", None) if feature else getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple) or getattr(dataset, "target_transform", None):
        return None
    return [str(name) for name in names]


def _label_feature(dataset: Any) -> Any:
    """Of a Hugging Face dataset."""
    features = getattr(dataset, "features", None)
    return _by_role(features).get("labels") if isinstance(features, Mapping) else None


def _by_role(item: Mapping[Any, Any]) -> dict[str | None, Any]:
    tags = {"labels": item["tags"]} if "tags" in item else {}
    return tags | {role_of(str(key)): value for key, value in reversed(list(item.items()))}


def _renumbered(source: Source, classes: list[str]) -> list[Sample]:
    if source.kind == "tags":  # They are names already.
        return source.samples
    numbers = [classes.index(name) for name in source.classes or classes]
    return [s._replace(label=numbers[s.label] if s.label >= 0 else -1) for s in source.samples]


def _sample(name: str, item: Any, split: str | None, axes: int | None) -> Sample:
    columns = {}
    if isinstance(item, Mapping):
        by_role = _by_role(item)
        plain = {key: value for key, value in item.items() if isinstance(value, str | int | float)}
        columns = {str(k): str(v) for k, v in plain.items() if role_of(str(k)) in (None, "groups")}
        item = [by_role[role] for role in ("images", "labels") if role in by_role]
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise InputError(f"{name} is not a pair of an image and a label. {_ACCEPTED}")
    image = as_array(item[0]) if isinstance(item[0], torch.Tensor) else item[0]
    image = channels_last(image[None], axes)[0] if isinstance(image, np.ndarray) else image
    return Sample(name, image, as_array(item[1]), split, None, columns)


def as_array(values: Any) -> Any:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if hasattr(values, "toarray"):  # Sparse.
        return values.toarray()
    if hasattr(values, "to_numpy"):
        return values.to_numpy()
    if isinstance(values, tuple | list):  # Of labels, or of images that may differ in size.
        return list(map(as_array, values))
    return values
