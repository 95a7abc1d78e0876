"""The one protocol: which samples train and which are tested, and how much each counts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from locascope.data.dataset import Dataset
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.uncertainty import MIN_GROUPS
from locascope.evaluation.weights import Covariate, balanced, scoring_weights

TRAINING = -1  # The fold of a sample that is never tested.
MIN_CLASS_SIZE = 5  # To be tested.

_ADDED_WEIGHT = 3


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Some `rows` of a dataset, in the order of taking. A place is a position among them.

    Attributes:
        folds: (rows,) the fold in which each is tested. No group or copy crosses it.
        clusters: (rows,) numbers that the samples of one group or set of copies share.
        is_split_given: the tested rows are the user's test split, and so never train a model.
        cells: (N,) numbers. The first rows may hold more of one cell than the data does, as of the
            exceptions to a shortcut, and weights undo that. `cell_sizes` are those to restore, if
            not the whole dataset's.
        is_added: (N,) the samples from a new source, which weigh more in training.
        covariates: the confounders that learners may be fitted against.
        separable: by a factor's place, the levels that are scored under weights against them.
        left_out: by name, why a class or a tag is in no score.
        reason: why there can be no sound score at all, if that is so.
        caveats: what a reader of any score on it must know.
    """

    dataset: Dataset
    rows: np.ndarray
    folds: np.ndarray
    clusters: np.ndarray
    cells: np.ndarray
    cell_sizes: np.ndarray | None = None
    is_added: np.ndarray | None = None
    is_split_given: bool = False
    covariates: tuple[Covariate, ...] = ()
    separable: dict[int, list[int]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    reason: str | None = None
    caveats: tuple[str, ...] = ()

    @classmethod
    def plain(
        cls, dataset: Dataset, rows: np.ndarray, clusters: np.ndarray, folds: Any = 0
    ) -> "Protocol":
        """No confounder is adjusted for. By default all rows are in one fold."""
        folds = np.zeros(len(rows), int) + folds
        return cls(dataset=dataset, rows=rows, folds=folds, clusters=clusters, cells=dataset.strata)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Any) -> "Protocol":
        taken = {name: getattr(self, name)[places] for name in ("rows", "folds", "clusters")}
        return replace(self, **taken)

    def unadjusted(self) -> "Protocol":
        """Return the one under which the rows stand for the data as it is."""
        return replace(self, covariates=(), separable={})

    @cached_property
    def tested(self) -> np.ndarray:
        return self.folds != TRAINING

    @cached_property
    def fold_numbers(self) -> list[int]:
        return np.unique(self.folds[self.tested]).tolist() or [0]

    @cached_property
    def fitted(self) -> np.ndarray:
        """The places that the final model is fitted to."""
        is_kept = ~self.dataset.is_dropped[self.rows]
        return np.flatnonzero(is_kept & ~(self.tested & self.is_split_given))

    def training(self, fold: int) -> np.ndarray:
        """Return the places that train while a fold is tested: none of it, nor a copy of that."""
        in_fold = np.zeros(len(self.dataset), bool)
        in_fold[self.rows[self.folds == fold]] = True
        is_barred = self.dataset.has_copy_among(in_fold) if self._has_bridges else in_fold
        return np.flatnonzero(~(is_barred | self.dataset.is_dropped)[self.rows])

    @cached_property
    def _has_bridges(self) -> bool:
        """Where the folds had to ignore the clusters, copies cannot be kept apart either."""
        first, second = self.dataset.clusters[self.dataset.copies.pairs].T
        return self.reason is None and bool((first != second).any())

    @cached_property
    def trained_on(self) -> int:
        return round(np.mean([len(self.training(fold)) for fold in self.fold_numbers]))

    def strata(self, factor: int, places: Any) -> np.ndarray:
        """Return (places, confounders) for one of the label's factors."""
        rows = self.rows[places]
        return np.stack([c.strata[rows] for c in self.covariates if c.factor == factor], 1)

    def sampling_weights(self, places: Any) -> np.ndarray:
        """Return (places,) weights with a mean of 1, under which they stand for the whole data."""
        cells = self.cells[self.rows[places]]
        weights = self._cell_sizes[cells] / np.bincount(cells)[cells]
        return weights / weights.mean() if len(weights) else weights

    @cached_property
    def _cell_sizes(self) -> np.ndarray:
        return np.bincount(self.cells) if self.cell_sizes is None else self.cell_sizes

    def training_weights(self, places: Any, weights: np.ndarray) -> np.ndarray:
        """Let each class count alike in training. Tags and numbers stay as they are.

        A few samples that weigh as much as a whole class would decide the penalty. So those of a
        class that is too small to test weigh as any other sample.
        """
        if self.is_added is not None:
            weights = np.where(
                self.is_added[self.rows[places]], _ADDED_WEIGHT, weights / weights.mean()
            )
        if self.dataset.target.kind == "classes":
            labels = self.dataset.labels[self.rows[places]]
            weights = balanced(labels, weights)
            is_tiny = (np.bincount(self.dataset.labels) < MIN_CLASS_SIZE)[labels]
            if 0 < is_tiny.sum() < len(is_tiny) / 2:
                weights[is_tiny] = weights[~is_tiny].mean()
        return weights / weights.mean()

    def scoring_weights(self, places: Any) -> np.ndarray:
        """Return (places, factors), with 0 for what is left out."""
        dataset, rows, folds = self.dataset, self.rows[places], self.folds[places]
        weights = self.sampling_weights(places)[:, None].repeat(len(dataset.factors), 1)
        for number, factor in enumerate(dataset.factors):
            codes, column = factor.codes[rows], weights[:, number]
            is_left_out = np.isin(factor.levels, list(self.left_out))
            column[is_left_out[codes] | (factor.name in self.left_out)] = 0
            if self.separable.get(number):
                column[~np.isin(codes, self.separable[number])] = 0
                if len(np.unique(codes[kept := column > 0])) > 1:
                    shares = np.bincount(codes, column) / np.bincount(codes, kept).clip(min=1)
                    strata = self.strata(number, places)[kept]
                    column[kept] = scoring_weights(strata, codes[kept], folds[kept])
                    column *= shares[codes]
        return weights

    @cached_property
    def _tested_weights(self) -> np.ndarray:
        return self.scoring_weights(self.tested)

    def predictions(
        self,
        outputs: np.ndarray,
        places: Any = None,
        *,
        weights: np.ndarray | None = None,
        labels: np.ndarray | None = None,
    ) -> Predictions:
        """Judge (rows, K) outputs at some `places`, by default the tested ones.

        (places, factors) `weights` and the dataset's (N, ...) `labels` replace the usual ones.
        """
        dataset, target = self.dataset, self.dataset.target
        if weights is None:
            weights = self._tested_weights if places is None else self.scoring_weights(places)
        places = self.tested if places is None else places
        rows, outputs, clusters = self.rows[places], outputs[places], self.clusters[places]
        labels = (dataset.first_labels if labels is None else labels)[rows]
        known: dict[str, Any] = {
            "ids": dataset.ids[rows],
            # There is no score on so few groups, but learners can still be compared within them.
            "clusters": clusters if self.group_count >= MIN_GROUPS else rows,
            "folds": self.folds[places],
            "outputs": outputs,
        }
        if target.kind == "numbers":
            return Predictions.of(labels, outputs, self.deviations, weights=weights, **known)
        texts, known["weights"] = target.texts(labels), weights.mean(1)
        if target.kind == "classes":
            return Predictions.of(texts, target.texts(target.decided(outputs)), **known)
        return Predictions(
            labels=texts,
            predicted=target.texts(said := target.decided(outputs)),
            scores=(said == labels).mean(1),
            truth=labels,
            tag_weights=weights,
            **known,
        )

    @cached_property
    def group_count(self) -> int:
        return len(np.unique(self.clusters))

    @cached_property
    def deviations(self) -> np.ndarray:
        """(K,) of numeric targets, by which all weigh alike. Classes and tags have 1."""
        labels = self.dataset.labels
        if not self.dataset.targets:
            return np.ones(len(self.dataset.classes))
        return np.where(np.ptp(labels, 0) > 0, labels.std(0, np.float64), 1)
