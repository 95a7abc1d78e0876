"""Dealing samples into folds, and the order in which they are taken."""

import numpy as np

from locascope.data.dataset import Dataset

FOLDS = 5
MANY_CLUSTERS = 30


def assign_folds(
    strata: np.ndarray, clusters: np.ndarray, parts: int, random: np.random.Generator
) -> np.ndarray:
    """Return (N,) parts that keep each cluster whole, with the strata spread evenly."""
    _, numbers = np.unique(clusters, return_inverse=True)
    members = np.zeros((numbers.max() + 1, strata.max() + 1), np.int32)
    np.add.at(members, (numbers, strata), 1)
    held, chosen = np.zeros((parts, members.shape[1])), np.zeros(len(members), int)
    for cluster in np.lexsort((random.random(len(members)), -members.sum(1))):
        chosen[cluster] = (held @ members[cluster] + 1e-6 * held.sum(1)).argmin()
        held[chosen[cluster]] += members[cluster]
    return chosen[numbers]


def ranks_within(keys: np.ndarray) -> np.ndarray:
    """Return (N,): how many earlier entries have the same key."""
    order = keys.argsort(kind="stable")
    ranks = np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def shuffled(dataset: Dataset, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Order them at random by their content, so that one row more or less moves no other."""
    hashes = np.ascontiguousarray(dataset.digests[rows, :8]).view("<u8")[:, 0]
    odd = random.integers(2**64, dtype=np.uint64) | np.uint64(1)
    return rows[(hashes * odd).argsort(kind="stable")]


def stratified_order(
    dataset: Dataset,
    rows: np.ndarray,
    random: np.random.Generator,
    cells: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Order the rows so that the strata take turns, and within a stratum its groups.

    Its (N,) `cells` come as often as their total of the (N,) `weights` says, so that exceptions to
    a shortcut come early.
    """
    rows = shuffled(dataset, rows, random)
    rows = rows[ranks_within(dataset.clusters[rows]).argsort(kind="stable")]
    if cells is not None:
        totals = np.bincount(cells, weights)[cells[rows]]
        rows = rows[((ranks_within(cells[rows]) + 0.5) / totals).argsort(kind="stable")]
    return rows[ranks_within(dataset.strata[rows]).argsort(kind="stable")]
