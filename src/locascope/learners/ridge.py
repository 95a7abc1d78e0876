"""Kernel ridge regression on fixed features: closed form, and tuned on training images alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

PENALTIES = (1.0, 0.1, 0.01, 0.001)

_TUNING_IMAGES = 900  # The penalty is chosen on the first so many.


@dataclass(frozen=True)
class Fit:
    """Outputs are (images, classes or targets). Those `held_out` are for the training images."""

    tested: Tensor
    held_out: Tensor


def fit_ridge(train: Tensor, targets: Tensor, weights: Tensor, groups: Tensor, test: Tensor) -> Fit:
    """Fit (N, F) features to centred (N, K) targets, with an RBF kernel.

    `weights` (N,) weigh the images. Each training image also gets the output of the fit without
    its group (N,), by which the penalty is chosen here and the learner later.
    """
    train, test = _standardised(train, train), _standardised(test, train)
    width = 4 * train.square().sum(1).mean() + 1e-12
    kernel = _kernel(train, train, width)

    def solved(count: int, penalty: float) -> tuple[Tensor, Tensor]:
        factor = kernel[:count, :count].clone().T  # Column by column, LAPACK works in place.
        factor.diagonal().add_(penalty / weights[:count])
        failed = torch.zeros((), dtype=torch.int32)
        if torch.linalg.cholesky_ex(factor, out=(factor, failed))[1]:
            return solved(count, 10 * penalty)  # Rounding has outweighed the penalty.
        inverse = torch.cholesky_inverse(factor)
        duals = inverse @ targets[:count]
        return duals, targets[:count] - _residuals(inverse, duals, groups[:count])

    few = min(len(train), _TUNING_IMAGES)
    tried = {penalty: solved(few, penalty) for penalty in PENALTIES}
    best = min(tried, key=lambda p: weights[:few] @ (tried[p][1] - targets[:few]).square().sum(1))
    duals, outputs = tried[best] if few == len(train) else solved(len(train), best)
    return Fit(_kernel(test, train, width) @ duals, outputs)


def held_out(features: Tensor, targets: Tensor, groups: Tensor, *, linear: bool = False) -> Tensor:
    """Return each image's (N, K) output from a fit without its group, with nothing tuned."""
    features = _standardised(features, features)
    energy = features.square().sum(1).mean() + 1e-12
    kernel = features @ features.T / energy if linear else _kernel(features, features, 4 * energy)
    # The constant lets it fit an intercept.
    system = kernel + 1 + torch.eye(len(kernel)) * (1.0 if linear else 0.05)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    return targets - _residuals(inverse, inverse @ targets, groups)


def _standardised(features: Tensor, train: Tensor) -> Tensor:
    spread = train.std(0, correction=0)
    # A feature that hardly varies must not be blown up into noise.
    return (features - train.mean(0)) / (spread + 0.2 * spread.mean() + 1e-6)


def _kernel(rows: Tensor, columns: Tensor, width: Tensor) -> Tensor:
    distances = torch.addmm(columns.square().sum(1), rows, columns.T, alpha=-2)
    return distances.add_(rows.square().sum(1, keepdim=True)).clamp_(min=0).div_(-width).exp_()


def _residuals(inverse: Tensor, duals: Tensor, groups: Tensor) -> Tensor:
    """Return each image's error had its group been left out, for all groups of a size at once."""
    _, numbers, sizes = groups.unique(return_inverse=True, return_counts=True)
    order, residuals = numbers.argsort(stable=True), torch.empty_like(duals)
    for size in sizes.unique().tolist():
        members = order[sizes[numbers[order]] == size].view(-1, size)
        blocks = inverse[members[:, :, None], members[:, None, :]]
        residuals[members] = torch.linalg.solve(blocks, duals[members])
    return residuals
