"""From each test image's score to skills, with their uncertainty over seeds and images.

A skill is performance above the trivial baseline, scaled so that guessing is 0 and perfection 1.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DRAWS = 2000

ArmName = tuple[str, str]  # Learner and view.


@dataclass(frozen=True)
class Evidence:
    """`draws` holds for each arm (DRAWS,) skills that a repeat of the probe might have found."""

    metric: str  # `balanced_accuracy`, `accuracy` or `r2`.
    baseline: float
    skills: dict[ArmName, float]
    draws: dict[ArmName, np.ndarray]
    test_images: int

    def score(self, skill: float) -> float:
        return self.baseline + skill * (1 - self.baseline)


def bootstrap(table: pd.DataFrame, *, balanced: bool = True, trained_on: int = 0) -> Evidence:
    """Every learner, view and seed in the predictions must have the same images, in one order.

    Images of one `group` are drawn together. With `trained_on`, the draws also allow for the luck
    of that many training images: half the error that a test on as many would have.
    """
    scores = {
        arm: rows.score.to_numpy().reshape(rows.seed.nunique(), -1)
        for arm, rows in table.groupby(["learner", "view"], sort=False)
    }
    random, count = np.random.default_rng(0), next(iter(scores.values())).shape[1]
    images, is_numeric = table[:count], "spread" in table
    metric, baseline, weights = "r2" if is_numeric else "accuracy", 0.0, np.full(count, 1 / count)
    if balanced and not is_numeric:
        present, strata, sizes = np.unique(images.label, return_inverse=True, return_counts=True)
        metric, baseline = "balanced_accuracy", 1 / max(len(present), 2)
        weights = 1 / (sizes[strata] * len(present))
    # Row 0 is the test split as it is. The others reweigh its images: a Bayesian bootstrap, which
    # never loses a rare class. All arms share it, so that their differences are paired.
    reweighed = random.standard_exponential((DRAWS + 1, count), dtype=np.float32)
    if "group" in table:
        reweighed = reweighed[:, pd.factorize(images.group)[0]]
    reweighed[0] = 1
    reweighed *= weights
    reweighed /= reweighed.sum(1, keepdims=True)

    def skill(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not is_numeric:
            return (rows @ values.T - baseline) / (1 - baseline)
        spread = images.spread.to_numpy()
        return 1 - (rows @ values.T) / np.maximum(rows @ spread, 1e-12)[:, None]

    by_seed = {arm: skill(values, reweighed[:1])[0] for arm, values in scores.items()}
    variances = {arm: values.var(ddof=1) for arm, values in by_seed.items() if len(values) > 1}
    # Two or three seeds can agree by luck, so no arm counts as steadier than the typical one.
    typical = float(np.median(list(variances.values()))) if variances else 0.0
    freedom = max(sum(len(values) - 1 for values in by_seed.values()), 1)
    skills, draws = {}, {}
    for arm, values in scores.items():
        over_images = skill(values.mean(0, keepdims=True), reweighed)[:, 0]
        error = np.sqrt(max(variances.get(arm, 0.0), typical) / len(values))
        skills[arm] = float(over_images[0])
        draws[arm] = over_images[1:] + error * random.standard_t(freedom, DRAWS)
        if trained_on:  # A test without one mistake still leaves room for some.
            luck = np.hypot(over_images.std() * np.sqrt(count / trained_on) / 2, 1 / count)
            draws[arm] += luck * random.standard_normal(DRAWS)
    return Evidence(metric, baseline, skills, draws, count)


def interval(draws: np.ndarray, estimate: float) -> list[float]:
    """Return the central 95%, widened if need be to hold the estimate."""
    low, high = np.quantile(draws, (0.025, 0.975))
    return [round(float(min(low, estimate)), 4), round(float(max(high, estimate)), 4)]
