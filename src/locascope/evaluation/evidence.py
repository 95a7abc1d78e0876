"""The skill of every learner in a table of predictions, with its uncertainty.

A skill is a score above guessing, scaled so that guessing is 0 and perfection 1.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import DRAWS, Predictions, Score
from locascope.evaluation.statistics import Estimate
from locascope.support.seeds import derive_seed

PipelineName = tuple[str, str]  # Learner and view.


@dataclass(frozen=True)
class Evidence:
    metric: str  # `balanced_accuracy` or `r2`.
    baseline: float
    scores: dict[PipelineName, Score]

    @classmethod
    def of(cls, table: pd.DataFrame, trained_on: int = 0) -> "Evidence":
        """With `trained_on`, the draws also allow for the luck of that many training samples."""
        scores = {}
        for name, rows in table.groupby(["learner", "view"], sort=False):
            score = Predictions.from_table(rows).score()
            scores[name] = widened(score, len(rows) / trained_on, *name) if trained_on else score
        if "spread" in table:
            return cls("r2", 0, scores)
        return cls("balanced_accuracy", 1 / max(table.label.nunique(), 2), scores)

    @property
    def skills(self) -> dict[PipelineName, float]:
        return {k: (s.value - self.baseline) / (1 - self.baseline) for k, s in self.scores.items()}

    @property
    def draws(self) -> dict[PipelineName, np.ndarray]:
        """(DRAWS,) skills for each."""
        return {k: (s.draws - self.baseline) / (1 - self.baseline) for k, s in self.scores.items()}

    def estimate(self, name: PipelineName) -> Estimate:
        return bounded(self.scores[name], self.metric)


def widened(score: Score, tested_over_trained: float = 0, *name: str) -> Score:
    """Add half the error of a test as large as the training set, and room for one more mistake."""
    error = np.hypot(score.draws.std() * np.sqrt(tested_over_trained) / 2, 0.5 / score.size)
    noise = np.random.default_rng(derive_seed("widened", *name)).standard_normal(DRAWS)
    return Score(score.value, score.draws + error * noise, score.size)


def bounded(score: Score, metric: str) -> Estimate:
    """No score is above 1, and no accuracy below 0."""
    low, high = score.interval
    return Estimate(round(score.value, 4), [low if metric == "r2" else max(low, 0), min(high, 1)])
