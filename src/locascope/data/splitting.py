"""Making a test split that leaks nothing."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from locascope.matching.copies import Copies, linked
from locascope.support.errors import InputError

# Copies join samples into a cluster until it holds this share of a class, or this many of it.
_MAX_CLASS_SHARE, _ALWAYS_JOINED = 0.2, 10


def choose_test(
    classes: np.ndarray, digests: Sequence[bytes], clusters: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Return (N,) bool: a share of each of the (N,) `classes`, in whole `clusters`.

    The draw depends on the samples' content, not on their order or names.
    """
    strata = classes.tolist()
    left = Counter(strata)
    wanted = {stratum: max(1, share * count) for stratum, count in left.items()}

    def lot(unit: list[int]) -> bytes:
        return hashlib.sha256(f"{seed}/".encode() + min(digests[i] for i in unit)).digest()

    members: dict[int, list[int]] = {}
    for index, number in enumerate(clusters.tolist()):
        members.setdefault(number, []).append(index)
    units = sorted(members.values(), key=lot)
    if len(units) < 2:
        raise InputError(
            "No test split can be made, since all samples are copies of one or in one group. "
            "Add others, or choose a finer --group, or none."
        )
    in_test = np.zeros(len(classes), bool)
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


def clusters_of(count: int, *columns: np.ndarray) -> np.ndarray:
    """Return (count,) numbers, equal for rows that share a value, directly or through others."""
    pairs = [np.empty((0, 2), int)]
    for values in columns:
        _, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
        pairs.append(np.stack([firsts[numbers], np.arange(count)], 1)[values != ""])
    return linked(np.concatenate(pairs), count)


def joined_by_copies(groups: np.ndarray, copies: Copies, classes: np.ndarray) -> np.ndarray:
    """Return (N,) clusters: the `groups`, joined wherever `copies` link them.

    A copy of a copy need not be alike, and such chains can swallow a class, which then could not be
    both trained on and tested. In those the closest pairs are joined first, up to a limit. The
    pairs that still bridge two clusters are for each split to keep apart.
    """
    whole = clusters_of(len(groups), groups, copies.sets)
    limits = np.maximum(_MAX_CLASS_SHARE * np.bincount(classes), _ALWAYS_JOINED)
    cells, counts = np.unique(whole * len(limits) + classes, return_counts=True)
    swollen = cells[counts > limits[cells % len(limits)]] // len(limits)
    pairs = copies.pairs[np.argsort(-copies.agreement, kind="stable")]
    is_kept = ~np.isin(whole[pairs[:, 0]], swollen)
    if is_kept.all():
        return whole
    from scipy.cluster.hierarchy import DisjointSet

    members, sets = defaultdict[int, Counter[int]](Counter), DisjointSet(groups.tolist())
    for group, label in zip(groups.tolist(), classes.tolist(), strict=True):
        members[group][label] += 1
    for place in np.flatnonzero(~is_kept):
        first, second = (sets[group] for group in groups[pairs[place]].tolist())
        both = members[first] + members[second]
        if first != second and all(count <= limits[label] for label, count in both.items()):
            sets.merge(first, second)
            members[sets[first]], is_kept[place] = both, True
    return clusters_of(len(groups), groups, linked(pairs[is_kept], len(groups)))
