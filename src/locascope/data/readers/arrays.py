"""Arrays of images and of labels, by the names that Keras, MedMNIST and others give them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from locascope.data.source import Sample, Source, split_named, words_of
from locascope.support.errors import InputError
from locascope.support.text import listed

_ROLES = {
    **dict.fromkeys(("x", "images", "image", "imgs", "img", "data", "inputs"), "images"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
    **dict.fromkeys(("groups", "group"), "groups"),
}
_CLASS_NAMES = ("classes", "class_names", "label_names")
_UNNAMED = {"arr_0": "images", "arr_1": "labels"}  # What `np.savez(file, x, y)` calls them.


def role_of(key: str) -> str | None:
    """Say whether a name such as "x_train" is that of images, labels, groups or class names."""
    if key.casefold() in _CLASS_NAMES:
        return "classes"
    roles = {_ROLES[word] for word in words_of(key) if word in _ROLES}
    if key in _UNNAMED:
        return _UNNAMED[key]
    return next((role for role in ("groups", "labels", "images") if role in roles), None)


def channels_last(images: np.ndarray) -> np.ndarray:
    """View (N, H, W), (N, C, H, W) or (N, H, W, C) as the last. The shorter end is C."""
    if images.ndim == 3:
        return images[..., None]
    if images.ndim != 4:
        raise InputError(
            f"Images of shape {images.shape[1:]} have no height and width. Reshape them to "
            "(height, width), (channels, height, width) or (height, width, channels). Volumes, "
            "videos and signals are not read: take slices, frames or spectrograms."
        )
    _, first, middle, last = images.shape
    if min(first, last) > 4 and first != last and middle in (first, last):
        channels_first = middle == last  # Many bands: the two equal sides are the image's.
    else:
        channels_first = first <= last
    return images.transpose(0, 2, 3, 1) if channels_first else images


def read_arrays(arrays: Mapping[str, Any], origin: str) -> Source:
    parts: dict[str | None, dict[str, str]] = {}
    classes = None
    for key in arrays:
        if (role := role_of(key)) == "classes":
            classes = [_text(name) for name in np.asarray(arrays[key]).ravel().tolist()]
        elif role and parts.setdefault(split_named(key), {}).setdefault(role, key) != key:
            raise InputError(
                f"{origin} has both {parts[split_named(key)][role]!r} and {key!r}, and either "
                f"could be the {role}. Keep one."
            )
    whole = {split: keys for split, keys in parts.items() if {"images", "labels"} <= keys.keys()}
    if not whole or ("train" in parts and "train" not in whole):
        raise InputError(
            f"{origin} holds {listed(arrays, 8) or 'nothing'}, but no images with their labels. "
            "Name the arrays x_train, y_train, x_test and y_test, or images and labels."
        )
    used = {key for keys in whole.values() for key in keys.values()}
    unused = [key for key in arrays if key not in used and role_of(key) != "classes"]
    streams, count = [], 0
    for split, keys in whole.items():
        values = {role: arrays[key] for role, key in keys.items()}
        for role, key in keys.items():
            if len(values[role]) != len(values["images"]):
                raise InputError(
                    f"{origin} has {len(values['images']):,} images in {keys['images']!r} but "
                    f"{len(values[role]):,} entries in {key!r}. Give one for each image."
                )
        streams.append(_samples(keys["images"], split, **values))
        count += len(values["images"])
    return Source(
        samples=itertools.chain(*streams),
        count=count,
        classes=classes,
        notes=[f"Arrays that were not used: {listed(unused)}."] if unused else [],
    )


def _samples(
    key: str, split: str | None, images: Any, labels: Any, groups: Any = None
) -> Iterator[Sample]:
    images = channels_last(images) if isinstance(images, np.ndarray) else images
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        group = None if groups is None else _text(groups[index])
        yield Sample(f"{key}[{index}]", image, label, split, group)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
