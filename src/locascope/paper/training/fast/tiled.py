"""A linear layer that applies SGD to itself, a few rows at a time.

Each tile's gradient is formed and spent while it is in the cache, so the whole gradient never
exists and the weights cross the memory bus once in the backward pass.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.sgd import sgd

TILE_VALUES = 1 << 21

SgdSettings = Mapping[str, Any]  # As in an SGD parameter group. Read afresh at every step.


class TiledLinear(nn.Module):
    weight: Tensor
    velocity: Tensor

    def __init__(self, layer: nn.Linear, settings: SgdSettings, products: torch.dtype) -> None:
        """`products` is the type in which matrices are multiplied. The weights keep their own."""
        super().__init__()
        self.register_buffer("weight", layer.weight.detach())
        self.register_buffer("velocity", torch.zeros_like(self.weight), persistent=False)
        self.bias, self.settings, self.products = layer.bias, settings, products
        self.rows = min(max(TILE_VALUES // layer.in_features, 1), layer.out_features)

    def forward(self, inputs: Tensor) -> Tensor:
        """Turn (N, I) into (N, O)."""
        return _SelfUpdating.apply(inputs.to(self.products), self.bias, self)

    def multiply(self, inputs: Tensor) -> Tensor:
        """Return (N, O). With the weights on the left, the library streams them unpacked."""
        if self.products == self.weight.dtype:
            return (self.weight @ inputs.T).T
        tiles = self.weight.split(self.rows)
        return torch.cat([tile.to(self.products) @ inputs.T for tile in tiles]).T

    def descend(self, inputs: Tensor, errors: Tensor, *, propagate: bool) -> Tensor | None:
        """Update the weights from (N, O) `errors`, and return the inputs' gradient if asked."""
        group, errors = self.settings, errors.T.contiguous()
        # Gathered as (I, N), with the weights on the left again: a third faster.
        passed_back = self.weight.new_zeros(inputs.shape[::-1]) if propagate else None
        scratch = inputs.new_empty(self.rows, inputs.shape[1])
        parts = (values.split(self.rows) for values in (self.weight, self.velocity, errors))
        for weight, velocity, error in zip(*parts, strict=True):
            if passed_back is not None and self.products == weight.dtype:
                passed_back.addmm_(weight.T, error)
            elif passed_back is not None:
                passed_back += weight.to(self.products).T @ error
            gradient = torch.mm(error, inputs, out=scratch[: len(weight)])
            sgd(
                [weight],
                [gradient.to(weight.dtype)],
                [velocity],
                fused=True,
                lr=group["lr"],
                momentum=group["momentum"],
                nesterov=group["nesterov"],
                weight_decay=group["weight_decay"],
                dampening=0.0,
                maximize=False,
            )
        return None if passed_back is None else passed_back.T


class _SelfUpdating(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, bias: Tensor, layer: TiledLinear) -> Tensor:
        context.save_for_backward(inputs)
        context.layer = layer
        # Row by row, as a plain layer's output is, so that dropout draws the same mask.
        return layer.multiply(inputs).contiguous().add_(bias)

    @staticmethod
    def backward(context: Any, errors: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (inputs,), layer = context.saved_tensors, context.layer
        passed_back = layer.descend(inputs, errors, propagate=context.needs_input_grad[0])
        return passed_back, errors.sum(0, dtype=layer.weight.dtype), None
