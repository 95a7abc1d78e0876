"""Padded 3x3 convolutions on small maps, with a quarter of the multiplications.

Along each axis, y = A [(G w) * (B x)] for fixed A, B and G (Winograd's minimal filtering, as
in Lavin and Gray 2016). The sum over channels then is one matrix product for each term.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5)  # With infinity. These keep float32 rounding near 1e-6.


class Filtering(NamedTuple):
    inputs: Tensor  # B: (terms * tiles, length)
    taps: Tensor  # G: (terms, 3)
    outputs: Tensor  # A: (length, terms * tiles)


def has_filtering(length: int) -> bool:
    return length in (1, 2, 4, 8, 12, 16)


def filtering(length: int) -> Filtering:
    if length == 1:  # The outer taps meet only padding.
        return Filtering(*_matrices([[1]], [[0, 1, 0]], [[1]]))
    if length == 2:  # Karatsuba's three products in place of six.
        inputs, outputs = [[1, 1], [0, 1], [1, 0]], [[1, 1, 0], [1, 0, 1]]
        return Filtering(*_matrices(inputs, [[0, 1, 0], [0, -1, 1], [1, -1, 0]], outputs))
    tiles = -(-length // 4)
    identity = torch.eye(length, 4 * tiles, dtype=torch.float64)
    windows = functional.pad(identity.T, (0, 0, 1, 1)).unfold(0, 6, 4)  # (tiles, length, 6)
    inputs_by_tile = torch.einsum("jk,tlj->ktl", _evaluation(6).inverse(), windows)
    outputs_by_tile = torch.einsum("ltj,kj->lkt", identity.view(length, -1, 4), _evaluation(4))
    return Filtering(inputs_by_tile.flatten(0, 1), _evaluation(3), outputs_by_tile.flatten(1))


class WinogradConv(nn.Module):
    """A padded 3x3 convolution for maps of one size."""

    rows_in: Tensor
    columns_in: Tensor
    taps: Tensor
    rows_out: Tensor
    columns_out: Tensor

    def __init__(self, layer: nn.Conv2d, size: tuple[int, int]) -> None:
        super().__init__()
        by_tap = layer.weight.detach().permute(2, 3, 1, 0).contiguous()
        self.weight = nn.Parameter(by_tap.permute(3, 2, 0, 1))  # The plain shape, stored by tap.
        assert layer.bias is not None
        self.bias = layer.bias
        rows, columns = filtering(size[0]), filtering(size[1])
        self.terms = len(rows.taps), len(columns.taps)
        for name, matrix in {
            "rows_in": rows.inputs,
            "columns_in": columns.inputs,
            "taps": torch.kron(rows.taps, columns.taps),
            "rows_out": rows.outputs,
            "columns_out": columns.outputs,
        }.items():
            self.register_buffer(name, matrix.to(self.weight).contiguous(), persistent=False)

    def kernels(self) -> Tensor:
        """Return (terms, C, K): the weights, transformed."""
        by_tap = self.weight.permute(2, 3, 1, 0).view(9, -1)
        return (self.taps @ by_tap).view(len(self.taps), self.weight.shape[1], -1)

    def forward(self, maps: Tensor, kernels: Tensor | None = None) -> Tensor:
        """Turn (N, C, H, W) into (N, K, H, W). Frozen weights can keep their `kernels`."""
        count, channels, height, width = maps.shape
        down, across = self.terms
        tiles_down = len(self.rows_in) // down
        kernels = self.kernels() if kernels is None else kernels

        values = self.rows_in @ maps.permute(2, 3, 0, 1).reshape(height, -1)
        values = _each(self.columns_in, values.view(len(values), width, -1))
        values = values.view(down, tiles_down, across, -1).transpose(1, 2)
        values = values.reshape(down * across, -1, channels) @ kernels
        values = values.view(down, across, tiles_down, -1).transpose(1, 2)
        values = values.reshape(len(self.rows_in), len(self.columns_in), -1)
        values = self.rows_out @ _each(self.columns_out, values).flatten(1)

        by_image = values.view(height, width, count, -1).permute(2, 0, 1, 3).contiguous()
        return (by_image + self.bias).permute(0, 3, 1, 2)


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    """Multiply every matrix of a stack from the left. `@` would transpose and copy the stack."""
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)


def _evaluation(coefficients: int) -> Tensor:
    """Return (6, coefficients): a polynomial's values at the five points and at infinity."""
    finite = torch.vander(torch.tensor(_POINTS, dtype=torch.float64), coefficients, increasing=True)
    return torch.cat([finite, torch.eye(coefficients, dtype=torch.float64)[-1:]])


def _matrices(*values: list[list[int]]) -> list[Tensor]:
    return [torch.tensor(value, dtype=torch.float64) for value in values]
