"""Small tests and intervals. They spare a command the second that importing scipy.stats takes."""

import math

import numpy as np

ALARM_RATE = 0.005  # The chance that clean data sets off one kind of test, over all its tries.


def fisher(hits: int, count: int, other_hits: int, others: int) -> float:
    """Return the chance of at least `hits` among `count`, were the `others` no different."""
    everyone, flagged = int(count + others), int(hits + other_hits)

    def ways(total: int, chosen: int) -> float:
        return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

    tail = range(int(hits), min(int(count), flagged) + 1)
    logs = (ways(count, k) + ways(others, flagged - k) - ways(everyone, flagged) for k in tail)
    return min(sum(map(math.exp, logs)), 1.0)


def sign_test(wins: int, losses: int) -> float:
    """Return the chance of at least so many wins, were each as likely as a loss."""
    count = int(wins + losses)
    return sum(math.comb(count, k) for k in range(int(wins), count + 1)) / 2**count


def share_of(count: float, total: float) -> tuple[float, list[float]]:
    """Return a share with Wilson's 95% interval."""
    share, z2 = count / total, 1.959964**2
    middle = (count + z2 / 2) / (total + z2)
    reach = math.sqrt(z2 * (total * share * (1 - share) + z2 / 4)) / (total + z2)
    return round(float(share), 4), [
        round(float(end), 4) for end in (middle - reach, middle + reach)
    ]


def association(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return Cramér's V of two (N,) categories, less its bias, and the chance of as much."""
    from scipy.special import chdtrc

    rows, columns = (np.unique(values, return_inverse=True)[1] for values in (first, second))
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    if not (freedom := (len(counts) - 1) * (counts.shape[1] - 1)):
        return 0.0, 1.0
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / len(rows)
    # Two rare values that meet once would pass for a certainty, so no cell expects under one.
    statistic = float(((counts - expected) ** 2 / expected.clip(min=1)).sum())
    strength = math.sqrt(max(statistic - freedom, 0) / len(rows) / (min(counts.shape) - 1))
    return strength, float(chdtrc(freedom, statistic))


def area_under_curve(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return how often a positive sample outscores a negative one."""
    negatives = np.sort(scores[~is_positive])
    ranks = sum(np.searchsorted(negatives, scores[is_positive], side) for side in ("left", "right"))
    return float(np.mean(ranks) / 2 / len(negatives))
