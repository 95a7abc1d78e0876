"""Arrays of images and of labels, by the names that Keras, MedMNIST and others give them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from locascope.data.account import left_out, used
from locascope.data.readers.axes import channels_last, settled_axes
from locascope.data.source import Sample, Source, part_named, words_of
from locascope.support.encodings import text_of
from locascope.support.errors import InputError
from locascope.support.text import listed

_ROLES = {
    **dict.fromkeys(("x", "images", "image", "imgs", "img", "data", "inputs"), "images"),
    **dict.fromkeys(("signals", "signal", "volumes", "volume", "voxels"), "images"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
    **dict.fromkeys(("groups", "group"), "groups"),
}
_CLASS_NAMES = ("classes", "class_names", "label_names", "tag_names")
_CHANNEL_NAMES = ("channels", "channel_names", "ch_names")
_USES = {
    "images": "as the samples",
    "labels": "as the label",
    "groups": "for groups and checks only",
}
_UNNAMED = {"arr_0": "images", "arr_1": "labels"}  # What `np.savez(file, x, y)` calls them.


def role_of(key: str) -> str | None:
    """Say whether a name such as "x_train" is that of images, labels, groups or class names."""
    if key.rpartition("/")[2].casefold() in _CLASS_NAMES:
        return "classes"
    roles = {_ROLES[word] for word in words_of(key) if word in _ROLES}
    if key in _UNNAMED:
        return _UNNAMED[key]
    return next((role for role in ("groups", "labels", "images") if role in roles), None)


def read_arrays(
    arrays: Mapping[str, Any], origin: str, axes: int | None, *, is_matlab: bool = False
) -> Source:
    """Other arrays with an entry for each sample become its columns."""
    parts: dict[str | None, dict[str, str]] = {}
    classes = None
    roles = {key: role_of(key) for key in arrays}
    if "labels" not in roles.values():
        roles |= {key: "labels" for key in arrays if "tags" in words_of(key)}
    for key, role in roles.items():
        if role == "classes":
            classes = [_text(name) for name in np.asarray(arrays[key]).ravel().tolist()]
        elif role and parts.setdefault(part_named(key), {}).setdefault(role, key) != key:
            raise InputError(
                f"{origin} has both {parts[part_named(key)][role]!r} and {key!r}, and either "
                f"could be the {role}. Keep one."
            )
    whole = {split: keys for split, keys in parts.items() if {"images", "labels"} <= keys.keys()}
    if not whole or ("train" in parts and "train" not in whole):
        raise InputError(
            f"{origin} holds {listed(arrays, 8) or 'nothing'}, but no images with their labels. "
            "Name the arrays x_train, y_train, x_test and y_test, or images and labels."
        )
    unused = {key for key in arrays if role_of(key) != "classes"}
    samples, account = (
        [],
        used("arrays", "as the names of the labels", [k for k in arrays if k not in unused]),
    )
    for split, keys in whole.items():
        shapes = {getattr(arrays[keys[role]], "shape", role) for role in ("images", "labels")}
        if len(shapes) == 1 and len(shape := shapes.pop()) > 1 and "label" not in keys["labels"]:
            raise InputError(
                f"{origin} has {keys['images']!r} and {keys['labels']!r} of one shape, {shape}, as "
                "channels or masks are. Stack channels in one array, and call the labels `labels`."
            )
        images, labels = by_sample(arrays[keys["images"]], arrays[keys["labels"]], is_matlab)
        columns = {"group": arrays[keys["groups"]]} if "groups" in keys else {}
        for key in [
            k for k in arrays if not roles[k] and k not in _CHANNEL_NAMES and part_named(k) == split
        ]:
            if np.shape(arrays[key]) in ((len(images),), (len(images), 1), (1, len(images))):
                name = "_".join(w for w in words_of(key.rpartition("/")[2]) if not part_named(w))
                columns[name], unused = np.ravel(arrays[key]), unused - {key}
                account += used("arrays", "for groups and checks only", [key])
        for role, values in (("labels", labels), ("groups", columns.get("group", labels))):
            if len(values) != len(images):
                raise InputError(
                    f"{origin} has {len(images):,} images in {keys['images']!r} but "
                    f"{len(values):,} entries in {keys[role]!r}. Give one for each image."
                )
        texts = {name: list(map(_text, values)) for name, values in columns.items()}
        samples += [
            Sample(
                f"{keys['images']}[{row}]",
                content,
                label,
                split,
                None,
                {n: t[row] for n, t in texts.items()},
            )
            for row, (content, label) in enumerate(
                zip(_contents(images, axes), labels, strict=True)
            )
        ]
        unused -= set(keys.values())
        for role, key in keys.items():
            account += used("arrays", _USES[role], [key])
    channels: tuple[str, ...] = ()
    for key, names in channel_names_in(arrays).items():
        if np.shape(samples[0].content)[-1:] == (len(names),):
            channels, unused = names, unused - {key}
            account += used("arrays", "as the names of the channels", [key])
    note = f"Arrays that were not used: {listed(sorted(unused))}."
    account += left_out("arrays", "as of no known role", sorted(unused), note=note)
    return Source(samples=samples, classes=classes, account=account, channels=channels)


def channel_names_in(arrays: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    return {
        key: tuple(map(_text, np.ravel(arrays[key]))) for key in _CHANNEL_NAMES if key in arrays
    }


def by_sample(images: Any, labels: Any, is_matlab: bool) -> tuple[Any, Any]:
    """MATLAB counts samples along the last axis, in its labels too."""
    first, last = len(images), getattr(images, "shape", [0])[-1]
    if hasattr(labels, "shape") and (labels := np.asarray(labels)).ndim == 2:
        is_turned = len(labels) != first and labels.shape[1] in (first, last)
        labels = labels.T if is_turned and (len(labels) != last or is_matlab) else labels
    if (
        last == len(labels)
        and np.ndim(images) > 1
        and (first != last or (is_matlab and _is_rougher_last(images)))
    ):
        images = np.moveaxis(np.asarray(images), -1, 0)
    return images, labels


def _is_rougher_last(images: np.ndarray) -> bool:
    """Where both ends fit, neighbours differ most along the axis of the samples."""
    first, last = (
        np.abs(
            np.diff(images.take(range(min(len(images), 8)), axis).astype(float), axis=axis)
        ).mean()
        for axis in (0, -1)
    )
    return bool(last > 0.9 * first)


def _contents(images: Any, axes: int | None) -> Any:
    """Return each sample as (*axes, C). One of an array that is still on disk is read on demand."""
    if isinstance(images, list) or getattr(images, "dtype", None) == np.dtype(object):
        return [channels_last(x[None], axes)[0] if isinstance(x, np.ndarray) else x for x in images]
    axes = axes or settled_axes(np.asarray(images[:200]))
    if isinstance(images, np.ndarray):
        if images.dtype == np.uint8 and images[:200].max(initial=0) <= 1 == images.max(initial=0):
            images = images.view(bool)  # Yes and no, and not the two darkest of 256 levels.
        return channels_last(images, axes)
    return [partial(_one, images, row, axes) for row in range(len(images))]


def _one(images: Any, row: int, axes: int) -> np.ndarray:
    return channels_last(images[row : row + 1], axes)[0]


def _text(value: Any) -> str:
    value = np.ravel(value)[0] if isinstance(value, np.ndarray) and value.size == 1 else value
    is_whole = isinstance(value, float) and value.is_integer()
    return (
        text_of(value, "a name")
        if isinstance(value, bytes)
        else str(int(value) if is_whole else value)
    )
