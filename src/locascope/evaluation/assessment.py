"""A model's answers in detail: what it confuses, each class's precision, ROC and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from locascope.data.target import Target

_BINS, _CURVE_POINTS = 10, 200


@dataclass(frozen=True)
class Assessment:
    """`labels` and `decided` are in the target's form.

    `values` are (N, K) probabilities or numbers. Under the (N,) `weights` the samples stand
    for their data.
    """

    target: Target
    labels: np.ndarray
    decided: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def is_right(self) -> np.ndarray:
        """(N,) bool. With tags, all of a sample's must be."""
        return (self.labels == self.decided).reshape(len(self.labels), -1).all(1)

    @property
    def accuracy(self) -> float | None:
        if self.target.targets:
            return None
        return round(float(np.average(self.is_right, weights=self.weights)), 4)

    @property
    def confusion(self) -> np.ndarray:
        """(K, K) counts, by the label (down) and the answer (across). It is for classes."""
        count = len(self.target.names)
        return np.bincount(self.labels * count + self.decided, None, count**2).reshape(count, count)

    def by_class(self) -> list[dict[str, Any]]:
        """Return a row for each class, tag or numeric target. What cannot be measured is None."""
        from sklearn import metrics

        weights, rows = self.weights, []
        for place, name in enumerate(self.target.names):
            truth, values = self.target.encoded(self.labels)[:, place], self.values[:, place]
            row: dict[str, Any] = {"class": name}
            if self.target.targets:
                row["r2"] = (
                    metrics.r2_score(truth, values, sample_weight=weights)
                    if np.ptp(truth)
                    else None
                )
                row["mean_absolute_error"] = np.average(np.abs(values - truth), weights=weights)
            else:
                given = self.target.encoded(self.decided)[:, place]
                row |= {"count": int(truth.sum()), "recall": _share(given, weights * truth)}
                row |= {"precision": _share(truth, weights * given)}
                row["specificity"] = _share(1 - given, weights * (1 - truth))
                measures = {
                    "auc": metrics.roc_auc_score,
                    "average_precision": metrics.average_precision_score,
                }
                for key, measure in measures.items():
                    row[key] = (
                        measure(truth, values, sample_weight=weights) if np.ptp(truth) else None
                    )
            rows.append(
                {
                    k: round(float(v), 4) if isinstance(v, float | np.floating) else v
                    for k, v in row.items()
                }
            )
        return rows

    def roc_curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return the false and the true positive rates of each class against the rest."""
        from sklearn.metrics import roc_curve

        curves = {}
        for name, truth, values in zip(
            self.target.names, self.target.encoded(self.labels).T, self.values.T, strict=True
        ):
            if np.ptp(truth):
                false, true, _ = roc_curve(truth, values, sample_weight=self.weights)
                kept = np.unique(np.linspace(0, len(false) - 1, _CURVE_POINTS).astype(int))
                curves[name] = false[kept], true[kept]
        return curves

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return for each tenth of the probabilities its weight, its mean, and the true share.

        They are those of the answer, or for tags those of every tag.
        """
        if self.target.kind == "classes":
            claimed, true = self.values[np.arange(len(self.values)), self.decided], self.is_right
            weights = self.weights
        else:
            claimed, true = self.values.ravel(), self.labels.ravel()
            weights = self.weights.repeat(self.values.shape[1])
        bins = (claimed * _BINS).astype(int).clip(max=_BINS - 1)
        totals, claims, truths = (np.bincount(bins, weights * v, _BINS) for v in (1, claimed, true))
        used = totals > 0
        return totals[used], claims[used] / totals[used], truths[used] / totals[used]

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between a probability and how often it comes true."""
        if self.target.targets:
            return None
        totals, claimed, true = self.calibration()
        return round(float(np.average(np.abs(claimed - true), weights=totals)), 4)


def _share(flags: np.ndarray, weights: np.ndarray) -> float | None:
    return float(flags @ weights / weights.sum()) if weights.any() else None
