"""A frozen convolution that multiplies 8-bit integers, for processors with VNNI.

Each sample is scaled by its own largest value. So nothing is calibrated on any data, no value is
clipped, and a sample's result does not depend on the rest of its batch.
"""

import torch
from torch import Tensor, nn


class Int8Conv(nn.Module):
    """Its input comes from a ReLU. Or else it `takes_tokens`, is 1x1, and scales each by itself."""

    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int = 1, *, takes_tokens: bool = False
    ) -> None:
        super().__init__()
        self.bias, self.takes_tokens = bias[:, None, None], takes_tokens
        self.scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.geometry = [stride] * 2, [weight.shape[2] // 2] * 2, [1, 1], 1
        levels = (weight / self.scales[:, None, None, None]).round()
        self.totals = (levels.sum((1, 2, 3)) * self.scales)[:, None, None]
        self.packed = torch.ops.onednn.qconv_prepack(
            levels.char().contiguous(), self.scales, 1.0, 0, *self.geometry, None
        )

    def forward(self, maps: Tensor) -> Tensor:
        if not self.takes_tokens:
            return self._convolved(maps, maps.amax((1, 2, 3), keepdim=True))
        lowest = maps.amin(1, keepdim=True)
        raised = maps - lowest
        return self._convolved(raised, raised.amax(1, keepdim=True)).addcmul_(lowest, self.totals)

    def _convolved(self, maps: Tensor, largest: Tensor) -> Tensor:
        """No value of the (N, C, H, W) `maps` is negative."""
        step = largest.clamp_(min=1e-12) / 255
        levels = torch.addcdiv(torch.tensor(0.5), maps, step).byte()
        inputs = levels, 1.0, 0, self.packed, self.scales, self.zeros, None
        sums = torch.ops.onednn.qconv_pointwise(
            *inputs, *self.geometry, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, step, out=sums)
