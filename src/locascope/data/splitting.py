"""Making a test split that leaks nothing."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from locascope.matching.copies import linked
from locascope.support.errors import InputError


def choose_test(
    classes: np.ndarray, digests: Sequence[bytes], clusters: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Return (N,) bool: a share of each of the (N,) `classes`, which keeps each of the `clusters` whole.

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
