"""Kernel ridge regression on more samples than a whole kernel has room for.

Only some samples are centres (Williams and Seeger 2001), and all are fitted to. Time and memory
then grow linearly.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from locascope.learners.ridge import PENALTIES, Fit, Kernel, against_confounders, solve_positive

_BATCH = 2000


def fit_on_centres(
    kernel: Kernel,
    features: Tensor,
    targets: Tensor,
    weights: Tensor,
    folds: Tensor,
    propensities: Tensor | None = None,
) -> Fit:
    """Fit (N, F) features to (N, K) targets. The (N,) `folds` give the outputs `held_out`."""
    both = targets if propensities is None else torch.cat([targets, propensities], 1)
    among, numbers = kernel().double(), folds.unique().tolist()

    def batches(fold: int) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in (folds == fold).nonzero()[:, 0].split(_BATCH):
            yield rows, kernel(features[rows]).double()

    grams = {fold: torch.zeros_like(among) for fold in numbers}
    moments = {fold: among.new_zeros(len(among), both.shape[1]) for fold in numbers}
    for fold in numbers:
        for rows, similar in batches(fold):
            weighted = (similar * weights[rows, None]).T
            grams[fold].addmm_(weighted, similar)
            moments[fold].addmm_(weighted, both[rows].double())

    def solved(penalty: float, without: int | None = None) -> Tensor:
        used = [fold for fold in numbers if fold != without or len(numbers) == 1]
        system = penalty * among
        for fold in used:
            system += grams[fold]
        # Centres that are copies of each other would make it singular.
        system.diagonal().add_(1e-4 * penalty + 1e-10 * system.diagonal().mean())
        return solve_positive(system, torch.stack([moments[fold] for fold in used]).sum(0))

    outputs = torch.zeros(len(PENALTIES), *both.shape)
    for fold in numbers:
        duals = torch.stack([solved(penalty, fold) for penalty in PENALTIES])
        for rows, similar in batches(fold):
            outputs[:, rows] = (similar @ duals).float()
    matrix, offset, tried = torch.eye(targets.shape[1]), torch.zeros(targets.shape[1]), []
    for penalty, held_out in zip(PENALTIES, outputs, strict=True):
        if propensities is not None:
            matrix, offset = against_confounders(held_out, targets, weights)
        held_out = held_out @ matrix + offset
        loss = float(weights @ (held_out - targets).square().sum(1))
        tried.append((loss, penalty, matrix, offset, held_out))
    _, penalty, matrix, offset, held_out = min(tried, key=lambda own: own[0])
    return Fit((solved(penalty) @ matrix.double()).float(), offset, held_out, penalty)
