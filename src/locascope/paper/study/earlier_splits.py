"""The splits that earlier formats made. Studies of formats 1 and 2 did not store theirs."""

import itertools
from collections.abc import Iterator

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.data.paths import path_columns
from locascope.data.splitting import choose_test, clusters_of
from locascope.data.survey import hash_of
from locascope.evaluation.folds import ranks_within


def earlier_fingerprints(dataset: Dataset) -> Iterator[str]:
    """Yield those that formats 3 and 4 may have given it, whose groups were not today's."""
    if dataset.options.group is None:
        of_paths = {} if dataset.is_windowed else path_columns(list(dataset.ids), dataset.classes)
        known = {**dataset.columns, **of_paths}
        for count in (0, 1, 2):
            for columns in itertools.combinations(known.values(), count):
                yield dataset.fingerprint_with(clusters_of(len(dataset), *columns))
    # Format 4 kept rows together in five blocks, each with a fifth of every class.
    splits = np.unique(dataset.given_splits, return_inverse=True)[1] * (not dataset.is_split_made)
    keys = splits + 3 * dataset.strata
    blocks = splits * 5 + ranks_within(keys) * 5 // np.bincount(keys)[keys]
    yield dataset.fingerprint_with(clusters_of(len(dataset), blocks))


def earlier_splits(dataset: Dataset, data: Data) -> Iterator[np.ndarray]:
    """Yield the (N,) splits that it may have been. `data` is all of it, at the study's size.

    It was drawn from the images at that size, and tied only exact copies and one column of groups.
    """
    by_id = {
        name: hash_of(image)
        for split in data.splits.values()
        for name, image in zip(split.ids, split.images.numpy(), strict=True)
    }
    hashes, options = [by_id[name] for name in dataset.ids], dataset.options
    copies = np.array([lot.hex() for lot in hashes])
    for columns in ([], *([dataset.columns[name]] for name in dataset.grouped_by)):
        clusters = clusters_of(len(dataset), copies, *columns)
        if len(np.unique(clusters)) > 1:
            yield np.where(
                choose_test(dataset.strata, hashes, clusters, options.test_share, options.seed),
                "test",
                dataset.given_splits,
            )
