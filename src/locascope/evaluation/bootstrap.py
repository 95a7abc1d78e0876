"""From each test sample's score to skills, with their uncertainty.

A skill is performance above the trivial baseline, scaled so that guessing is 0 and perfection 1.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DRAWS = 1000

PipelineName = tuple[str, str]  # Learner and view.


@dataclass(frozen=True)
class Evidence:
    """`draws` holds for each pipeline (DRAWS,) skills that a repeat of the probe might have found."""

    metric: str  # `balanced_accuracy`, `accuracy` or `r2`.
    baseline: float
    skills: dict[PipelineName, float]
    draws: dict[PipelineName, np.ndarray]
    tested: int  # The fewest samples that any pipeline has.

    def score(self, skill: float) -> float:
        return self.baseline + skill * (1 - self.baseline)


def bootstrap(table: pd.DataFrame, *, balanced: bool = True, trained_on: int = 0) -> Evidence:
    """Resample a table of predictions. A sample weighs the same in every pipeline, which pairs them.

    Samples of one `group` are drawn together. With `trained_on`, the draws also allow for the luck
    of that many training samples: half the error that a test on as many would have.
    """
    units = pd.factorize(table["group" if "group" in table else "id"])[0]
    spreads = table.spread.to_numpy() if "spread" in table else None
    classes = pd.factorize(table.label)[0] if balanced and spreads is None else None
    scores, random = table.score.to_numpy(np.float32), np.random.default_rng(0)
    metric = "r2" if spreads is not None else "balanced_accuracy" if balanced else "accuracy"
    baseline = 0.0 if classes is None else 1 / max(int(classes.max()) + 1, 2)
    weights = unit_weights(units.max() + 1, random)
    skills, draws = {}, {}
    pipelines = table.groupby(["learner", "view"], sort=False).indices
    for pipeline, rows in sorted(pipelines.items(), key=lambda item: item[1][0]):
        own = None if classes is None else classes[rows]
        spread = None if spreads is None else spreads[rows]
        found = (drawn_scores(weights, units[rows], scores[rows], own, spread) - baseline) / (
            1 - baseline
        )
        skills[pipeline], draws[pipeline] = float(found[0]), found[1:]
        if trained_on:  # A test without one mistake still leaves room for some.
            luck = np.hypot(found.std() * np.sqrt(len(rows) / trained_on) / 2, 1 / len(rows))
            draws[pipeline] = draws[pipeline] + luck * random.standard_normal(DRAWS)
    return Evidence(metric, baseline, skills, draws, min(map(len, pipelines.values())))


def unit_weights(count: int, random: np.random.Generator | None = None) -> np.ndarray:
    """Return (DRAWS + 1, count) weights of a Bayesian bootstrap, which never loses a rare class.

    The first row is the samples as they are.
    """
    weights = (random or np.random.default_rng(0)).standard_exponential(
        (DRAWS + 1, count), np.float32
    )
    weights[0] = 1
    return weights


def drawn_scores(
    weights: np.ndarray,
    units: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray | None = None,
    spreads: np.ndarray | None = None,
) -> np.ndarray:
    """Return (DRAWS + 1,) means of (N,) scores, in which `classes` weigh alike; or else R²."""
    own = np.ones(len(scores)) if classes is None else 1 / np.bincount(classes)[classes]
    parts = own * scores, own if spreads is None else spreads
    sums = np.stack([np.bincount(units, part, weights.shape[1]) for part in parts], 1)
    above, below = (weights @ sums.astype(np.float32)).astype(float).T
    return above / below if spreads is None else 1 - above / np.maximum(below, 1e-12)


def interval(draws: np.ndarray, estimate: float) -> list[float]:
    """Return the central 95%, widened if need be to hold the estimate."""
    low, high = np.quantile(draws, (0.025, 0.975))
    return [round(float(min(low, estimate)), 4), round(float(max(high, estimate)), 4)]
