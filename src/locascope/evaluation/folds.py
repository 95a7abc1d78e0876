"""Which samples train and which test, and the order in which they are taken.

No group and no copy is ever on both sides.
"""

from dataclasses import dataclass

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.splitting import choose_test
from locascope.evaluation.weights import Weighting
from locascope.support.errors import InputError
from locascope.support.seeds import derive_seed
from locascope.support.text import listed

FOLDS = 5
MOST_FOLDED = 1500  # With more samples, one split is test enough.
LEAST_TESTED = 30
MANY_CLUSTERS = 30
TRAINING = -1  # The fold of a sample that is never tested.

LEAST_A_CLASS = 5
_MOST_TESTED, _TEST_SHARE = 2000, 0.4
_MOST_EXCESS, _ANYWAY = 4, 600  # Times the second class, beyond which the commonest adds nothing.


@dataclass(frozen=True)
class Folds:
    """`rows` of a dataset in the order of taking, and the fold in which each is tested.

    The `examples` train in the first fold. Their order is not the labels' doing, so an edited label
    seldom changes the filters that are cut from the first of them.
    """

    rows: np.ndarray
    folds: np.ndarray
    examples: np.ndarray
    cautions: list[str]


def make_folds(
    dataset: Dataset,
    seed: int,
    weighting: Weighting,
    *,
    holds_out: bool = False,
    most: tuple[int | None, int | None] = (None, None),
) -> Folds:
    """Without a given split it cross-validates where one test set would be too small.

    That is so for few samples, few groups or few counter-examples, unless one `holds_out`. `most`
    limits the training and the test samples.
    """
    is_used, cautions = _testable(dataset)
    is_test = is_used & (dataset.splits == "test")
    is_train, is_made = is_used & ~is_test, dataset.is_split_made
    clean = is_test & ~np.isin(dataset.clusters, dataset.clusters[dataset.splits == "train"])
    classes, left = (len(np.unique(dataset.strata[flags])) for flags in (is_test, clean))
    if (
        weighting.lacks_test
        or clean.sum() < min(LEAST_TESTED, is_test.sum() / 2)
        or left < min(classes, max(classes / 2, 2))
    ):
        if weighting.lacks_test:
            is_used = is_train
            why = "go against the shortcut, so the scores are from within the training split"
        else:
            why = "are free of copies and groups from training, so the score is on a new split"
        cautions.append(f"Too few test samples {why}.")
        rows, hashes = np.flatnonzero(is_used), list(map(bytes, dataset.digests[is_used]))
        clean, is_made = np.zeros_like(is_used), True
        clusters = dataset.clusters[rows] if np.ptp(dataset.clusters[rows]) else rows
        clean[rows] = choose_test(dataset.strata[rows], hashes, clusters, 1 / FOLDS, seed)
        is_train = is_used & ~clean
    random = np.random.default_rng(derive_seed("draw", seed))
    if (
        dataset.classes
        and len(np.unique(dataset.labels[is_train])) < 2 <= len(np.unique(dataset.labels[is_used]))
        and is_made
    ):
        cautions.append(
            "Each class is one recording, group or set of copies, so the two cannot be told apart. "
            "The score is on samples of the very same ones, and says nothing of new ones."
        )
        clean = is_used & (random.permutation(len(dataset)) % FOLDS == 0)
        is_train, holds_out = is_used & ~clean, True
    train, test = (
        in_turns(dataset, np.flatnonzero(flags), weighting, random) for flags in (is_train, clean)
    )
    train, test = train[: most[0]], test[: min(most[1] or _MOST_TESTED, _MOST_TESTED)]
    is_scarce = weighting.is_adjusted or len(np.unique(dataset.clusters[test])) < MANY_CLUSTERS
    if (
        is_folded := is_made
        and not holds_out
        and (is_scarce or len(train) + len(test) <= MOST_FOLDED)
    ):
        train = train[: (FOLDS - 1) * _MOST_TESTED]
    if len(train) < 4 or not np.ptp(dataset.labels[train], axis=0).any():
        raise InputError(
            "At least 4 training samples are needed, with different labels. See what was "
            "understood with `locascope inspect`."
        )
    folds, share = np.r_[np.full(len(train), TRAINING), np.zeros(len(test), int)], _TEST_SHARE
    if is_folded:
        cells = np.unique(
            np.c_[dataset.strata, weighting.cells][train], axis=0, return_inverse=True
        )
        folds[: len(train)] = 1 + assign_folds(cells[1], dataset.clusters[train], FOLDS - 1, random)
        share = len(test) / len(folds) or 0.5
    turns = np.r_[np.arange(len(train)) / (1 - share), (np.arange(len(test)) + 0.5) / share]
    order = turns.argsort(kind="stable")
    examples = shuffled(dataset, train, np.random.default_rng(derive_seed("examples", seed)))
    return Folds(np.r_[train, test][order], folds[order], examples, cautions)


def assign_folds(
    strata: np.ndarray, clusters: np.ndarray, parts: int, random: np.random.Generator
) -> np.ndarray:
    """Return (N,) parts that keep each cluster whole, with the classes spread evenly."""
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


def _testable(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Flag the samples to use. Classes that are too small to test are set aside, by name."""
    is_used = dataset.splits != "val"
    if not dataset.classes:
        return is_used, []
    counts, trained = (
        np.bincount(dataset.labels[flags], minlength=len(dataset.classes))
        for flags in (is_used, dataset.splits == "train")
    )
    is_small = (counts > 0) & ((counts < LEAST_A_CLASS) | (trained == 0))
    if (
        not is_small.any()
        or counts[is_small].sum() > counts.sum() / 2
        or (~is_small & (counts > 0)).sum() < 2
    ):
        return is_used, []
    names = (f"{dataset.classes[c]!r} ({trained[c]} to train on)" for c in np.flatnonzero(is_small))
    caution = (
        f"Classes with too few samples to train and test on were set aside: {listed(names, 10)}."
    )
    return is_used & ~is_small[dataset.labels], [caution]


def shuffled(dataset: Dataset, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Order them at random by their content, so that one row more or less moves no other."""
    hashes = np.ascontiguousarray(dataset.digests[rows, :8]).view("<u8")[:, 0]
    odd = random.integers(2**64, dtype=np.uint64) | np.uint64(1)
    return rows[(hashes * odd).argsort(kind="stable")]


def in_turns(
    dataset: Dataset, rows: np.ndarray, weighting: Weighting, random: np.random.Generator
) -> np.ndarray:
    """The classes take turns. Within a class so do its groups, and counter-examples come early."""
    rows = shuffled(dataset, rows, random)
    rows = rows[ranks_within(dataset.clusters[rows]).argsort(kind="stable")]
    cells = weighting.cells[rows]
    rows = rows[((ranks_within(cells) + 0.5) / weighting.totals[cells]).argsort(kind="stable")]
    if not dataset.classes or not len(rows):
        return rows
    ranks = ranks_within(dataset.labels[rows])
    counts = np.sort(np.bincount(dataset.labels[rows], minlength=2))
    order = ranks.argsort(kind="stable")
    return rows[order][ranks[order] < max(_MOST_EXCESS * counts[-2], _ANYWAY)]
