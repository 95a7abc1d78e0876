"""A dataset as tensors of one size, split for training and testing."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from locascope.data.provenance import provenance_of, record
from locascope.data.target import Classes, Numbers, Tags, Target
from locascope.support.errors import InputError
from locascope.support.seeds import generator_for

if TYPE_CHECKING:
    from locascope.data.dataset import Dataset

Normalization = tuple[Sequence[float], Sequence[float]]  # Each channel's mean and deviation.


@dataclass(frozen=True, eq=False)
class Split:
    """`images` is uint8 (N, C, *axes). `labels` is int64 (N,) for classes, or float32 (N, K).

    Tags are 0 or 1 there. Each of the `ids` is a path below the data's folder, or an array and an
    index.
    """

    images: Tensor
    labels: Tensor
    ids: Sequence[str] = ()

    def take(self, rows: Any) -> "Split":
        """Return the images at these indices."""
        rows = torch.as_tensor(rows, dtype=torch.int64)
        ids = [self.ids[row] for row in rows.tolist()] if self.ids else ()
        return Split(record(self.images[rows], provenance_of(self.images)), self.labels[rows], ids)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Split({len(self)} images of {tuple(self.images.shape[1:])})"

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for values in (self.images, self.labels):
            digest.update(f"{tuple(values.shape)} {values.dtype}".encode())
            digest.update(values.contiguous().numpy().data)
        return digest.hexdigest()

    def sample(
        self, count: int | None, seed: int = 0, *, balanced: bool = False, tags: Tags | None = None
    ) -> "Split":
        """Draw at most `count` images: the classes in proportion, or with `balanced` equally.

        If the labels are `tags`, each image goes by its rarest.
        """
        if count is None or count >= len(self):
            return self
        strata = (
            torch.from_numpy(tags.strata(self.labels.numpy() > 0).codes) if tags else self.labels
        )
        order = drawing_order(strata, seed, balanced=balanced)
        return self.take(order[:count].sort().values)


def refuse_tags(target: Target, what: str) -> None:
    if isinstance(target, Tags):
        raise InputError(
            f"{what} needs one label for each sample, and this data has tags. Take one against the "
            f"rest with --label TAG, such as --label {shlex.quote(target.names[0])} (label in "
            "Python and study files)."
        )


def drawing_order(labels: Tensor, seed: int, *, balanced: bool) -> Tensor:
    """Return a random order in which every prefix has the classes in proportion, or equally."""
    order = torch.randperm(len(labels), generator=generator_for("sample", seed))
    if labels.is_floating_point():
        return order
    labels, place = labels[order], torch.empty(len(labels))
    for label in labels.unique():  # Spread each class evenly from 0 to 1.
        members = labels == label
        size = int(members.sum())
        place[members] = torch.arange(size) / (len(labels) if balanced else size)
    return order[place.argsort(stable=True)]


@dataclass(frozen=True)
class Outline:
    """The sizes of a dataset: enough to plan a study without its images."""

    name: str
    shape: tuple[int, ...]
    train: int
    test: int
    outputs: int
    numeric: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Data:
    """Images and labels, split for training and testing.

    Attributes:
        classes: the name of each class or tag; empty where the targets are numeric.
        has_tags: an image has any number of the `classes`.
        targets: the name of each numeric target.
        val: the validation split, if the source had one. No study trains or tests on it.
        notes: what was done to the source, such as resizing and splitting.
        skipped: each unreadable image that was left out on request, with the cause.
        is_cifar: the paper's normalisation applies, and not the training split's own.
        source: what it was loaded from, which knows its groups and its other columns.
    """

    name: str
    train: Split
    test: Split
    val: Split | None = None
    classes: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    has_tags: bool = False
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    is_cifar: bool = False
    source: "Dataset | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, split in self.splits.items():
            if not split.ids:
                ids = [f"{name}[{index}]" for index in range(len(split))]
                object.__setattr__(self, name, replace(split, ids=ids))

    @property
    def shape(self) -> tuple[int, ...]:
        """The channels, and a side for each axis."""
        return tuple(self.train.images.shape[1:])

    @property
    def target(self) -> Target:
        if not self.classes:
            return Numbers(self.targets)
        return (Tags if self.has_tags else Classes)(self.classes)

    @property
    def splits(self) -> dict[str, Split]:
        named = {"train": self.train, "val": self.val, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    @property
    def outline(self) -> Outline:
        outputs = len(self.classes or self.targets)
        sizes = len(self.train), len(self.test)
        return Outline(self.name, self.shape, *sizes, outputs, numeric=not self.classes)

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the pixels and labels, whatever file they came from."""
        return hashlib.sha256(f"{self.train.digest} {self.test.digest}".encode()).hexdigest()

    @cached_property
    def channel_statistics(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The mean and deviation of each channel of the training images, on a scale of 0 to 1."""
        counts = torch.zeros(self.shape[0], 256, dtype=torch.float64)
        for images in self.train.images.split(1024):
            for channel, histogram in enumerate(counts):
                histogram += images[:, channel].flatten().bincount(minlength=256)
        shares, levels = counts / counts.sum(1, keepdim=True), torch.arange(256).double() / 255
        mean = shares @ levels
        deviation = (shares * (levels - mean[:, None]) ** 2).sum(1).sqrt()
        deviation[deviation < 1e-4] = 1  # A constant channel has nothing to scale.
        # Rounded, since they enter the identity of a run and must agree between machines.
        return (
            tuple(round(value, 5) for value in mean.tolist()),
            tuple(round(value, 5) for value in deviation.tolist()),
        )

    def sample(self, train: int | None, test: int | None, seed: int = 0) -> "Data":
        """Return a stratified subset with at most these numbers of images."""
        tags = Tags(self.classes) if self.has_tags else None
        smaller_train = self.train.sample(train, seed, tags=tags)
        smaller_test = self.test.sample(test, seed, tags=tags)
        if smaller_train is self.train and smaller_test is self.test:
            return self
        note = (
            f"A random subset: {len(smaller_train):,} of {len(self.train):,} training and "
            f"{len(smaller_test):,} of {len(self.test):,} test images."
        )
        return replace(self, train=smaller_train, test=smaller_test, notes=(*self.notes, note))
