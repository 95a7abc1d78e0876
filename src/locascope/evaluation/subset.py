"""Fitting features to labels on every fold, and judging a learner without its test samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.folds import LEAST_A_CLASS, TRAINING
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.weights import Weighting
from locascope.learners.ridge import BANDWIDTH, Kernel, Problem


@dataclass(frozen=True)
class CrossValidated:
    """One learner's (N, K) `outputs`, each from a fit that had not seen that sample's cluster.

    For each fold, on its training samples held out likewise: `loss`, `skill` and its `error`.
    """

    outputs: np.ndarray
    loss: np.ndarray
    skill: np.ndarray
    error: np.ndarray
    penalty: float


@dataclass(frozen=True)
class Subset:
    """Some `rows` of a dataset, and the fold in which each is tested."""

    dataset: Dataset
    rows: np.ndarray
    folds: np.ndarray
    weighting: Weighting
    bandwidth: float = BANDWIDTH  # Of the kernel.

    @classmethod
    def plain(cls, dataset: Dataset, rows: np.ndarray) -> "Subset":
        """All are tested in one fold, and no confounder is adjusted for."""
        return cls(dataset, rows, np.zeros(len(rows), int), Weighting.plain(dataset))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Any) -> "Subset":
        return replace(self, rows=self.rows[places], folds=self.folds[places])

    def unadjusted(self) -> "Subset":
        return replace(self, weighting=self.weighting.unadjusted())

    @cached_property
    def labels(self) -> np.ndarray:
        return self.dataset.labels[self.rows]

    @cached_property
    def clusters(self) -> np.ndarray:
        return self.dataset.clusters[self.rows]

    @cached_property
    def tested(self) -> np.ndarray:
        return self.folds != TRAINING

    @cached_property
    def fold_numbers(self) -> np.ndarray:
        return np.unique(self.folds[self.tested]) if self.tested.any() else np.zeros(1, int)

    @property
    def trained_on(self) -> int:
        return round(np.mean([(self.folds != fold).sum() for fold in self.fold_numbers]))

    @cached_property
    def scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each numeric target, so that all weigh alike."""
        labels = self.dataset.labels
        deviations = np.where(np.ptp(labels, 0) > 0, labels.std(0, np.float64), 1)
        return labels.mean(0, np.float64), deviations

    @cached_property
    def targets(self) -> Tensor:
        """(N, K): standardised numbers, or 1 for a sample's class and 0 for the others."""
        if classes := len(self.dataset.classes):
            return torch.from_numpy(self.labels[:, None] == np.arange(classes)).float()
        return torch.from_numpy((self.labels - self.scale[0]) / self.scale[1]).float()

    def predictions(
        self, outputs: np.ndarray, places: Any = slice(None), clusters: np.ndarray | None = None
    ) -> Predictions:
        """`outputs` are (N, K), of which those at `places` are taken."""
        dataset, rows, outputs = self.dataset, self.rows[places], outputs[places]
        known: dict[str, Any] = {
            "ids": dataset.ids[rows],
            "clusters": (self.clusters if clusters is None else clusters)[places],
            "folds": self.folds[places],
            "outputs": outputs,
        }
        if self.weighting.cells.any():
            known["weights"] = self.weighting.of(rows) * self.weighting.is_scored[rows]
        if dataset.classes:
            names = np.array(dataset.classes, object)
            return Predictions.of(names[self.labels[places]], names[outputs.argmax(1)], **known)
        mean, deviations = self.scale
        return Predictions.of(self.labels[places], mean + deviations * outputs, deviations, **known)

    def weights(self, places: Any = slice(None)) -> Tensor:
        """Return those for training, with a mean of 1.

        A few samples that weigh as much as a whole class would decide the penalty and the
        adjustment. So those of a class that is too small to test weigh as any other sample.
        """
        weights, strata = self.weighting.of(self.rows[places]), self.dataset.strata
        is_tiny = (np.bincount(strata) < LEAST_A_CLASS)[strata[self.rows[places]]]
        if 0 < is_tiny.sum() < len(is_tiny) / 2:
            weights[is_tiny] = weights[~is_tiny].mean()
            weights /= weights.mean()
        return torch.from_numpy(weights).float()

    def propensities(self, places: Any = slice(None)) -> Tensor | None:
        table, patterns = self.weighting.propensities, self.weighting.patterns
        if table is None or patterns is None:
            return None
        return torch.from_numpy(table[patterns[self.rows[places]]]).float()

    def problem(
        self, features: Tensor, places: Any = slice(None), clusters: np.ndarray | None = None
    ) -> tuple[Kernel, Problem]:
        """`features` are (N, F). Those at `places` train."""
        kernel = Kernel.of(features[places], self.bandwidth)
        weights, propensities = self.weights(places), self.propensities(places)
        groups = (self.clusters if clusters is None else clusters)[places]
        return kernel, Problem(kernel(), self.targets[places], weights, groups, propensities)

    def fit(self, features: Tensor) -> CrossValidated:
        """Fit (N, F) features in closed form. All folds come from one inverse."""
        trains = np.flatnonzero(np.not_equal.outer(self.folds, self.fold_numbers).any(1))
        kernel, problem = self.problem(features, trains)
        left_out = [torch.from_numpy(self.folds[trains] == fold) for fold in self.fold_numbers]
        outputs, judged = torch.zeros_like(self.targets), []
        for fold, left, fit in zip(
            self.fold_numbers, left_out, problem.fits(left_out), strict=True
        ):
            tested, own = np.flatnonzero(self.folds == fold), trains[~left.numpy()]
            outputs[tested] = fit(problem.kernel[left] if left.any() else kernel(features[tested]))
            outputs[own[~self.tested[own]]] = fit.held_out[~self.tested[own]]
            judged.append(self._judged(fit.held_out.numpy(), own))
        loss, skill, error = np.transpose(judged)
        return CrossValidated(outputs.numpy(), loss, skill, error, fit.penalty)

    def _judged(self, outputs: np.ndarray, places: np.ndarray) -> tuple[float, float, float]:
        weights = self.weighting.of(self.rows[places]) / len(places)
        targets, labels = self.targets[places].numpy(), self.labels[places]
        if self.dataset.classes:
            outputs, is_wrong = outputs.clip(0, 1), outputs.argmax(1) != labels
            skills = 1 - is_wrong / (1 - 1 / max(len(np.unique(labels)), 2))
        else:
            skills = 1 - np.square(outputs - targets).mean(1)
        skill = weights @ skills
        variance = np.square(weights * (skills - skill)).sum() + np.square(weights).sum() ** 2
        return weights @ np.square(outputs - targets).sum(1), skill, np.sqrt(variance)
