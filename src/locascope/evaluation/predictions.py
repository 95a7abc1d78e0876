"""Held-out predictions, the one way in which they are scored, and the table that stores them."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation import metrics
from locascope.evaluation.uncertainty import Resampled, resampled
from locascope.evaluation.weights import balanced
from locascope.support.files import replacing
from locascope.support.output import reading_record

COLUMNS = ["id", "label", "prediction", "learner", "view", "seed", "score"]

_STORED = {
    "clusters": "group",
    "spreads": "spread",
    "weights": "weight",
    "folds": "fold",
    "guessing": "guessing",
}


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What a learner or a model said of N samples that it was not trained on.

    Attributes:
        labels, predicted: (N,) names of classes or of tags, or (N, K) numbers.
        scores: 1 or 0 for right or wrong. For numbers the squared error in standardised units, and
            for tags the share that is right.
        spreads: for numbers, the squared error of guessing their mean.
        truth, tag_weights: for tags, (N, K): which a sample has, and how much it counts for each.
        guessing: for tags that are read from a table, what guessing scores. The `scores` there are
            pseudo-values, whose weighted mean is the mean average precision.
        clusters: numbers that the samples of one group or set of copies share.
        weights: how much each counts within its class. None where all count alike.
        outputs: (N, K) the learner's own numbers.
    """

    ids: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray | None
    scores: np.ndarray
    clusters: np.ndarray | None = None
    spreads: np.ndarray | None = None
    truth: np.ndarray | None = None
    tag_weights: np.ndarray | None = None
    guessing: np.ndarray | None = None
    weights: np.ndarray | None = None
    outputs: np.ndarray | None = None
    folds: np.ndarray | None = None

    @classmethod
    def of(
        cls, labels: np.ndarray, predicted: np.ndarray, deviations: Any = None, **others: Any
    ) -> "Predictions":
        """Numbers come with their (K,) `deviations`, and may have (N, K) `weights`."""
        if deviations is None:
            return cls(labels=labels, predicted=predicted, scores=labels == predicted, **others)
        given = others.pop("weights", None)
        weights = np.ones(labels.shape) * (1 if given is None else given.reshape(len(labels), -1))
        weights += 1e-12
        scores, spreads = (
            np.average(np.square((guess - labels) / deviations), 1, weights)
            for guess in (predicted, np.average(labels, 0, weights))
        )
        others |= {} if given is None else {"weights": weights.mean(1).round(9)}
        return cls(labels=labels, predicted=predicted, scores=scores, spreads=spreads, **others)

    @classmethod
    def from_table(cls, rows: pd.DataFrame) -> "Predictions":
        """`rows` are those of one learner under one view."""
        present = {name: rows[key].to_numpy() for name, key in _STORED.items() if key in rows}
        ids, labels, predicted, scores = (
            rows[key].to_numpy() for key in ("id", "label", "prediction", "score")
        )
        return cls(ids=ids, labels=labels, predicted=predicted, scores=scores, **present)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def metric(self) -> str:
        if self.truth is not None or self.guessing is not None:
            return "mean_average_precision"
        return "balanced_accuracy" if self.spreads is None else "r2"

    def take(self, places: Any) -> "Predictions":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[places] for k, v in arrays.items() if v is not None})

    def of_output(self, place: int, name: str) -> "Predictions | None":
        """Return those of one class, tag or numeric target. None if nothing of it counts."""
        column = slice(place, place + 1)
        if self.truth is not None and self.outputs is not None and self.tag_weights is not None:
            truth, weights = self.truth[:, column], self.tag_weights[:, column]
            if not (truth * weights).any():
                return None
            # What a tag's precision rests on is the samples that have it, and about as many others.
            counting = balanced(truth[:, 0].astype(int), weights[:, 0])
            outputs = self.outputs[:, column]
            return replace(
                self, truth=truth, outputs=outputs, tag_weights=weights, weights=counting
            )
        if self.spreads is not None and self.predicted is not None:
            known = {key: getattr(self, key) for key in ("ids", "clusters", "folds", "weights")}
            return Predictions.of(self.labels[:, column], self.predicted[:, column], 1, **known)
        part = self.take(self.labels == name)
        return part if len(part) and (part.weights is None or part.weights.any()) else None

    def measure(self, *, balance: bool = True) -> metrics.Measure:
        """Without `balance`, larger classes count more."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        if self.truth is not None and self.outputs is not None and self.tag_weights is not None:
            return metrics.mean_average_precision(self.truth, self.outputs, self.tag_weights)
        if self.spreads is not None:
            return metrics.r_squared(self.scores, self.spreads, weights)
        found = metrics.mean_recall(self._strata(balance), self.scores.astype(float), weights)
        return found if self.guessing is None else found._replace(guessing=float(self.guessing[0]))

    def score(self, *, balance: bool = True) -> Resampled:
        """Return the metric with its uncertainty over the clusters."""
        clusters, strata = self.clusters, self._strata(balance)
        if clusters is None:
            clusters = pd.util.hash_array(self.ids.astype(object))
        return resampled(
            self.measure(balance=balance),
            balanced(strata, self.weights),
            clusters,
            strata,
            is_share=self.spreads is None,
            is_cross_validated=self.folds is not None and bool(np.ptp(self.folds)),
        )

    def table(
        self, learner: str, view: str, seed: int = 0, *, with_outputs: bool = True
    ) -> pd.DataFrame:
        """Return its rows of `predictions.parquet`."""

        def column(values: np.ndarray | None) -> Any:
            if values is None or values.ndim < 2:
                return values
            return (
                values[:, 0].astype(float) if values.shape[1] == 1 else list(values.astype(float))
            )

        cells = self.ids, column(self.labels), column(self.predicted), learner, view, seed
        columns = dict(zip(COLUMNS, (*cells, self.scores.astype(np.float32)), strict=True))
        stored = {key: getattr(self, name) for name, key in _STORED.items()}
        columns |= {key: values for key, values in stored.items() if values is not None}
        if self.truth is not None and self.weights is not None:
            value, guessing, influence = self.measure()
            pseudo_values = value + influence * self.weights.sum() / self.weights.clip(min=1e-300)
            columns |= {"score": pseudo_values, "guessing": guessing}
        outputs = None
        if with_outputs and self.outputs is not None:
            outputs = list(self.outputs.astype(np.float32))
        return pd.DataFrame(columns | {"outputs": outputs})

    def _strata(self, balance: bool) -> np.ndarray:
        if balance and self.metric == "balanced_accuracy":
            return pd.factorize(self.labels)[0]
        return np.zeros(len(self), int)


def write_predictions(folder: Path, table: pd.DataFrame) -> None:
    with replacing(folder / "predictions.parquet") as temporary:
        table.to_parquet(temporary, index=False)


def read_predictions(folder: Path) -> pd.DataFrame:
    """An audit from before there was this table gets one without rows."""
    if not (path := folder / "predictions.parquet").exists():
        return pd.DataFrame(columns=COLUMNS)
    with reading_record(path, "Run the command again."):
        return pd.read_parquet(path)


def classes_of(table: pd.DataFrame) -> pd.Series:
    """Return each row's class, or for numeric targets the fifth of the first that it is in."""
    if "spread" not in table:
        return table.label.rename("class")
    first = table.label.map(lambda label: np.ravel(label)[0])
    return pd.qcut(first, 5, duplicates="drop").rename("class")
