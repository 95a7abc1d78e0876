"""Tests and intervals. Importing scipy.stats is slow, so each does it when it is called."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ALARM_RATE = 0.005  # The probability that clean data sets off one check, over all its comparisons.


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% interval."""

    value: float
    interval: list[float]


def fisher(hits: Any, count: Any, other_hits: Any, others: Any) -> Any:
    """Return the one-sided p-value of `hits` among `count`, against the `others`."""
    from scipy.stats import hypergeom

    return hypergeom.sf(hits - 1, count + others, hits + other_hits, count)


def sign_test(wins: int, losses: int) -> float:
    """Return the p-value of at least so many wins, if each were as likely as a loss."""
    from scipy.stats import binom

    return float(binom.sf(wins - 1, wins + losses, 0.5))


def proportion(count: int, total: int) -> Estimate:
    """The interval is Wilson's."""
    from scipy.stats import binomtest

    ends = binomtest(int(count), int(total)).proportion_ci(method="wilson")
    return Estimate(round(float(count / total), 4), [round(float(end), 4) for end in ends])


def contingency(first: np.ndarray, second: np.ndarray, weights: Any = None) -> np.ndarray:
    """Return the (rows, columns) table of counts of two (N,) arrays of numbers from 0."""
    columns = second.max() + 1
    counts = np.bincount(first * columns + second, weights, (first.max() + 1) * columns)
    return counts.reshape(-1, columns)


def independence(first: np.ndarray, second: np.ndarray) -> float:
    """Return the p-value of the chi-squared test on two (N,) categories."""
    from scipy.special import chdtrc

    counts = contingency(*(np.unique(own, return_inverse=True)[1] for own in (first, second)))
    if not (freedom := (len(counts) - 1) * (counts.shape[1] - 1)):
        return 1.0
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / len(first)
    # Two rare values that meet once would pass for a certainty, so no cell expects under one.
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected.clip(min=1)).sum()))


def area_under_curve(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return how often a positive sample outscores a negative one."""
    from scipy.stats import rankdata

    positives, negatives = is_positive.sum(), (~is_positive).sum()
    return float((rankdata(scores)[is_positive].mean() - (positives + 1) / 2) / negatives)


def critical_z(comparisons: int) -> float:
    """Return the standard errors that an alarm needs, as one of so many comparisons."""
    from scipy.special import ndtri

    return float(-ndtri(ALARM_RATE / max(comparisons, 1)))
