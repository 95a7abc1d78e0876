"""The skill of every learner in a table of predictions, with its uncertainty.

A skill is a score above guessing, scaled so that guessing is 0 and perfection 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import Estimate
from locascope.evaluation.uncertainty import DRAWS, Resampled
from locascope.support.seeds import derive_seed

PipelineName = tuple[str, str]  # Learner and view.


@dataclass(frozen=True)
class Evidence:
    """`tested_over_trained` is the ratio of the samples' numbers, or 0 to allow for no training."""

    metric: str
    baseline: float
    scores: dict[PipelineName, Resampled]
    tested_over_trained: dict[PipelineName, float]

    @classmethod
    def of(cls, table: pd.DataFrame, trained_on: int = 0) -> "Evidence":
        scores, ratios = {}, {}
        for name, rows in table.groupby(["learner", "view"], sort=False):
            scores[name] = (predictions := Predictions.from_table(rows)).score()
            ratios[name] = len(rows) / trained_on if trained_on else 0
        baseline = next(iter(scores.values())).guessing
        return cls(predictions.metric, baseline, scores, ratios)

    @cached_property
    def skills(self) -> dict[PipelineName, float]:
        return {name: score.skill for name, score in self.scores.items()}

    @cached_property
    def draws(self) -> dict[PipelineName, np.ndarray]:
        """(DRAWS,) skills for each, which also allow for the luck of the training samples.

        That adds half the error of a test as large as the training set, with a floor of half a
        mistake.
        """
        found = {}
        for name, score in self.scores.items():
            ratio = self.tested_over_trained[name]
            error = np.hypot(score.draws.std() * np.sqrt(ratio) / 2, 0.5 / max(score.size, 1))
            noise = np.random.default_rng(derive_seed("widened", *name)).standard_normal(DRAWS)
            found[name] = (score.draws + error * noise - score.guessing) / (1 - score.guessing)
        return found

    def estimate(self, name: PipelineName) -> Estimate:
        return self.scores[name].estimate
