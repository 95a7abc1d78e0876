"""How far a metric could be from what new groups would give. The group is the unit throughout."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from locascope.evaluation.metrics import Measure
from locascope.evaluation.statistics import Z_95, Estimate, effective_size, wilson

DRAWS = 1000
MIN_GROUPS = 4  # With fewer, their spread says next to nothing of a new one.

# Cluster c is always resampled by row c of one matrix, which pairs every two scores. Clusters whose
# numbers differ by this prime share a row, which leaves the variance as it is.
_ROWS_DRAWN = 4093
_PURE = 0.9  # Of the weight, in its cluster's commonest class.


@dataclass(frozen=True)
class Resampled:
    """A `value` with its 95% `interval`, and (DRAWS,) others that a repeat might have found.

    It is as precise as `size` equal samples, if they were independent.
    """

    value: float
    interval: list[float]
    draws: np.ndarray
    size: float
    guessing: float = 0

    def __sub__(self, other: "Resampled") -> "Resampled":
        value, draws = self.value - other.value, self.draws - other.draws
        return Resampled(value, interval(draws, value), draws, min(self.size, other.size))

    @property
    def estimate(self) -> Estimate:
        return Estimate(round(self.value, 4), self.interval)

    @property
    def skill(self) -> float:
        """Its lead over guessing, on a scale where perfection is 1."""
        return (self.value - self.guessing) / (1 - self.guessing)

    def exceeds(self, least: float, standard_errors: float) -> bool:
        return self.value >= max(least, standard_errors * self.draws.std())


def interval(draws: np.ndarray, estimate: float) -> list[float]:
    """Return the central 95%, widened if need be to hold the estimate."""
    low, high = np.quantile(draws, (0.025, 0.975))
    return [round(float(min(low, estimate)), 4), round(float(max(high, estimate)), 4)]


def resampled(
    measure: Measure,
    weights: np.ndarray,
    clusters: np.ndarray,
    strata: np.ndarray,
    *,
    is_share: bool,
    is_cross_validated: bool,
) -> Resampled:
    """All arrays are (N,). The metric is a mean over `strata`, in which the `weights` are balanced.

    A metric that `is_share` lies between 0 and 1. Otherwise it is an R².
    """
    from scipy.special import stdtrit

    ids, groups = np.unique(clusters, return_inverse=True)
    shares = weights / max(weights.sum(), 1e-300)
    cells = np.unique(groups * (strata.max() + 1) + strata, return_inverse=True)[1]
    # A group pulls its own class's mean towards itself, and so seems to differ less than it does.
    leverages = np.bincount(cells, shares)[cells] / np.bincount(strata, shares).clip(1e-300)[strata]
    influences = np.bincount(groups, measure.influence / np.sqrt((1 - leverages).clip(min=0.01)))
    sizes = np.bincount(groups, shares)
    # Satterthwaite's degrees of freedom, as the groups' sizes give them.
    unspent = float(sizes @ np.bincount(groups, shares * (1 - leverages)) * (sizes @ sizes))
    freedom = max(unspent / max(float(np.sum(sizes**4)), 1e-300), 1)
    # The folds train on each other's test samples, which can double the variance where little is
    # learned (Bates et al. 2023). Its part fades as the answers come to rest on the label.
    skill = np.clip((measure.value - measure.guessing) / (1 - measure.guessing), 0, 1)
    inflation = 2 - skill if is_cross_validated else 1
    variance = inflation * (influences @ influences) * (stdtrit(freedom, 0.975) / Z_95) ** 2
    size, value = effective_size(weights), measure.value
    if is_share:
        commonest = np.zeros(len(ids))
        np.maximum.at(commonest, groups, np.bincount(cells, shares)[cells])
        # Groups that all went right show no variance, so there is room for one that goes wrong. A
        # group of one class can fail whole. One of every class falls only towards guessing.
        room = (sizes @ sizes) * (1 if commonest.sum() > _PURE else 0.25)
        middle = (value + room) / (1 + 2 * room)
        count = middle * (1 - middle) / max(variance / (1 + 2 * room) ** 2 + room**2 / 2, 1e-300)
        ends = wilson(value, max(min(count, size / inflation), 1e-3))
    else:
        spread = np.sqrt(variance / max(1 - value, 1e-9) ** 2 + (sizes @ sizes) ** 2 * 4)
        ends = (1 - (1 - value) * np.exp(np.array([1, -1]) * min(Z_95 * spread, 5))).tolist()
    noise = influences.astype(np.float32) @ _normal_draws()[ids % _ROWS_DRAWN]
    draws = value + noise * _t_scales(round(min(max(freedom, 3), 200)))
    return Resampled(value, [round(end, 4) for end in ends], draws, size, measure.guessing)


@cache
def _normal_draws() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_ROWS_DRAWN, DRAWS), np.float32)


@cache
def _t_scales(freedom: int) -> np.ndarray:
    """Return (DRAWS,) factors that turn normal draws into Student's."""
    from scipy.special import chdtri

    return np.sqrt(freedom / chdtri(freedom, (np.arange(DRAWS) + 0.5) / DRAWS))
