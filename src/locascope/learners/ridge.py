"""Ridge regression in closed form, with each group's outputs from the fit that leaves it out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from locascope.learners.basis import BANDWIDTH, Basis

_MAX_HELD = 12_000  # Samples. The terms of more are computed whenever they are needed.
_MAX_DUAL = 1.5  # Samples for each term, beyond which the system over the terms is the quicker.
_BATCH = 4000


def solve_positive(matrices: Tensor, right: Tensor) -> Tensor:
    """Solve (..., N, N) positive definite systems for (..., N, K).

    Not by `torch.linalg.solve`: on several threads its batched LU hangs or fails from a few hundred
    rows on.
    """
    factors, failed = torch.linalg.cholesky_ex(matrices.double())
    if failed.any():  # Rounding has made one slightly indefinite.
        return (torch.linalg.pinv(matrices.double(), hermitian=True) @ right.double()).to(right)
    return torch.cholesky_solve(right.double(), factors).to(right.dtype)


@dataclass(frozen=True)
class Design:
    """The terms of (N, F) `features`. Fits to any of its rows share the work on them."""

    features: Tensor
    basis: Basis

    @classmethod
    def of(cls, features: Tensor, bandwidth: float = BANDWIDTH) -> "Design":
        return cls(features, Basis.of(features, bandwidth))

    def terms(self, rows: np.ndarray) -> Tensor:
        """Return (rows, P)."""
        if len(self.features) > _MAX_HELD:
            return self.basis(self.features[rows])
        return self._terms[rows]

    def batches(self, rows: np.ndarray) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, max(len(rows), 1), _BATCH):
            yield slice(start, start + _BATCH), self.terms(rows[start : start + _BATCH])

    def outputs(self, rows: np.ndarray, coefficients: Tensor) -> Tensor:
        """Return (rows, K) for (P, K) coefficients."""
        return torch.cat([terms @ coefficients for _, terms in self.batches(rows)])

    def kernel(self, rows: np.ndarray) -> Tensor:
        """Return (rows, rows) similarities."""
        if len(self.features) > 1.3 * _MAX_DUAL * self.basis.width:
            return (terms := self.terms(rows)) @ terms.T
        return self._kernel[rows].index_select(1, torch.from_numpy(rows))

    def ridge(self, penalty: float, weights: Tensor, rows: np.ndarray | None = None) -> "Ridge":
        """Prepare fits to these `rows`, or to all, with their (rows,) `weights`."""
        rows = np.arange(len(self.features)) if rows is None else rows
        kind = DualRidge if len(rows) <= _MAX_DUAL * self.basis.width else PrimalRidge
        return kind(self, rows, weights, penalty)

    @cached_property
    def _terms(self) -> Tensor:
        return self.basis(self.features)

    @cached_property
    def _kernel(self) -> Tensor:
        return self._terms @ self._terms.T


@dataclass(frozen=True)
class Ridge(ABC):
    """One factorisation, from which follow the fits to any (rows, K) targets."""

    design: Design
    rows: np.ndarray
    weights: Tensor
    penalty: float

    @abstractmethod
    def coefficients(self, targets: Tensor) -> Tensor:
        """Return (P, K)."""

    @abstractmethod
    def held_out(self, targets: Tensor, groups: np.ndarray) -> Tensor:
        """Return each sample's (rows, K) outputs from the fit without its group."""


class DualRidge(Ridge):
    """It solves for one coefficient a sample."""

    @cached_property
    def _inverse(self) -> Tensor:
        factor = _factor(self.design.kernel(self.rows), self.penalty / self.weights)
        return torch.cholesky_inverse(factor).T

    def coefficients(self, targets: Tensor) -> Tensor:
        return self.design.terms(self.rows).T @ (self._inverse @ targets)

    def held_out(self, targets: Tensor, groups: np.ndarray) -> Tensor:
        duals, residuals = self._inverse @ targets, torch.empty_like(targets)
        for members in _groups_by_size(groups):
            blocks = self._inverse[members[:, :, None], members[:, None, :]]
            residuals[members] = solve_positive(blocks, duals[members])
        return targets - residuals


class PrimalRidge(Ridge):
    """It solves for one coefficient a term, so its time grows linearly with the samples."""

    @cached_property
    def _whitening(self) -> Tensor:
        """(P, P), whose product with its transpose inverts the penalised covariance."""
        covariance = torch.zeros(self.design.basis.width, self.design.basis.width)
        for part, terms in self.design.batches(self.rows):
            covariance.addmm_((terms * self.weights[part, None]).T, terms)
        factor = _factor(covariance, torch.tensor(self.penalty))
        return torch.linalg.solve_triangular(factor.T, torch.eye(len(factor)), upper=True)

    def coefficients(self, targets: Tensor) -> Tensor:
        weighted = targets * self.weights[:, None]
        moments = [terms.T @ weighted[part] for part, terms in self.design.batches(self.rows)]
        return self._whitening @ (self._whitening.T @ torch.stack(moments).sum(0))

    def held_out(self, targets: Tensor, groups: np.ndarray) -> Tensor:
        coefficients, residuals = self.coefficients(targets), torch.empty_like(targets)
        for members in _groups_by_size(groups):
            terms = self.design.terms(self.rows[members.flatten().numpy()]).unflatten(
                0, members.shape
            )
            roots = self.weights[members, None].sqrt()
            errors, white = (
                roots * (targets[members] - terms @ coefficients),
                terms @ self._whitening,
            )
            white *= roots
            size, width = white.shape[1:]
            if size <= width:
                errors = solve_positive(torch.eye(size) - white @ white.mT, errors)
            else:  # The same by Woodbury's identity, which is smaller.
                inner = torch.eye(width) - white.mT @ white
                errors += white @ solve_positive(inner, white.mT @ errors)
            residuals[members] = errors / roots
        return targets - residuals


def _factor(matrix: Tensor, penalties: Tensor) -> Tensor:
    """Return the Cholesky factor of a matrix with these added to its diagonal, which is changed."""
    while True:
        matrix.diagonal().add_(penalties)
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            return factor
        if not matrix.diagonal().isfinite().all():
            raise FloatingPointError("The features are not all finite.")
        penalties = 10 * penalties  # Rounding has outweighed them.


def _groups_by_size(groups: np.ndarray) -> Iterator[Tensor]:
    """Yield the (groups, size) members of a batch of groups of one size."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = numbers.argsort(kind="stable")
    for size in np.unique(sizes).tolist():
        members = torch.from_numpy(order[sizes[numbers[order]] == size]).view(-1, size)
        yield from members.split(max(_BATCH // size, 1))
