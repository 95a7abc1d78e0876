"""Kernel ridge regression on fixed features: closed form, and tuned on training samples alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

PENALTIES = (1.0, 0.1, 0.01, 0.001)
BANDWIDTH = 4

_TUNING_SAMPLES = 700  # The penalty is chosen on the first so many.


def solve_positive(matrices: Tensor, right: Tensor) -> Tensor:
    """Solve (..., N, N) positive definite systems for (..., N, K).

    Not by `torch.linalg.solve`: on several threads its batched LU hangs or fails from a few hundred
    rows on.
    """
    factors = torch.linalg.cholesky(matrices.double())
    return torch.cholesky_solve(right.double(), factors).to(right.dtype)


@dataclass(frozen=True)
class Kernel:
    """An RBF kernel on standardised features, plus a constant for the intercept."""

    mean: Tensor
    spread: Tensor
    centres: Tensor  # (N, F), standardised.
    bandwidth: float  # In squared lengths of a usual centre.

    @classmethod
    def of(cls, features: Tensor, bandwidth: float = BANDWIDTH) -> "Kernel":
        features = features.float()
        spread, mean = torch.std_mean(features, 0, correction=0)
        # A feature that hardly varies must not be blown up into noise.
        spread = spread + 0.2 * spread.mean() + 1e-6
        return cls(mean, spread, (features - mean).div_(spread), bandwidth)

    def __call__(self, features: Tensor | None = None) -> Tensor:
        """Return (M, N) against the centres, or without `features` (N, N) among them."""
        rows = self.centres if features is None else (features.float() - self.mean) / self.spread
        lengths = self.centres.square().sum(1)
        distances = torch.addmm(lengths, rows, self.centres.T, alpha=-2)
        distances.add_(rows.square().sum(1, keepdim=True)).clamp_(min=0)
        similar = distances.div_(-self.bandwidth * lengths.mean() - 1e-12).exp_()
        return similar.mul_(self.bandwidth / BANDWIDTH).add_(1)  # So that a penalty means the same.


@dataclass(frozen=True)
class Ridge:
    """One inverse, from which follows the fit without any set of samples."""

    inverse: Tensor  # (N, N), of the kernel with its penalty.

    @classmethod
    def of(cls, kernel: Tensor, weights: Tensor, penalty: float) -> "Ridge":
        factor = kernel.clone().T  # Column by column, LAPACK works in place.
        factor.diagonal().add_(penalty / weights)
        failed = torch.zeros((), dtype=torch.int32)
        if torch.linalg.cholesky_ex(factor, out=(factor, failed))[1]:
            return cls.of(kernel, weights, 10 * penalty)  # Rounding has outweighed the penalty.
        return cls(torch.cholesky_inverse(factor, out=factor).T)

    def without(self, left: Tensor) -> "Ridge":
        """Return the ridge on the samples that (N,) bool `left` does not flag."""
        if not left.any():
            return self
        kept, gone = self.inverse[~left], self.inverse[left]
        return Ridge(kept[:, ~left] - kept[:, left] @ solve_positive(gone[:, left], gone[:, ~left]))

    def held_out(self, targets: Tensor, groups: np.ndarray) -> Tensor:
        """Return each sample's (N, K) output from the fit without its group."""
        duals, residuals = self.inverse @ targets, torch.empty_like(targets)
        _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order = numbers.argsort(kind="stable")
        for size in np.unique(sizes):  # All groups of a size at once.
            members = torch.from_numpy(order[sizes[numbers[order]] == size]).view(-1, size)
            blocks = self.inverse[members[:, :, None], members[:, None, :]]
            residuals[members] = solve_positive(blocks, duals[members])
        return targets - residuals


@dataclass(frozen=True)
class Fit:
    """A fold's (N, K) `duals` and (K,) `offset`. The outputs `held_out` are for its training."""

    duals: Tensor
    offset: Tensor
    held_out: Tensor
    penalty: float

    def __call__(self, kernel: Tensor) -> Tensor:
        """Turn the (M, N) kernel of other samples into their (M, K) outputs."""
        return kernel @ self.duals + self.offset


def against_confounders(
    held_out: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the (2K, K) matrix and the (K,) offset that join two sets of (N, K) outputs.

    `held_out` has those for the targets, and then those for the confounders' propensities. Weights
    alone leave some of a shortcut in the first. The second say how much of it a sample shows, and
    so can take it out. There are only two slopes, since few counter-examples are there to fit them.
    """
    count, shares = targets.shape[1], weights / weights.sum()
    mean, wanted = shares @ held_out, shares @ targets
    both = torch.stack((held_out - mean).split(count, 1), 2)
    gram = torch.einsum("n,nka,nkb->ab", shares, both, both)
    moments = torch.einsum("n,nka,nk->a", shares, both, targets - wanted)
    # Shrink towards the first outputs as they are, so that noise is never turned upside down.
    prior = 0.02 * gram.trace() + 1e-9
    slopes = solve_positive(
        gram + prior * torch.eye(2), (moments + prior * torch.eye(2)[0])[:, None]
    )[:, 0]
    slopes = slopes if slopes[0] > 0 else torch.eye(2)[0]
    matrix = torch.kron(slopes[:, None], torch.eye(count))
    return matrix, wanted - mean @ matrix


@dataclass(frozen=True)
class Problem:
    """(N, N) `kernel`, (N, K) `targets`, and (N,) `weights` and `groups`.

    With the (N, K) `propensities` that confounders give, it is fitted against those.
    """

    kernel: Tensor
    targets: Tensor
    weights: Tensor
    groups: np.ndarray
    propensities: Tensor | None = None

    def fits(self, left_out: Sequence[Tensor]) -> list[Fit]:
        """Fit once for each (N,) bool of samples to leave out. Each chooses its own penalty."""
        few = self._first(_TUNING_SAMPLES)
        tried = [{p: few.fit(p, left[: len(few.targets)]) for p in PENALTIES} for left in left_out]
        fits = []
        for left, own in zip(left_out, tried, strict=True):
            kept = ~left[: len(few.targets)]
            weights, targets = few.weights[kept], few.targets[kept]
            best = min(
                own.values(), key=lambda fit: weights @ (fit.held_out - targets).square().sum(1)
            )
            fits.append(best if few is self else self.fit(best.penalty, left))
        return fits

    def ridge(self, penalty: float) -> Ridge:
        if penalty not in self._ridges:
            self._ridges[penalty] = Ridge.of(self.kernel, self.weights, penalty)
        return self._ridges[penalty]

    @cached_property
    def _ridges(self) -> dict[float, Ridge]:
        return {}

    def _first(self, count: int) -> "Problem":
        if len(self.targets) <= count:
            return self
        return Problem(
            self.kernel[:count, :count],
            self.targets[:count],
            self.weights[:count],
            self.groups[:count],
            None if self.propensities is None else self.propensities[:count],
        )

    def fit(
        self, penalty: float, left: Tensor | None = None, groups: np.ndarray | None = None
    ) -> Fit:
        """Fit without the samples that are `left` out. Other (N,) `groups` may be held out."""
        kept = torch.ones(len(self.targets), dtype=torch.bool) if left is None else ~left
        ridge, targets = self.ridge(penalty).without(~kept), self.targets[kept]
        groups = (self.groups if groups is None else groups)[kept.numpy()]
        if not np.ptp(groups):  # With only one group, each sample is left out alone.
            groups = np.arange(len(groups))
        if self.propensities is None:
            held_out, offset = ridge.held_out(targets, groups), torch.zeros(targets.shape[1])
        else:
            both = torch.cat([targets, self.propensities[kept]], 1)
            held_out = ridge.held_out(both, groups)
            matrix, offset = against_confounders(held_out, targets, self.weights[kept])
            targets, held_out = both @ matrix, held_out @ matrix + offset
        duals = torch.zeros_like(self.targets)
        duals[kept] = ridge.inverse @ targets
        return Fit(duals, offset, held_out, penalty)
