"""Weights under which confounders say nothing of the label: one kind to train, and one to score.

Each function is given the samples of one fold, so nothing is learned from another. `strata` are
(N, confounders) numbers, and `labels` (N,) numbers.
"""

from dataclasses import dataclass

import numpy as np

from locascope.evaluation.statistics import contingency, effective_size

MIN_EFFECTIVE = 30  # Samples, in all.

_MIN_EFFECTIVE_A_CLASS, _MIN_BALANCED = 6, 10
_MAX_TOLD = 0.3  # Of the way from guessing to certainty, that confounders may still tell a class.
_PRIOR, _NO_PRIOR = 0.25, 1e-3  # Samples of every class, added to every stratum.
_MIN_KEPT = 0.5  # Of the effective samples, for exact balance to be worth its price.
_MIN_TRAINING_WEIGHT = 0.02
_UNTOUCHED = 0.95  # The effective share of samples under weights that change next to nothing.
_ROUNDS = 30


@dataclass(frozen=True)
class Covariate:
    """A confounder as the weights need it.

    Attributes:
        option: what `--adjust-for` calls it.
        values: (N,) the names of its categories.
        strata: (N,) numbers, within each of which it says no more of the label.
        factor: the place, among the label's factors, of the one that it tells.
    """

    name: str
    option: str
    values: np.ndarray
    strata: np.ndarray
    factor: int


def balanced(classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Scale (N,) weights to a mean of 1, so that each class with any weight counts the same."""
    weights = np.ones(len(classes)) if weights is None else weights
    scaled = weights / np.bincount(classes, weights).clip(min=1e-300)[classes]
    return scaled / max(scaled.mean(), 1e-300)


def propensities(strata: np.ndarray, labels: np.ndarray, prior: float = _PRIOR) -> np.ndarray:
    """Return (N, classes): how likely each class is, given the strata, if all were equally common.

    It is a logistic regression on the strata, by proportional fitting.
    """
    present, classes = np.unique(labels, return_inverse=True)
    combinations, patterns = np.unique(strata, axis=0, return_inverse=True)
    counts = contingency(patterns, classes).astype(float)
    members = [np.unique(column, return_inverse=True)[1] for column in combinations.T]
    counts += prior * (np.max(members) + 1) * counts.sum(1, keepdims=True) / len(labels)
    counts /= counts.sum(0)
    totals, table = counts.sum(1, keepdims=True), np.full(counts.shape, 1 / len(present))
    for codes in members * (_ROUNDS if len(members) > 1 else 1):
        seen, fitted = (np.zeros((codes.max() + 1, len(present))) for _ in range(2))
        np.add.at(seen, codes, counts)
        np.add.at(fitted, codes, totals * table)
        table *= (seen / fitted)[codes]
        table /= table.sum(1, keepdims=True)
    found = np.zeros((len(labels), labels.max() + 1))
    found[:, present] = table.clip(min=1e-9)[patterns]
    return found


def matching_weights(strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (N,) weights to train with. A class that dominates a stratum is lowered to the others.

    For two classes they are those of Li and Greene (2013). No exception to a shortcut is ever
    lowered. Overlap weights would drop a whole stratum for lacking one class, and with it the
    samples that teach the other classes apart there.
    """
    likely = propensities(strata, labels)
    is_met = np.ones(likely.shape, bool)
    for column in strata.T:
        is_met &= contingency(column, labels)[column] > 0
    ordered = np.sort(np.where(is_met, likely, 2), 1)
    rows, met = np.arange(len(labels)), is_met.sum(1)
    usual = np.where(met > 1, ordered[rows, (met - 1) // 2], 0)
    return (usual / likely[rows, labels]).clip(_MIN_TRAINING_WEIGHT, 1)


def overlap_weights(strata: np.ndarray, labels: np.ndarray, prior: float = _PRIOR) -> np.ndarray:
    """Return (N,) weights to score with, after Li and Li (2019).

    A sample weighs the inverse of its class's propensity, times the harmonic mean of all classes'.
    So what only one class has weighs next to nothing, and no weight has to be clipped.
    """
    present, classes = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        return np.zeros(len(labels))
    likely = propensities(strata, classes, prior)
    weights = 1 / (1 / likely).sum(1) / likely[np.arange(len(labels)), classes]
    return weights * (len(labels) / np.bincount(classes))[classes]


def scoring_weights(strata: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return (N,) overlap weights that are as exact as the samples allow, with a mean of 1 a class.

    Exact balance within each fold is unbiased, whatever a fold's learner made of the strata. Over
    all folds it is not quite: an exception is held out just where training has one fewer. Where
    even that leaves too few samples, the propensities are smoothed.
    """
    by_fold, count = np.zeros(len(labels)), len(np.unique(labels))
    for fold in np.unique(folds):
        if len(np.unique(labels[rows := folds == fold])) == count:
            by_fold[rows] = overlap_weights(strata[rows], labels[rows], _NO_PRIOR)
    best = overlap_weights(strata, labels)
    for exact in (by_fold, overlap_weights(strata, labels, _NO_PRIOR)):
        # Without any overlap all weights are tiny, and only look even.
        if exact.sum() > _MIN_KEPT * best.sum() / 2 and effective_size(
            balanced(labels, exact)
        ) >= _MIN_KEPT * effective_size(balanced(labels, best)):
            best = exact
            break
    return best * (np.bincount(labels) / np.bincount(labels, best).clip(min=1e-300))[labels]


def overlapping_classes(strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the classes that weights can make alike in the confounders: two or more, or none."""
    classes = np.flatnonzero(np.bincount(labels) >= _MIN_BALANCED)  # Tiny ones would tilt the rest.
    while len(classes) > 1:
        rows = np.isin(labels, classes)
        if not (faults := _faults(strata[rows], np.searchsorted(classes, labels[rows]))).any():
            return classes
        worst = np.argsort(-faults, kind="stable")[: max(np.count_nonzero(faults) // 4, 1)]
        classes = np.delete(classes, worst)
    return np.zeros(0, int)


def separable_classes(strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the classes that can be scored without the confounders: two or more, or none."""
    if not len(classes := overlapping_classes(strata, labels)):
        return classes
    rows, large = np.isin(labels, classes), np.count_nonzero(np.bincount(labels) >= _MIN_BALANCED)
    # If the classes that are left never met a confounder, their score says nothing about it. It is
    # still worth having where they are nearly all.
    if 3 * (large - len(classes)) > len(classes) and any(
        effective_size(balanced(labels[rows], overlap_weights(column[:, None], labels[rows])))
        > _UNTOUCHED * effective_size(balanced(labels[rows]))
        for column in strata[rows].T
    ):
        return np.zeros(0, int)
    return classes


def _faults(strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (classes,) how badly each fails: it is still told, or rests on too few samples."""
    weights, sizes = balanced(labels, overlap_weights(strata, labels)), np.bincount(labels)
    told = np.zeros(len(sizes))
    for column in strata.T:
        sums = contingency(column, labels, weights)
        shares = sums[column, labels] / sums.sum(1)[column]
        told = np.maximum(
            told, np.bincount(labels, weights * shares) / np.bincount(labels, weights)
        )
    told = (told - 1 / len(sizes)) / (1 - 1 / len(sizes))
    effective = np.bincount(labels, weights) ** 2 / np.bincount(labels, weights**2)
    is_thin = effective < np.minimum(_MIN_EFFECTIVE_A_CLASS, sizes / 2)
    faults = np.where(told > _MAX_TOLD, 1 + told, is_thin / effective)
    if not faults.any() and effective_size(weights) < min(MIN_EFFECTIVE, len(labels) / 2):
        return 1.0 * (effective == effective.min())
    return faults
