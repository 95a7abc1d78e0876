"""A small convolutional network for any number of axes, which `fit` trains from scratch."""

import math

import torch
from torch import Tensor, nn

from locascope.views.view import Size

_WIDTHS = {1: (32, 64, 64, 128, 128), 2: (32, 64, 96, 128), 3: (16, 32, 64, 96)}
_KERNELS = {1: 7, 2: 3, 3: 3}
_LAST_SIDE = {1: 16, 2: 4, 3: 4}  # What the strides reduce an axis to.


class SmallNetwork(nn.Module):
    """Turns (N, C, *shape) levels into (N, F): the mean and the maximum of its last two maps."""

    def __init__(self, channels: int, shape: Size) -> None:
        super().__init__()
        axes = len(shape)
        conv, norm = (getattr(nn, f"{name}{axes}d") for name in ("Conv", "BatchNorm"))
        widths, blocks = _WIDTHS[axes], []
        self.normalise = norm(channels, affine=False)
        for place, (before, after) in enumerate(zip((channels, *widths), widths, strict=False)):
            # The blocks that are left share the reduction that is left.
            left = len(widths) - place
            strides = [max(round((side / _LAST_SIDE[axes]) ** (1 / left)), 1) for side in shape]
            kernel = [max(_KERNELS[axes], 2 * stride - 1) for stride in strides]
            layer = conv(before, after, kernel, strides, [side // 2 for side in kernel], bias=False)
            blocks.append(nn.Sequential(layer, norm(after), nn.ReLU()))
            shape = tuple(math.ceil(side / step) for side, step in zip(shape, strides, strict=True))
        self.blocks = nn.ModuleList(blocks)

    def forward(self, samples: Tensor) -> Tensor:
        maps = [self.normalise(samples)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        flat = [last.flatten(2) for last in maps[-2:]]
        return torch.cat([*(last.mean(2) for last in flat), *(last.amax(2) for last in flat)], 1)
