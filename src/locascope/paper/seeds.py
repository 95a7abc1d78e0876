"""What varies from seed to seed."""

import statistics
from collections.abc import Sequence


def mean_and_half_width(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean, and how far its 95% t interval reaches either way: 0 for one value."""
    from scipy import stats

    if len(values) < 2:
        return float(values[0]), 0.0
    error = statistics.stdev(map(float, values)) / len(values) ** 0.5
    return statistics.fmean(values), float(stats.t.ppf(0.975, len(values) - 1)) * error
