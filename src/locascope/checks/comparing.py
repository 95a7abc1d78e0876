"""Scores of held-out outputs with their intervals, and two of them on the same samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from locascope.evaluation.bootstrap import drawn_scores, interval, unit_weights
from locascope.evaluation.subset import Subset
from locascope.support.text import score_text


def scores_of(
    subset: Subset, outputs: np.ndarray, places: Any = slice(None), *, balanced: bool = True
) -> np.ndarray:
    """Return the score of (N, K) outputs at some places, and then its resamplings."""
    units = np.unique(subset.clusters[places], return_inverse=True)[1]
    if units.max() < 4:  # Too few groups to resample.
        units = np.arange(len(units))
    weights, scores = unit_weights(units.max() + 1), subset.scores(outputs[places], places)
    if subset.dataset.classes:
        return drawn_scores(weights, units, scores, subset.labels[places] if balanced else None)
    return drawn_scores(
        weights, units, scores, None, np.square(subset.targets[places].numpy()).mean(1)
    )


@dataclass(frozen=True)
class Change:
    """A score `before` and `after`, and the 95% `interval` of what is lost."""

    metric: str
    before: float
    after: float
    interval: list[float]

    @classmethod
    def of(cls, subset: Subset, before: np.ndarray, after: np.ndarray) -> "Change":
        """Each is a score with its resamplings."""
        metric = "balanced_accuracy" if subset.dataset.classes else "r2"
        lost = before - after
        return cls(
            metric,
            round(float(before[0]), 4),
            round(float(after[0]), 4),
            interval(lost[1:], lost[0]),
        )

    @property
    def lost(self) -> float:
        return round(self.before - self.after, 4)

    def text(self, first: str, second: str) -> str:
        """Say "90.0% `first` and 80.0% `second`", with the interval of the difference."""
        before, after = (score_text(self.metric, score) for score in (self.before, self.after))
        ends = [
            f"{end:+.2f}" if self.metric == "r2" else f"{100 * end:+.0f}" for end in self.interval
        ]
        unit = "" if self.metric == "r2" else " points"
        return (
            f"{before} {first} and {after} {second} (a difference of {ends[0]} to {ends[1]}{unit})"
        )
