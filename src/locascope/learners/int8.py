"""Frozen layers that multiply 8-bit integers, for processors with VNNI.

Each image or token is scaled by its own range. So nothing is calibrated on any data, no value is
clipped, and a sample's result does not depend on the rest of its batch.
"""

import torch
from torch import Tensor, nn

_IN_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # And no activation.


class Int8Conv(nn.Module):
    """Its (N, C, H, W) input comes from a ReLU, and so is never negative."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        super().__init__()
        levels, scales = _quantised(weight)
        self.geometry = [stride] * 2, [weight.shape[2] // 2] * 2, [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(levels, scales, 1.0, 0, *self.geometry, None)
        self.weights = packed, scales, torch.zeros(len(weight), dtype=torch.long), None
        self.bias = bias[:, None, None]

    def forward(self, maps: Tensor) -> Tensor:
        levels, step = _in_bytes(maps, maps.amax((1, 2, 3), keepdim=True))
        sums = torch.ops.onednn.qconv_pointwise(
            levels, 1.0, 0, *self.weights, *self.geometry, *_IN_FLOATS
        )
        return torch.addcmul(self.bias, sums, step, out=sums)


class Int8Linear(nn.Module):
    """It takes (..., inputs) tokens of any sign."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        levels, scales = _quantised(weight)
        packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.weights = packed, scales, torch.zeros(len(weight), dtype=torch.long), None
        self.bias, self.totals = bias, levels.sum(1) * scales

    def forward(self, tokens: Tensor) -> Tensor:
        lowest = tokens.amin(-1, keepdim=True)
        levels, step = _in_bytes(tokens - lowest, tokens.amax(-1, keepdim=True) - lowest)
        sums = torch.ops.onednn.qlinear_pointwise(levels, 1.0, 0, *self.weights, *_IN_FLOATS)
        return torch.addcmul(self.bias, sums, step, out=sums).addcmul_(lowest, self.totals)


def _quantised(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return (outputs, ...) weights in int8, and the (outputs,) value of one level."""
    scales = weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127
    return (weight.movedim(0, -1) / scales).movedim(-1, 0).round().char().contiguous(), scales


def _in_bytes(values: Tensor, largest: Tensor) -> tuple[Tensor, Tensor]:
    """Return values from 0 to `largest` as uint8, and the value of one level."""
    step = largest.clamp(min=1e-12) / 255
    return torch.addcdiv(torch.tensor(0.5), values, step).byte(), step
