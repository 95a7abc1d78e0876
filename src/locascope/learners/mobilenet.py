"""The quick backbone: timm's MobileNetV3-large (Howard et al. 2019), frozen, and without timm.

On whole images it equals ResNet-18 in a third of the time. On small patches it is poor.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.learners.resnet import folded

NAME = "timm/mobilenetv3_large_100.ra_in1k"
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"

_STAGES = (
    (1, 1),
    (2, 2),
    (3, 2),
    (4, 2),
    (2, 1),
    (3, 2),
)  # The blocks, and the first one's stride.
_FIRST_SWISH = 3  # The stages before it have a ReLU.


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    return 2.2e8 * height * width / 224**2


class FrozenMobileNet(nn.Module):
    """Turns normalised (N, 3, H, W) into the maps of its last four stages and of its head."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.stem = folded(weights, "conv_stem", "bn1", 2)
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Block(weights, stage, n, 1 if n else stride) for n in range(blocks)))
            for stage, (blocks, stride) in enumerate(_STAGES)
        )
        self.last = folded(weights, "blocks.6.0.conv", "blocks.6.0.bn1")
        self.head = _plain(weights, "conv_head")
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [functional.hardswish(self.stem(images), inplace=True)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        last = functional.hardswish(self.last(maps[-1]), inplace=True)
        head = functional.hardswish(self.head(last.mean((2, 3), keepdim=True)))
        return [maps[2], maps[3], maps[5], last, head]


class _Block(nn.Module):
    """It widens, filters each channel alone, may weigh the channels, and narrows again."""

    def __init__(self, weights: dict[str, Tensor], stage: int, number: int, stride: int) -> None:
        super().__init__()
        name = f"blocks.{stage}.{number}"
        parts = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
        self.layers = nn.ModuleList(
            folded(weights, f"{name}.{part}", f"{name}.bn{n}", stride if part == "conv_dw" else 1)
            for n, part in enumerate(parts, 1)
        )
        filters: Any = self.layers[-2]
        filters.groups = filters.in_channels = len(weights[f"{name}.conv_dw.weight"])
        self.activation = functional.hardswish if stage >= _FIRST_SWISH else functional.relu
        self.gate = None
        if f"{name}.se.conv_reduce.weight" in weights:
            reduce, expand = (
                _plain(weights, f"{name}.se.conv_{part}") for part in ("reduce", "expand")
            )
            self.gate = nn.Sequential(reduce, nn.ReLU(), expand, nn.Hardsigmoid())

    def forward(self, inputs: Tensor) -> Tensor:
        maps, (*first, last) = inputs, self.layers
        for layer in first:
            maps = self.activation(layer(maps), inplace=True)
        if self.gate:
            maps *= self.gate(maps.mean((2, 3), keepdim=True))
        maps = last(maps)
        return maps.add_(inputs) if maps.shape == inputs.shape else maps


def _plain(weights: dict[str, Tensor], name: str) -> nn.Conv2d:
    outputs, inputs, *_ = weights[f"{name}.weight"].shape
    layer = nn.Conv2d(inputs, outputs, 1, device="meta")
    layer.load_state_dict(
        {key: weights[f"{name}.{key}"] for key in ("weight", "bias")}, assign=True
    )
    return layer
