"""The one test of whether a variable, held out, predicts the label."""

from dataclasses import dataclass

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.source import ROW_ORDER
from locascope.evaluation.adjusted import NOT_CHECKED
from locascope.evaluation.folds import FOLDS, ranks_within
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import (
    ALARM_RATE,
    Estimate,
    contingency,
    critical_z,
    fisher,
    independence,
    intraclass_correlation,
)
from locascope.evaluation.uncertainty import MIN_GROUPS
from locascope.evaluation.weights import balanced
from locascope.variables.variable import Variable

# Cohen's h between the shares of a class and of the others that a variable points to. This is his
# medium effect: 62% against 38%, or 6% against none.
LEAST_EFFECT = 0.5

_LEAST_ODDS = 1.5  # By which a value must raise the odds of a class, to point to it.
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Association:
    """A variable that tells some `classes`, which are levels of the label's `factor` at this place.

    Attributes:
        accuracy: the balanced accuracy of the variable alone, held out.
        is_pointed: (N,) whether a sample is of such a class, and has a value that points to it.
        elsewhere: the share of the other classes that has such values.
    """

    variable: Variable
    factor: int
    classes: np.ndarray
    accuracy: Estimate
    is_pointed: np.ndarray
    elsewhere: float


def independent_units(dataset: Dataset) -> np.ndarray:
    """Return (N,) numbers. Samples that share one are no independent evidence.

    Stretches of rows are far longer than what makes neighbours alike, and so are no such unit.
    """
    clusters = dataset.clusters
    has_groups = len(np.unique(clusters)) >= MIN_GROUPS and ROW_ORDER not in dataset.grouped_by
    return clusters if has_groups else dataset.copies.sets


def effective_counts(first: np.ndarray, second: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return (N,): the part of an independent sample that each is, in a test of two categories.

    That is one over Moulton's design effect: a group counts once if both are constant within it,
    and in full if either varies there as it does elsewhere.
    """
    if (sizes := np.bincount(units)[units]).max(initial=0) < 2:
        return np.ones(len(units))
    shared = intraclass_correlation(first, units, second)
    return 1 / (1 + (sizes - 1) * shared * intraclass_correlation(second, units, first))


def training_rows(dataset: Dataset) -> np.ndarray:
    """A shortcut is what a model could learn, so a given test split has no say in finding one."""
    return np.flatnonzero((dataset.given_splits == "train") | dataset.is_split_made)


def association(
    variable: Variable,
    dataset: Dataset,
    comparisons: int,
    among: np.ndarray | None = None,
    factor: int = 0,
    within: np.ndarray | None = None,
) -> Association | None:
    """Return None unless it tells a class both clearly and beyond luck, as one of `comparisons`.

    Only the classes `among` some may count, and only the samples `within` (N,) bool.
    """
    every = dataset.factors[factor].codes
    rows, count = training_rows(dataset), every.max() + 1
    rows = rows[(variable.values[rows] != NOT_CHECKED) & (True if within is None else within[rows])]
    rows = np.random.default_rng(0).permutation(rows)[: _MOST_CELLS // count]
    is_group = variable.name in dataset.grouped_by
    units = (dataset.copies.sets if is_group else independent_units(dataset))[rows]
    codes, labels = variable.codes[rows], every[rows]
    if not len(rows) or independence(codes, labels) * comparisons >= ALARM_RATE:
        return None
    counted = effective_counts(codes, labels, units)
    if independence(codes, labels, counted) * comparisons >= ALARM_RATE:
        return None
    # Each sample is judged by the table of values and classes in the other folds.
    weights, count = balanced(labels), labels.max() + 1
    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    own = codes * FOLDS + (ranks_within(labels[firsts]) % FOLDS)[numbers]
    table = contingency(codes, labels, weights) + 1 / count
    held_out = table[codes] - contingency(own, labels, weights)[own]
    present = len(np.unique(labels))

    def points(sums: np.ndarray) -> np.ndarray:
        return sums * (present - 1) >= _LEAST_ODDS * (sums.sum(1, keepdims=True) - sums)

    flags, members = points(held_out), labels[:, None] == np.arange(count)
    sizes, hits = members.sum(0), (flags & members).sum(0)
    others, other_hits = len(rows) - sizes, (flags & ~members).sum(0)
    effects = _arc(hits / sizes.clip(min=1)) - _arc(other_hits / others.clip(min=1))
    counts = (np.round(n * counted.mean()) for n in (hits, sizes, other_hits, others))
    classes = np.flatnonzero(
        (effects >= LEAST_EFFECT) & (fisher(*counts) * count < 10 * ALARM_RATE)
    )
    if not len(classes := classes if among is None else np.intersect1d(classes, among)):
        return None
    telling = np.zeros((variable.codes.max() + 1, every.max() + 1), bool)
    telling[: len(table), classes] = points(table)[:, classes]
    is_pointed = telling[variable.codes, every] & (variable.values != NOT_CHECKED)
    is_other = ~np.isin(labels, classes)
    elsewhere = telling[codes[is_other]].any(1).mean() if is_other.any() else 0
    predictions = Predictions.of(labels, held_out.argmax(1), ids=rows, clusters=units)
    return Association(
        variable, factor, classes, predictions.score().estimate, is_pointed, float(elsewhere)
    )


def detectable_share(dataset: Dataset, comparisons: int, most: int | None = None) -> float | None:
    """Return the share of a usual class on which a value that no other class has would show.

    That is with a power of 80%, among at `most` so many samples. None if not even all would.
    """
    rows = training_rows(dataset)
    labels, count = dataset.strata[rows], dataset.strata.max() + 1
    sizes = np.bincount(np.unique(dataset.copies.sets[rows] * count + labels) % count)
    sizes = sizes[sizes > 0].clip(max=(most or len(rows)) / np.count_nonzero(sizes))
    usual = np.median(sizes)
    if usual == sizes.sum():
        return None
    error = np.sqrt(1 / usual + 1 / (sizes.sum() - usual))
    effect = max(LEAST_EFFECT, (critical_z(comparisons) + 0.84) * error)
    return float(np.sin(effect / 2) ** 2) if effect < 2 else None


def _arc(shares: np.ndarray) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(shares))
