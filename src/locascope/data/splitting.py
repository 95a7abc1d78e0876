"""Making a test split that leaks nothing."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence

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
    strata = _strata(labels).tolist()
    left = Counter(strata)
    wanted = {stratum: max(1, share * count) for stratum, count in left.items()}

    def lot(unit: list[int]) -> bytes:
        return hashlib.sha256(f"{seed}/".encode() + min(digests[i] for i in unit)).digest()

    units = sorted(_units(digests, groups), key=lot)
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


def _strata(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1:
        return labels
    edges = np.quantile(labels[:, 0], np.arange(1, _NUMERIC_STRATA) / _NUMERIC_STRATA)
    return np.searchsorted(edges, labels[:, 0])


def _units(digests: Sequence[bytes], groups: Sequence[str | None]) -> list[list[int]]:
    """Return the sets of images that are tied by a copy or a group, directly or through others."""
    nodes: dict[Hashable, int] = {}  # Copies and groups are nodes too, after the images.
    count = len(digests)
    edges = [
        (index, nodes.setdefault(tie, count + len(nodes)))
        for index, ties in enumerate(zip(digests, groups, strict=True))
        for tie in filter(None, ties)
    ]
    graph = coo_array((np.ones(len(edges)), np.transpose(edges)), (count + len(nodes),) * 2)
    units: dict[int, list[int]] = {}
    for index, unit in enumerate(connected_components(graph, directed=False)[1][:count].tolist()):
        units.setdefault(unit, []).append(index)
    return list(units.values())
