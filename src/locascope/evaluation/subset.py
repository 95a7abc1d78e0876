"""Fitting features to labels on every fold, and choosing between learners without test samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.folds import TRAINING
from locascope.learners.ridge import BANDWIDTH, Kernel, Problem


@dataclass(frozen=True)
class CrossValidated:
    """One learner's (N, K) `outputs`, each from a fit that had not seen that sample's tie.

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
    bandwidth: float = BANDWIDTH  # Of the kernel.

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Any) -> "Subset":
        return replace(self, rows=self.rows[places], folds=self.folds[places])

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

    @cached_property
    def scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each numeric target, so that all weigh alike."""
        labels = self.dataset.labels
        return labels.mean(0, np.float64), np.where(
            np.ptp(labels, 0) > 0, labels.std(0, np.float64), 1
        )

    @cached_property
    def targets(self) -> Tensor:
        """(N, K): standardised numbers, or 1 for a sample's class and 0 for the others."""
        if classes := len(self.dataset.classes):
            return torch.from_numpy(self.labels[:, None] == np.arange(classes)).float()
        return torch.from_numpy((self.labels - self.scale[0]) / self.scale[1]).float()

    def weights(self, places: Any) -> np.ndarray:
        """Return weights with mean 1, under which every class counts the same."""
        if not self.dataset.classes:
            return np.ones(len(self.labels[places]))
        weights = 1 / np.bincount(self.labels[places])[self.labels[places]]
        return weights / weights.mean()

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return (
            outputs.argmax(1) if self.dataset.classes else self.scale[0] + self.scale[1] * outputs
        )

    def scores(self, outputs: np.ndarray, places: Any = slice(None)) -> np.ndarray:
        """Return for each sample whether it is right, or else its squared error."""
        if self.dataset.classes:
            return (outputs.argmax(1) == self.labels[places]).astype(np.float32)
        return np.square(outputs - self.targets[places].numpy()).mean(1)

    def problem(self, features: Tensor, places: Any = slice(None)) -> tuple[Kernel, Problem]:
        kernel, weights = (
            Kernel.of(features[places], self.bandwidth),
            torch.tensor(self.weights(places), dtype=torch.float32),
        )
        return kernel, Problem(kernel(), self.targets[places], weights, self.clusters[places])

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
            against = problem.kernel[left] if left.any() else kernel(features[tested])
            outputs[tested] = against @ fit.duals
            outputs[own[~self.tested[own]]] = fit.held_out[~self.tested[own]]
            judged.append(self._judged(fit.held_out.numpy(), own))
        loss, skill, error = np.transpose(judged)
        return CrossValidated(outputs.numpy(), loss, skill, error, fit.penalty)

    def _judged(self, outputs: np.ndarray, places: np.ndarray) -> tuple[float, float, float]:
        weights, targets = self.weights(places) / len(places), self.targets[places].numpy()
        # An output beyond certainty is no mistake.
        losses = np.square((outputs.clip(0, 1) if self.dataset.classes else outputs) - targets).sum(
            1
        )
        skills = 1 - self.scores(outputs, places)
        if self.dataset.classes:
            skills = 1 - skills / (1 - 1 / max(len(np.unique(self.labels[places])), 2))
        skill = weights @ skills
        variance = np.square(weights * (skills - skill)).sum() + np.square(weights).sum() ** 2
        return weights @ losses, skill, np.sqrt(variance)
