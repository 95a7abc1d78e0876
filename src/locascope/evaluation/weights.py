"""How much each sample counts, in training and in a score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locascope.data.dataset import Dataset


def balanced(classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Scale (N,) weights to a mean of 1, so that each class with any weight counts the same."""
    weights = np.ones(len(classes)) if weights is None else weights
    scaled = weights / np.bincount(classes, weights).clip(min=1e-300)[classes]
    return scaled / max(scaled.mean(), 1e-300)


def effective_size(weights: np.ndarray) -> float:
    """Return the number of equal samples that are as precise as these (Kish 1965)."""
    return float(weights.sum() ** 2 / max(np.square(weights).sum(), 1e-300))


@dataclass(frozen=True)
class Weighting:
    """The weights of all samples of a dataset, from which follow those of any subset.

    Attributes:
        values: (N,) the weights, before the classes are balanced.
        cells: (N,) numbers. A subset may take more of one cell than of another, as it does of
            the counter-examples, and each cell still keeps its total weight.
        is_scored: (N,) False for a class that cannot be told apart from a confounder.
        propensities, patterns: (S, K) the targets that the confounders alone would predict, for
            each of their combinations, and (N,) which combination each sample has.
        lacks_test: the given test split has too few counter-examples, and training has enough.
    """

    classes: np.ndarray | None  # (N,), or None for numeric targets.
    values: np.ndarray
    cells: np.ndarray
    is_scored: np.ndarray
    propensities: np.ndarray | None = None
    patterns: np.ndarray | None = None
    lacks_test: bool = False

    @classmethod
    def plain(cls, dataset: Dataset) -> "Weighting":
        ones = np.ones(len(dataset))
        return cls(dataset.labels if dataset.classes else None, ones, 0 * dataset.strata, ones > 0)

    @property
    def is_adjusted(self) -> bool:
        return self.propensities is not None

    def unadjusted(self) -> "Weighting":
        """Return the weights under which a subset stands for the data as it is."""
        ones = np.ones(len(self.values))
        return replace(self, values=ones, is_scored=ones > 0, propensities=None, patterns=None)

    @cached_property
    def totals(self) -> np.ndarray:
        """The weight of each cell."""
        return np.bincount(self.cells, self.values)

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Return the (rows,) weights of a subset, with a mean of 1."""
        values, cells = self.values[rows], self.cells[rows]
        weights = values * self.totals[cells] / np.bincount(cells, values)[cells]
        return balanced(0 * cells if self.classes is None else self.classes[rows], weights)
