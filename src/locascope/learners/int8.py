"""A frozen convolution that multiplies 8-bit integers, for processors with VNNI.

Each sample is scaled by its own largest value. So nothing is calibrated on any data, no value is
clipped, and a sample's result does not depend on the rest of its batch.
"""

import torch
from torch import Tensor, nn


class Int8Conv(nn.Module):
    """Unless it `takes_signed` values, its input must come from a ReLU.

    One scale is shared along the axes `scaled_over`, of (N, C, H, W).
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        stride: int = 1,
        *,
        takes_signed: bool = False,
        scaled_over: tuple[int, ...] = (1, 2, 3),
    ) -> None:
        super().__init__()
        self.bias, self.scaled_over = bias[:, None, None], scaled_over
        self.zero = 128 if takes_signed else 0
        self.scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.geometry = [stride] * 2, [weight.shape[2] // 2] * 2, [1, 1], 1
        levels = (weight / self.scales[:, None, None, None]).round().char().contiguous()
        self.packed = torch.ops.onednn.qconv_prepack(
            levels, self.scales, 1.0, self.zero, *self.geometry, None
        )

    def forward(self, maps: Tensor) -> Tensor:
        largest = (maps.abs() if self.zero else maps).amax(self.scaled_over, keepdim=True)
        step = largest.clamp_(min=1e-12) / (255 - self.zero)
        levels = torch.addcdiv(torch.tensor(self.zero + 0.5), maps, step).byte()
        inputs = levels, 1.0, self.zero, self.packed, self.scales, self.zeros, None
        sums = torch.ops.onednn.qconv_pointwise(
            *inputs, *self.geometry, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, step, out=sums)
