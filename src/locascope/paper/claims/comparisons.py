"""An effect with its interval over seeds, and whether it lies where a claim says."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

CONFIDENCE = 0.95


class Quantity(NamedTuple):
    """Something that was measured once for each seed."""

    kind: str
    task: str
    network: str
    trained: str = "none"
    tested: str = "none"


Measurements = Mapping[Quantity, Mapping[int, float]]  # By seed.


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of quantities."""

    terms: tuple[tuple[float, Quantity], ...]

    @classmethod
    def mean_of(cls, quantities: Iterable[Quantity]) -> "Contrast":
        listed = list(quantities)
        return cls(tuple((1 / len(listed), quantity) for quantity in listed))

    def __sub__(self, other: "Contrast") -> "Contrast":
        return Contrast((*self.terms, *((-weight, quantity) for weight, quantity in other.terms)))


@dataclass(frozen=True)
class Estimate:
    effect: float
    interval: tuple[float, float] | None  # None with one seed.
    seeds: int  # The fewest that any network has.


def estimate(contrast: Contrast, measurements: Measurements) -> Estimate | None:
    """Return None if a quantity is missing.

    A network's runs with one seed share their initial weights, so its terms are summed seed by
    seed. Different networks are independent samples, combined by Welch's method.
    """
    from scipy import stats

    samples = []
    for network in dict.fromkeys(quantity.network for _, quantity in contrast.terms):
        terms = [(w, measurements.get(q, {})) for w, q in contrast.terms if q.network == network]
        if not (seeds := set.intersection(*(set(values) for _, values in terms))):
            return None
        samples.append([sum(w * values[seed] for w, values in terms) for seed in sorted(seeds)])
    effect, fewest = sum(map(statistics.fmean, samples)), min(map(len, samples))
    if fewest < 2:
        return Estimate(effect, None, fewest)
    variances = [statistics.variance(sample) / len(sample) for sample in samples]
    reach = 0.0
    if total := sum(variances):
        shares = zip(variances, samples, strict=True)
        freedom = 1 / sum((part / total) ** 2 / (len(sample) - 1) for part, sample in shares)
        reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom)) * math.sqrt(total)
    return Estimate(effect, (effect - reach, effect + reach), fewest)


@dataclass(frozen=True)
class Comparison:
    """One part of a claim: its effect lies between `low` and `high`.

    Attributes:
        unit: `points` of accuracy, an `index`, or a `ratio`, which is held as its logarithm.
        graded: it is about the levels between `none` and `full`, and counts only in a study
            that plans two seeds there.
    """

    title: str
    contrast: Contrast
    unit: str
    low: float = -math.inf
    high: float = math.inf
    graded: bool = False

    def outcome(self, found: Estimate | None) -> str:
        """`holds` if the whole interval is inside the bounds, and `fails` if it is outside."""
        if found is None or found.interval is None:
            return "undecided"
        lowest, highest = found.interval
        if self.low < lowest and highest < self.high:
            return "holds"
        return "fails" if highest <= self.low or lowest >= self.high else "undecided"


def joint_outcome(outcomes: Iterable[str]) -> str:
    """A claim fails if any of its parts does, and holds only if all do."""
    counted = set(outcomes) - {"untested"}
    if "fails" in counted:
        return "fails"
    return "holds" if counted == {"holds"} else "undecided"
