"""The three metrics, each with every sample's influence on it.

The influence is the derivative by the logarithm of a sample's weight. Summed within groups, it
gives a metric's variance over new groups, whatever the metric (the infinitesimal jackknife).
"""

from typing import NamedTuple

import numpy as np


class Measure(NamedTuple):
    """A metric's `value`, what `guessing` would give, and each sample's (N,) `influence`."""

    value: float
    guessing: float
    influence: np.ndarray


def mean_recall(classes: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> Measure:
    """Return the balanced accuracy of (N,) `hits`. With one class for all, it is the accuracy."""
    totals = np.bincount(classes, weights)
    count, totals = max(int(np.count_nonzero(totals)), 1), totals.clip(min=1e-300)
    recalls = np.bincount(classes, weights * hits) / totals
    influence = weights * (hits - recalls[classes]) / totals[classes] / count
    return Measure(float(recalls.sum() / count), 1 / max(count, 2), influence)


def r_squared(errors: np.ndarray, spreads: np.ndarray, weights: np.ndarray) -> Measure:
    """(N,) `errors` and `spreads` are squared: those of the answers, and of the targets' mean."""
    total = max(weights @ spreads, 1e-12)
    unexplained = weights @ errors / total
    return Measure(float(1 - unexplained), 0, weights * (unexplained * spreads - errors) / total)


def average_precisions(
    truth: np.ndarray, outputs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each tag's (K,) average precision and (N, K) influences. All inputs are (N, K).

    A tag that no sample with any weight has gets NaN. Ties count as in scikit-learn.
    """
    order = np.argsort(-outputs.T, 1)
    ranked, weights, truth = (np.take_along_axis(a.T, order, 1) for a in (outputs, weights, truth))
    positives, places = weights * truth, np.arange(len(outputs))
    differs = np.diff(ranked, axis=1, prepend=np.inf, append=-np.inf) != 0
    first = np.maximum.accumulate(np.where(differs[:, :-1], places, 0), 1)
    last = np.minimum.accumulate(np.where(differs[:, 1:], places, len(places))[:, ::-1], 1)[:, ::-1]
    above = np.take_along_axis(weights.cumsum(1), last, 1).clip(min=1e-300)
    precisions = np.take_along_axis(positives.cumsum(1), last, 1) / above
    totals = positives.sum(1, keepdims=True)
    values = (positives * precisions).sum(1, keepdims=True) / totals.clip(min=1e-300)

    def at_or_below(terms: np.ndarray) -> np.ndarray:
        return np.take_along_axis(terms[:, ::-1].cumsum(1)[:, ::-1], first, 1)

    slopes = positives * (precisions - values + at_or_below(positives / above))
    slopes -= weights * at_or_below(positives * precisions / above)
    influences = np.empty_like(slopes)
    np.put_along_axis(influences, order, slopes / totals.clip(min=1e-300), 1)
    return np.where(totals > 0, values, np.nan)[:, 0], influences.T


def mean_average_precision(truth: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> Measure:
    """The mean is over the tags that some sample with any weight has."""
    values, influences = average_precisions(truth, outputs, weights)
    if not (is_scored := ~np.isnan(values)).any():
        return Measure(0, 0, np.zeros(len(truth)))
    shares = (weights * truth).sum(0)[is_scored] / weights.sum(0)[is_scored]
    mean = influences[:, is_scored].mean(1)
    return Measure(float(values[is_scored].mean()), float(min(shares.mean(), 0.99)), mean)
