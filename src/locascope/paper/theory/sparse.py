"""A linear layer of which only chosen entries exist, and its plain twin."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class SparseLinear(nn.Module):
    """Maps (inputs, N) to (outputs, N). With the batch last, each weight scales one whole row.

    Args:
        places: (weights,) ascending indices into the flattened (outputs, inputs) matrix.
        weight: (weights,) their values.
        bias: (outputs,).
    """

    starts: Tensor
    columns: Tensor
    by_column: Tensor
    column_starts: Tensor
    rows_by_column: Tensor

    def __init__(self, places: Tensor, weight: Tensor, bias: Tensor, inputs: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.places, self.shape = places, (len(bias), inputs)
        rows, columns = places // inputs, places % inputs
        by_column = columns.argsort(stable=True)
        indices = {
            "starts": _starts(rows, len(bias)),
            "columns": columns,
            "by_column": by_column,
            "column_starts": _starts(columns, inputs),
            "rows_by_column": rows[by_column],
        }
        for name, index in indices.items():
            self.register_buffer(name, index.int(), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return _Product.apply(inputs.contiguous(), self.weight, self) + self.bias[:, None]


class MaskedLinear(nn.Module):
    """The same layer as a whole matrix, whose other entries get no gradient."""

    mask: Tensor

    def __init__(self, sparse: SparseLinear) -> None:
        super().__init__()
        empty = sparse.weight.new_zeros(sparse.shape)
        self.weight = nn.Parameter(empty.put(sparse.places, sparse.weight.detach()))
        self.bias = nn.Parameter(sparse.bias.detach().clone())
        self.register_buffer("mask", empty.put(sparse.places, torch.ones_like(sparse.weight)))
        self.weight.register_post_accumulate_grad_hook(self._mask_gradient)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, inputs)

    def _mask_gradient(self, weight: Tensor) -> None:
        assert weight.grad is not None
        weight.grad.mul_(self.mask)


class _Product(torch.autograd.Function):
    """torch's own gradient of a sparse product is several times slower than this one."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, layer: SparseLinear) -> Tensor:
        context.layer = layer
        context.save_for_backward(inputs, weight)
        return _weighted_rows(inputs, layer.columns, layer.starts, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (inputs, weight), layer = context.saved_tensors, context.layer
        gradient, of_inputs = gradient.contiguous(), None
        if context.needs_input_grad[0]:
            transposed = weight.index_select(0, layer.by_column)
            of_inputs = _weighted_rows(
                gradient, layer.rows_by_column, layer.column_starts, transposed
            )
        return of_inputs, _weight_gradient(layer, gradient, inputs), None


def _weighted_rows(table: Tensor, indices: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    """A sparse matrix times `table`. Of torch's kernels for that, this is the fastest."""
    return functional.embedding_bag(
        indices,
        table.detach(),
        starts,
        mode="sum",
        per_sample_weights=weights.detach(),
        include_last_offset=True,
    )


def _weight_gradient(layer: SparseLinear, gradient: Tensor, inputs: Tensor) -> Tensor:
    """Return `gradient @ inputs.T` at the layer's places only."""
    home = "cpu" if inputs.device.type == "mps" else inputs.device  # MPS has no such kernel.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        parts = layer.starts, layer.columns, torch.zeros_like(layer.weight)
        pattern = torch.sparse_csr_tensor(*parts, layer.shape, device=home, check_invariants=False)
        products = torch.sparse.sampled_addmm(pattern, gradient.to(home), inputs.to(home).T)
    return products.values().to(inputs.device)


def _starts(indices: Tensor, count: int) -> Tensor:
    return functional.pad(indices.bincount(minlength=count).cumsum(0), (1, 0))
