"""The usual backbone: timm's ResNet-18, frozen, and without timm."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.learners.int8 import Int8Conv
from locascope.support.winograd import WinogradConv

NAME = "timm/resnet18.a1_in1k"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_WINOGRAD_CHANNELS = 128  # With fewer, or on maps larger than this, the transforms cost too much.
_WINOGRAD_SIDE = 28


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    return 1.82e9 * height * width / 224**2


def folded(weights: dict[str, Tensor], conv: str, norm: str, stride: int = 1) -> Any:
    """Return a convolution that also does the work of the batch norm after it."""
    weight = weights[f"{conv}.weight"]
    outputs, inputs, side, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, device="meta")
    mean, variance, scale, shift = (
        weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    layer.weight, layer.bias = nn.utils.fuse_conv_bn_weights(
        weight, None, mean, variance, 1e-5, scale, shift
    )
    return layer


class FrozenResNet(nn.Module):
    """Turns normalised (N, 3, H, W) into the maps of its stem and of each stage."""

    def __init__(self, weights: dict[str, Tensor], *, in_int8: bool = False) -> None:
        super().__init__()
        self.stem = folded(weights, "conv1", "bn1", 2)
        self.blocks = nn.ModuleList(
            _Block(weights, f"layer{stage}.{index}", 2 if stage > 1 and not index else 1, in_int8)
            for stage in range(1, 5)
            for index in range(2)
        )
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, *, depth: int | None = None) -> list[Tensor]:
        """Without a `depth` in stages, it ends with the one that reduces the image to a pixel."""
        maps = functional.max_pool2d(self.stem(images), 3, 2, 1).relu_()
        stages = [maps]
        for index, block in enumerate(self.blocks[: depth and 2 * depth]):
            if index % 2 == 0 and max(maps.shape[2:]) == 1 and not depth:
                break
            maps = block(maps)
            stages += [maps] * (index % 2)
        return stages


class _Block(nn.Module):
    def __init__(self, weights: dict[str, Tensor], name: str, stride: int, in_int8: bool) -> None:
        super().__init__()
        self.first, self.second = (
            Int8Conv(layer.weight.data, layer.bias.data, layer.stride[0])
            if in_int8
            else _Frozen(layer)
            for layer in (
                folded(weights, f"{name}.conv1", f"{name}.bn1", stride),
                folded(weights, f"{name}.conv2", f"{name}.bn2"),
            )
        )
        down = f"{name}.downsample"
        self.shortcut = (
            folded(weights, f"{down}.0", f"{down}.1", 2) if stride > 1 else nn.Identity()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.second(self.first(maps).relu_()).add_(self.shortcut(maps)).relu_()


class _Frozen(nn.Module):
    """A 3x3 convolution that takes Winograd's shortcut on a CPU wherever that is quicker."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer = layer
        self._suits = layer.stride == (1, 1) and layer.in_channels >= _WINOGRAD_CHANNELS
        self._by_size: dict[tuple[int, int], WinogradConv] = {}
        self._kernels: dict[tuple[int, int], Tensor] = {}

    def forward(self, maps: Tensor) -> Tensor:
        size = maps.shape[2], maps.shape[3]
        in_float32 = maps.is_cpu and maps.dtype == torch.float32
        is_quicker = self._suits and in_float32 and max(size) <= _WINOGRAD_SIDE
        if not is_quicker or torch.compiler.is_exporting():
            return self.layer(maps)
        if size not in self._by_size:
            self._by_size[size] = WinogradConv(self.layer, size).requires_grad_(False)
        if (fast := self._by_size[size]).terms not in self._kernels:
            self._kernels[fast.terms] = fast.kernels()
        return fast(maps, self._kernels[fast.terms])
