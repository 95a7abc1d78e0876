"""Held-out predictions, the one way in which they are scored, and the table that stores them."""

from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from locascope.evaluation.statistics import Estimate
from locascope.evaluation.weights import balanced, effective_size
from locascope.support.files import replacing
from locascope.support.output import reading_record

COLUMNS = ["id", "label", "prediction", "learner", "view", "seed", "score"]
DRAWS = 1000

# Cluster c is always resampled by column c of one matrix, which pairs every two scores. Clusters
# whose numbers differ by this prime share a column, which leaves the variance as it is.
_COLUMNS_DRAWN = 4093
_LEAST_CLUSTERS = 4  # Fewer cannot be resampled, so their samples are.
_STORED = {"clusters": "group", "spreads": "spread", "weights": "weight", "folds": "fold"}


@dataclass(frozen=True)
class Score:
    """A `value`, and (DRAWS,) others that a repeat might have found. It rests on `size` samples."""

    value: float
    draws: np.ndarray
    size: float

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.value - other.value, self.draws - other.draws, min(self.size, other.size))

    @property
    def interval(self) -> list[float]:
        return interval(self.draws, self.value)

    @property
    def estimate(self) -> Estimate:
        return Estimate(round(self.value, 4), self.interval)

    def exceeds(self, least: float, standard_errors: float) -> bool:
        return self.value >= max(least, standard_errors * self.draws.std())


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What a learner or a model said of N samples that it was not trained on.

    Attributes:
        labels, predicted: (N,) names of classes, or (N, K) numbers.
        scores: 1 or 0 for right or wrong, or else the squared error in standardised units.
        spreads: for numeric targets, the squared error of guessing their mean.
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
    weights: np.ndarray | None = None
    outputs: np.ndarray | None = None
    folds: np.ndarray | None = None

    @classmethod
    def of(
        cls, labels: np.ndarray, predicted: np.ndarray, deviations: Any = None, **others: Any
    ) -> "Predictions":
        """Numeric targets come with their (K,) `deviations`, so that all weigh alike."""
        if deviations is None:
            return cls(labels=labels, predicted=predicted, scores=labels == predicted, **others)
        centre = np.average(labels, 0, others.get("weights"))
        scores, spreads = (
            np.square((guess - labels) / deviations).mean(1) for guess in (predicted, centre)
        )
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

    def take(self, places: Any) -> "Predictions":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[places] for k, v in arrays.items() if v is not None})

    @overload
    def score(self, weights: np.ndarray | None = None, *, balance: bool = True) -> Score: ...

    @overload
    def score(
        self, weights: np.ndarray | None = None, *, by: np.ndarray, balance: bool = True
    ) -> dict[Any, Score]: ...

    def score(
        self, weights: np.ndarray | None = None, *, by: Any = None, balance: bool = True
    ) -> Score | dict[Any, Score]:
        """Return the balanced accuracy or R², or with (N,) values to go `by`, that for each value.

        (N,) `weights` take the place of its own. Without `balance`, larger classes count more.
        The draws are a Bayesian bootstrap of the clusters, which never loses a rare class.
        """
        if weights is not None:
            return replace(self, weights=weights).score(by=by, balance=balance)
        if by is not None:
            return {v: self.take(by == v).score(balance=balance) for v in np.unique(by).tolist()}
        own = np.ones(len(self)) if self.weights is None else self.weights
        if balance and self.spreads is None:
            own = balanced(pd.factorize(self.labels)[0], own)
        clusters = self.clusters
        if clusters is None or len(np.unique(clusters)) < _LEAST_CLUSTERS:
            clusters = pd.util.hash_array(self.ids.astype(object))
        used, places = np.unique(clusters % _COLUMNS_DRAWN, return_inverse=True)
        parts = own * self.scores, own if self.spreads is None else own * self.spreads
        sums = np.stack([np.bincount(places, part) for part in parts])
        above, below = np.c_[sums.sum(1), sums.astype(np.float32) @ _resamplings()[used]]
        found = above / np.maximum(below, 1e-12)
        found = found if self.spreads is None else 1 - found
        return Score(float(found[0]), found[1:], effective_size(own))

    def table(self, learner: str, view: str, seed: int = 0) -> pd.DataFrame:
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
        outputs = None if self.outputs is None else list(self.outputs.astype(np.float32))
        return pd.DataFrame(columns | {"outputs": outputs})


@cache
def _resamplings() -> np.ndarray:
    return np.random.default_rng(0).standard_exponential((_COLUMNS_DRAWN, DRAWS), np.float32)


def interval(draws: np.ndarray, estimate: float) -> list[float]:
    """Return the central 95%, widened if need be to hold the estimate."""
    low, high = np.quantile(draws, (0.025, 0.975))
    return [round(float(min(low, estimate)), 4), round(float(max(high, estimate)), 4)]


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
