"""Two small networks of the kinds that came after VGG."""

import torch
from torch import Tensor, nn

from locascope.paper.networks.convolutional import Shape, scaled

_HEADS = 4


def resnet(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """ResNet-8: a stem and three residual blocks, with batch norm and global pooling."""
    narrow, middle, broad = (scaled(channels, width) for channels in (16, 32, 64))
    return nn.Sequential(
        *_normed_conv(shape[0], narrow, 3, 1),
        nn.ReLU(),
        _Residual(narrow, narrow, 1),
        _Residual(narrow, middle, 2),
        _Residual(middle, broad, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(broad, outputs),
    )


def vit(shape: Shape, outputs: int, width: float) -> nn.Module:
    """A vision transformer of four blocks on about 8x8 patches, with learned positions."""
    return _Transformer(shape, outputs, features=_HEADS * scaled(16, width))


def _normed_conv(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _attention_block(features: int) -> nn.Module:
    return nn.TransformerEncoderLayer(
        features, _HEADS, 2 * features, 0.0, "gelu", batch_first=True, norm_first=True
    )


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_normed_conv(inputs, outputs, 3, stride),
            nn.ReLU(),
            *_normed_conv(outputs, outputs, 3, 1),
        )
        reshaping = _normed_conv(inputs, outputs, 1, stride) if stride > 1 else []
        self.shortcut = nn.Sequential(*reshaping)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.branch(maps) + self.shortcut(maps)).relu()


class _Transformer(nn.Module):
    def __init__(self, shape: Shape, outputs: int, features: int) -> None:
        super().__init__()
        channels, height, width = shape
        patch = min(-(-max(height, width) // 8), height, width)
        self.pad = nn.ZeroPad2d((0, -width % patch, 0, -height % patch))  # So no pixel is lost.
        self.embed = nn.Conv2d(channels, features, patch, patch)
        tokens = -(-height // patch) * -(-width // patch)
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, features))
        self.blocks = nn.Sequential(*(_attention_block(features) for _ in range(4)))
        self.head = nn.Sequential(nn.LayerNorm(features), nn.Linear(features, outputs))

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.embed(self.pad(images)).flatten(2).mT + self.positions
        return self.head(self.blocks(tokens).mean(1))
