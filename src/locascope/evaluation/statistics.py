"""Tests and intervals. They use scipy.special, since scipy.stats takes a second to import."""

from bisect import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np

ALARM_RATE = 0.005  # The probability that clean data sets off one check, over all its comparisons.

Z_95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% interval."""

    value: float
    interval: list[float]


def fisher(hits: Any, count: Any, other_hits: Any, others: Any) -> Any:
    """Return the one-sided p-value of `hits` among `count`, against the `others`."""
    from scipy.special import gammaln

    def log_ways(among: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)

    def tail(hits: int, count: int, other_hits: int, others: int) -> float:
        drawn = hits + other_hits
        more = np.arange(hits, min(count, drawn) + 1)
        ways = log_ways(np.array(count), more) + log_ways(np.array(others), drawn - more)
        return min(np.exp(ways - log_ways(np.array(count + others), np.array(drawn))).sum(), 1.0)

    return np.vectorize(tail, [float])(hits, count, other_hits, others)[()]


def sign_test(wins: int, losses: int) -> float:
    """Return the p-value of at least so many wins, if each were as likely as a loss."""
    from scipy.special import bdtrc

    return float(bdtrc(wins - 1, wins + losses, 0.5)) if wins else 1.0


def wilson(share: float, count: float) -> list[float]:
    """Return Wilson's 95% interval for a share of so many independent samples."""
    middle = (share * count + Z_95**2 / 2) / (count + Z_95**2)
    half_width = (
        Z_95 * np.sqrt(max(count * share * (1 - share), 0) + Z_95**2 / 4) / (count + Z_95**2)
    )
    return np.clip([middle - half_width, middle + half_width], 0, 1).round(4).tolist()


def least_share(hits: int, drawn: int, size: int) -> float:
    """Return the lower end of the exact 95% interval for the share of hits in a finite batch.

    So many were `drawn` at random from its `size`. Wilson's interval would miss too often where
    the share is near 0 or 1, or where little of the batch is left.
    """
    left = size - drawn
    unseen = bisect(range(left + 1), 0.025, key=lambda more: fisher(hits, drawn, more, left))
    return (hits + unseen) / size


def proportion(count: int, total: int) -> Estimate:
    return Estimate(round(float(count / total), 4), wilson(count / total, total))


def effective_size(weights: np.ndarray) -> float:
    """Return the number of equal samples that are as precise as these (Kish 1965)."""
    return float(weights.sum() ** 2 / max(np.square(weights).sum(), 1e-300))


def intraclass_correlation(values: np.ndarray, groups: np.ndarray, given: Any = 0) -> float:
    """Return how often two samples of a group share their value: 0 as others do, and 1 always.

    All are (N,) numbers. Only samples that agree in what is `given` are compared.
    """

    def pairs(*columns: np.ndarray) -> float:
        keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ (counts - 1))

    given = given + np.zeros(len(values), int)
    within, agreeing = pairs(given, groups), pairs(given, groups, values)
    if not within:
        return 0.0
    across = (pairs(given, values) - agreeing) / max(pairs(given) - within, 1)
    if across >= 1:  # What is given leaves nothing to vary, so it cannot be held fixed.
        return intraclass_correlation(values, groups) if np.ptp(given) else 1.0
    return float(np.clip((agreeing / within - across) / (1 - across), 0, 1))


def contingency(first: np.ndarray, second: np.ndarray, weights: Any = None) -> np.ndarray:
    """Return the (rows, columns) table of counts of two (N,) arrays of numbers from 0."""
    columns = second.max() + 1
    counts = np.bincount(first * columns + second, weights, (first.max() + 1) * columns)
    return counts.reshape(-1, columns)


def independence(first: np.ndarray, second: np.ndarray, weights: Any = None) -> float:
    """Return the p-value of the chi-squared test on two (N,) categories.

    With (N,) `weights`, a sample counts as that part of an independent one.
    """
    from scipy.special import chdtrc

    first, second = (np.unique(codes, return_inverse=True)[1] for codes in (first, second))
    counts = contingency(first, second, weights)
    if not (freedom := (len(counts) - 1) * (counts.shape[1] - 1)):
        return 1.0
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / counts.sum()
    # Two rare values that meet once would pass for a certainty, so no cell expects under one.
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected.clip(min=1)).sum()))


def area_under_curve(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return how often a positive sample outscores a negative one."""
    negatives = np.sort(scores[~is_positive])
    below, up_to = (np.searchsorted(negatives, scores[is_positive], s) for s in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(negatives))


def critical_z(comparisons: int) -> float:
    """Return the standard errors that an alarm needs, as one of so many comparisons."""
    from scipy.special import ndtri

    return float(-ndtri(ALARM_RATE / max(comparisons, 1)))
