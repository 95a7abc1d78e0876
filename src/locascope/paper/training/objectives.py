"""Targets, losses and metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from locascope.data.loaded import Data


class Objective(Protocol):
    @property
    def metric(self) -> str: ...

    @property
    def outputs(self) -> int: ...

    def targets(self, inputs: Callable[[], Tensor], labels: Tensor) -> Tensor:
        """Return what the network should say for the normalised (N, C, H, W) `inputs()`."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the scalar that training minimises."""

    def scores(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return (N,): the metric for each image."""

    def predictions(self, outputs: Tensor) -> Tensor:
        """Return (N,) classes, or (N, K) targets in their own units."""


@dataclass(frozen=True)
class Classification:
    outputs: int
    class_weights: Tensor | None = None
    metric: str = "accuracy"

    def targets(self, inputs: Callable[[], Tensor], labels: Tensor) -> Tensor:
        return labels

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, targets, self.class_weights)

    def scores(self, outputs: Tensor, targets: Tensor) -> Tensor:
        # argmax would hide a NaN behind a plausible accuracy.
        right = (outputs.argmax(1) == targets).float()
        return right.where(outputs.isfinite().all(1), torch.nan)

    def predictions(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(1)


@dataclass(frozen=True)
class ColorEstimation:
    """The mean of each normalised channel of the image as the network sees it."""

    outputs: int
    metric: str = "mse"

    def targets(self, inputs: Callable[[], Tensor], labels: Tensor) -> Tensor:
        return inputs().flatten(2).mean(2)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets)

    def scores(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).square().mean(1)

    def predictions(self, outputs: Tensor) -> Tensor:
        return outputs


@dataclass(frozen=True)
class Regression:
    """Trains on standardised targets, and scores in the targets' own units."""

    outputs: int
    mean: Tensor
    deviation: Tensor
    metric: str = "mse"

    def targets(self, inputs: Callable[[], Tensor], labels: Tensor) -> Tensor:
        return (labels - self.mean) / self.deviation

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets)

    def scores(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return ((outputs - targets) * self.deviation).square().mean(1)

    def predictions(self, outputs: Tensor) -> Tensor:
        return outputs * self.deviation + self.mean


def objective_for(task: str, data: Data, device: torch.device, *, balance: bool) -> Objective:
    """With `balance`, every class weighs the same in the loss, however few images it has."""
    labels = data.train.labels
    if task == "color":
        return ColorEstimation(data.shape[0])
    if data.classes:
        counts = labels.bincount(minlength=len(data.classes)).clamp(min=1)
        return Classification(len(counts), (1 / counts).to(device) if balance else None)
    deviation = labels.std(0, correction=0)
    deviation[deviation == 0] = 1
    return Regression(labels.shape[1], labels.mean(0).to(device), deviation.to(device))
