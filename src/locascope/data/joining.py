"""Two datasets as one, with the second read in the terms of the first."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.data.fitting import rounded
from locascope.data.source import is_number
from locascope.data.survey import MARGIN
from locascope.data.target import Target
from locascope.support.errors import InputError
from locascope.support.text import listed


def relabelled(dataset: Dataset, known: Target) -> Dataset:
    """Number its labels as `known` does. Classes or tags that this lacks come after the others."""
    target = dataset.target
    if known.targets or target.targets:
        if len(known.targets) != len(target.targets):
            raise InputError(
                f"The model is for {listed(known.names)}, but the labels of {dataset.name} are "
                f"{listed(target.names)}. Give labels of the same kind."
            )
        is_named = set(known.names) == set(target.names)
        order = [target.names.index(name) for name in known.names] if is_named else slice(None)
        labels = dataset.labels[:, order], dataset.first_labels[:, order]
        return replace(dataset, target=known, labels=labels[0], first_labels=labels[1])
    target = replace(target, names=[_spelt_as(known.names, name) for name in target.names])
    both = replace(known, names=list(dict.fromkeys([*known.names, *target.names])))
    texts, firsts = map(target.texts, (dataset.labels, dataset.first_labels))
    parsed = {text: both.parsed(text) for text in {*texts, *firsts}}
    now, first = (np.array([parsed[text] for text in column]) for column in (texts, firsts))
    return replace(dataset, target=both, labels=now, first_labels=first)


def _spelt_as(names: list[str], name: str) -> str:
    """Take Cat for cat and 1.0 for 1, unless the `names` themselves tell such apart."""

    def key(text: str) -> object:
        return float(text) if is_number(text) else text.strip().casefold()

    alike = [known for known in names if key(known) == key(name)]
    return alike[0] if len(alike) == 1 else name


def joined(first: Dataset, second: Dataset) -> Dataset:
    """The second was read under the first one's schema. Its samples train, in their groups."""
    second = relabelled(second, first.target)
    first, count = relabelled(first, second.target), len(first)
    splits = np.full(len(second), "train")
    taken = {name.partition("/")[0] for name in first.ids}
    folder = next(name for n in itertools.count(1) if (name := f"added {n}") not in taken)
    both = replace(
        first,
        ids=np.r_[first.ids, f"{folder}/" + second.ids],
        given_splits=np.r_[first.given_splits, splits],
        columns={"group": np.char.mod("%d", np.r_[first.groups, count + second.groups])},
        grouped_by=["group"] if first.grouped_by or second.grouped_by else [],
        metadata=[*first.metadata, *second.metadata],
        contents=cache(lambda: [*first.contents(), *second.contents()]),
        is_windowed=False,  # The ids still name each window.
        decoded={},
        folder=None,
        labels=np.concatenate([first.labels, second.labels]),
        first_labels=np.concatenate([first.first_labels, second.first_labels]),
        is_dropped=np.r_[first.is_dropped, second.is_dropped],
        digests=np.r_[first.digests, second.digests],
    )
    known = {"timing": first.timing} if first.axes == 1 else {}
    vars(both).update(known, _thumbnails_are_whole=False)
    small = both._read(
        range(count, len(both)), (first.thumbnails.shape[2:], "resize"), MARGIN
    ).numpy()
    both = replace(both, thumbnails=torch.cat([first.thumbnails, torch.from_numpy(rounded(small))]))
    vars(both).update(known)
    return both
