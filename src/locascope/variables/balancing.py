"""Weights under which the confounders say nothing of the label, where the data allows that.

They are the overlap weights of Li and Li (2019): a sample weighs the inverse of its class's
propensity, times the harmonic mean of all classes' propensities. So what only one class has
weighs next to nothing, and no weight has to be clipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locascope.data.dataset import Dataset
from locascope.evaluation.statistics import contingency
from locascope.evaluation.subset import Subset
from locascope.evaluation.weights import Weighting, balanced, effective_size
from locascope.variables.variable import Variable

LEAST_EFFECTIVE = 30  # Samples, in all.

_LEAST_EFFECTIVE_A_CLASS, _LEAST_BALANCED = 6, 10
_MOST_LEFT = 0.3  # Of the way from guessing to certainty, that confounders may still tell a class.
_PRIOR = 0.25  # Samples of every class, added to every stratum.
_LEAST_LEAF, _LEAST_DEVIANCE = 5, 14
_UNTOUCHED = 0.95  # The effective share of samples under weights that change next to nothing.
_ROUNDS = 30


@dataclass(frozen=True)
class Balance:
    """The `weighting`, and the classes that it cannot score. None if it can score no two.

    Of a given split, either part may lack the counter-examples: to fit against, or to test on.
    """

    weighting: Weighting | None
    unscored: np.ndarray
    can_fit: bool = False


def balance(dataset: Dataset, confounders: Sequence[Variable]) -> Balance:
    """Each part of a given split is balanced by itself, since their shortcuts may differ."""
    labels, count = dataset.strata, dataset.strata.max() + 1
    strata = np.stack([strata_within(variable, labels) for variable in confounders], 1)
    sides = np.full(len(dataset), "test") if dataset.is_split_made else dataset.given_splits
    parts = np.unique(sides, return_inverse=True)[1]
    combinations, patterns = np.unique(np.c_[parts, strata], axis=0, return_inverse=True)
    is_large = np.bincount(labels)[labels] >= _LEAST_BALANCED  # A tiny class would tilt all others.
    values, overlapping = np.ones(len(dataset)), dict[str, np.ndarray]()
    for side in np.unique(sides):
        rows = np.flatnonzero((sides == side) & is_large)
        overlapping[side], values[rows] = _overlap(strata[rows], labels[rows])
    can_fit = len(overlapping.get("train", overlapping["test"])) > 0
    side = "train" if can_fit and not len(overlapping["test"]) else "test"
    scored, is_tested = overlapping[side], (sides == side) & is_large
    unscored = np.setdiff1d(labels[is_tested], scored)
    if not len(scored):
        return Balance(None, unscored)
    # If the classes that are left never met a confounder, their score says nothing about it. It
    # is still worth having where they are nearly all.
    rows = np.flatnonzero(is_tested & np.isin(labels, scored))
    if 3 * len(unscored) > len(scored) and any(
        effective_size(_overlap(own[:, None], labels[rows])[1]) > _UNTOUCHED * len(rows)
        for own in strata[rows].T
    ):
        return Balance(None, unscored)
    # Samples of like weight make a cell, so that even a small subset has some of every cell.
    octaves = np.log2(values).clip(-3).round()
    cells = np.unique(np.c_[parts, labels, octaves], axis=0, return_inverse=True)[1]
    propensities = np.zeros((len(combinations), count))
    for part in np.unique(parts):
        if not can_fit or not len(rows := np.flatnonzero((parts == part) & is_large)):
            continue
        present, own = np.unique(labels[rows], return_inverse=True)
        used, table, _ = _propensities(strata[rows], own)
        firsts = np.unique(used, return_index=True)[1]
        propensities[np.ix_(patterns[rows[firsts]], present)] = table
    if not dataset.classes:
        targets = Subset.plain(dataset, np.arange(len(dataset))).targets.numpy()
        means = np.stack([np.bincount(labels, column) for column in targets.T], 1)
        propensities = propensities @ (means / np.bincount(labels).clip(min=1)[:, None])
    own_classes = labels if dataset.classes else None
    is_scored = ~np.isin(labels, unscored)
    weighting = Weighting(
        own_classes, values, cells, is_scored, propensities, patterns, side == "train"
    )
    return Balance(weighting, unscored, can_fit)


def _overlap(strata: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes that can be balanced, and (N,) weights with a mean of 1 in each class.

    `strata` are (N, confounders). A class that is still told by them is dropped, the worst first.
    """
    classes, values = np.unique(labels), np.ones(len(labels))
    while len(classes) > 1:
        rows = np.flatnonzero(np.isin(labels, classes))
        own = np.searchsorted(classes, labels[rows])
        patterns, table, sizes = _propensities(strata[rows], own)
        weights = balanced(own, 1 / (1 / table).sum(1)[patterns] / table[patterns, own])
        told = np.zeros(len(classes))
        for column in strata[rows].T:
            sums = contingency(column, own, weights)
            shares = sums[column, own] / sums.sum(1)[column]
            told = np.maximum(told, np.bincount(own, weights * shares) / np.bincount(own, weights))
        told = (told - 1 / len(classes)) / (1 - 1 / len(classes))
        effective = np.bincount(own, weights) ** 2 / np.bincount(own, weights**2)
        is_thin = effective < np.minimum(_LEAST_EFFECTIVE_A_CLASS, sizes / 2)
        faults = np.where(told > _MOST_LEFT, 1 + told, is_thin / effective)
        if not faults.any() and effective_size(weights) < min(LEAST_EFFECTIVE, len(rows) / 2):
            faults = effective == effective.min()
        if not faults.any():
            values[rows] = weights * (sizes / np.bincount(own, weights))[own]
            return classes, values
        worst = np.argsort(-1.0 * faults, kind="stable")[: max(np.count_nonzero(faults) // 4, 1)]
        classes = np.delete(classes, worst)
    return np.zeros(0, int), values


def _propensities(
    strata: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sample's (N,) combination of strata, their (S, K) propensities, and class sizes.

    It is a logistic regression on the strata with equally likely classes, by proportional fitting.
    """
    combinations, patterns = np.unique(strata, axis=0, return_inverse=True)
    counts, sizes = contingency(patterns, labels).astype(float), np.bincount(labels)
    levels = max(len(np.unique(column)) for column in combinations.T)
    counts += _PRIOR * levels * (counts.sum(1, keepdims=True) / len(labels))
    counts /= counts.sum(0)
    totals, table = counts.sum(1, keepdims=True), np.full(counts.shape, 1 / len(sizes))
    members = [np.unique(c, return_inverse=True)[1] for c in combinations.T]
    for codes in members * (_ROUNDS if len(members) > 1 else 1):
        seen, fitted = (np.zeros((codes.max() + 1, len(sizes))) for _ in range(2))
        np.add.at(seen, codes, counts)
        np.add.at(fitted, codes, totals * table)
        table *= (seen / fitted)[codes]
        table /= table.sum(1, keepdims=True)
    return patterns, table.clip(min=1e-9), sizes


def strata_within(variable: Variable, labels: np.ndarray) -> np.ndarray:
    """Return (N,) numbers. A range of amounts is cut again wherever it still tells the label."""
    from scipy.special import xlogy

    if variable.amounts is None:
        return variable.codes
    strata, amounts, done = np.zeros(len(labels), int), variable.amounts, 0
    order = amounts.argsort(kind="stable")
    waiting = [order[variable.codes[order] == code] for code in np.unique(variable.codes)]

    def deviance(counts: np.ndarray) -> np.ndarray:
        return -2 * xlogy(counts, counts / counts.sum(-1, keepdims=True)).sum(-1)

    while waiting:
        rows = waiting.pop()
        cuts = 1 + np.flatnonzero(np.diff(amounts[rows]) > 0)
        cuts = cuts[(cuts >= _LEAST_LEAF) & (cuts <= len(rows) - _LEAST_LEAF)]
        cuts = cuts[:: len(cuts) // 500 + 1]
        own = np.unique(labels[rows], return_inverse=True)[1]
        below = contingency(np.searchsorted(cuts, np.arange(len(rows)), "right"), own).cumsum(0)
        gains = deviance(below[-1]) - deviance(below[:-1]) - deviance(below[-1] - below[:-1])
        if gains.max(initial=0) > _LEAST_DEVIANCE + 2 * (own.max() - 1):
            waiting += np.split(rows, [cuts[gains.argmax()]])
        else:
            strata[rows], done = done, done + 1
    return strata
