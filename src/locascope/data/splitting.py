"""Making a test split that leaks nothing."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from locascope.support.errors import InputError

_NUMERIC_STRATA = 5


def choose_test(
    labels: np.ndarray,
    digests: Sequence[bytes],
    groups: Sequence[str | None],
    *,
    share: float,
    seed: int,
) -> np.ndarray:
    """Return (N,) bool: a stratified share, with duplicates and groups each on one side.

    The draw depends on the images' content, not on their order or names.
    """
    strata = strata_of(labels).tolist()
    left = Counter(strata)
    wanted = {stratum: max(1, share * count) for stratum, count in left.items()}

    def lot(unit: list[int]) -> bytes:
        return hashlib.sha256(f"{seed}/".encode() + min(digests[i] for i in unit)).digest()

    members: dict[int, list[int]] = {}
    for index, number in enumerate(tied(digests, groups).tolist()):
        members.setdefault(number, []).append(index)
    units = sorted(members.values(), key=lot)
    if len(units) < 2:
        raise InputError(
            "No test split can be made, since all images are copies of one or in one group. "
            "Add images, or choose a finer group."
        )
    in_test = np.zeros(len(labels), bool)
    for unit in units:
        counts = Counter(strata[index] for index in unit).items()
        # Taking the unit must bring the test split nearer to its target, in squares.
        nearer = sum(count * (2 * wanted[stratum] - count) for stratum, count in counts) > 0
        if nearer and all(count < left[stratum] for stratum, count in counts):
            in_test[unit] = True
            for stratum, count in counts:
                wanted[stratum] -= count
                left[stratum] -= count
    if not in_test.any():  # Every group is larger than the share.
        in_test[min(units, key=len)] = True
    return in_test


def strata_of(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1:
        return labels
    edges = np.quantile(labels[:, 0], np.arange(1, _NUMERIC_STRATA) / _NUMERIC_STRATA)
    return np.searchsorted(edges, labels[:, 0])


def tied(*ties: Sequence[Hashable]) -> np.ndarray:
    """Return (N,) numbers that are equal for images that share a tie, directly or through others.

    Each argument has one value for each image, or None.
    """
    count, nodes = len(ties[0]), dict[Hashable, int]()  # Ties are nodes too, after the images.
    edges = [
        (index, nodes.setdefault((kind, tie), count + len(nodes)))
        for kind, values in enumerate(ties)
        for index, tie in enumerate(values)
        if tie not in (None, "")
    ]
    return linked(np.array(edges, int).reshape(-1, 2), count + len(nodes))[:count]


def linked(pairs: np.ndarray, count: int) -> np.ndarray:
    """Return (count,) numbers of the components that (M, 2) pairs of indices join."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1]


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def parted(labels: np.ndarray, groups: np.ndarray, parts: int) -> list[Fold]:
    """Return up to `parts` stratified folds that keep each group whole."""
    from sklearn.model_selection import StratifiedGroupKFold

    if (distinct := len(np.unique(groups))) < 2:
        raise InputError(
            "No images can be set aside, since all are copies of one or in one group. "
            "Add images, or choose a finer group."
        )
    strata = strata_of(labels)
    if np.bincount(strata).max() < (parts := min(parts, distinct)):
        strata = np.zeros_like(strata)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        found = StratifiedGroupKFold(parts, shuffle=True, random_state=0).split(
            strata, strata, groups
        )
        return [Fold(*fold) for fold in found if len(fold[0]) and len(fold[1])]
