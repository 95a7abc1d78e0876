"""The compact AdaIN model: the start of a pretrained ResNet-18 and a small decoder of our own.

The encoder sees an image at twice its size and gives three levels of features, at the image's
own size, a half and a quarter. All three take on the style, so that a texture gets both fine
grain and coarse patches.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from locascope.data.download import DownloadError, fetch_weights
from locascope.learners import resnet
from locascope.paper.rendering.adain import Size, style_of

DECODER = Path(__file__).with_name("compact_decoder.safetensors")
ENCODER_NAME, ENCODER_SHA256 = resnet.NAME, resnet.SHA256

_LEVEL_CHANNELS = (64, 64, 128)
_WIDTHS = (24, 48, 64)  # Of the decoder, at each level.
_SMALLEST_SIDE = 32


def fetch_encoder() -> Path:
    try:
        return fetch_weights(resnet.NAME, resnet.REVISION)
    except DownloadError as error:
        raise DownloadError(
            f"The encoder {ENCODER_NAME} could not be downloaded. {error} If you have its "
            "model.safetensors, give the folder with --weights (weights under [render])."
        ) from error


class Encoder(nn.Module):
    """ResNet-18 up to the first block of its second stage, from timm's state dict."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.stem = _folded(weights, "conv1", "bn1", stride=2)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                _folded(weights, f"{block}.conv1", f"{block}.bn1", stride=stride),
                nn.ReLU(),
                _folded(weights, f"{block}.conv2", f"{block}.bn2"),
            )
            for block, stride in (("layer1.0", 1), ("layer1.1", 1), ("layer2.0", 2))
        )
        self.shortcut = _folded(weights, "layer2.0.downsample.0", "layer2.0.downsample.1", stride=2)
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        mean, std = images.new_tensor([resnet.IMAGENET_MEAN, resnet.IMAGENET_STD])[..., None, None]
        fine = self.stem(
            ((images - mean) / std).contiguous(memory_format=torch.channels_last)
        ).relu()
        middle = functional.max_pool2d(fine, 3, 2, 1)
        for block in self.blocks[:2]:
            middle = (block(middle) + middle).relu()
        return [fine, middle, (self.blocks[2](middle) + self.shortcut(middle)).relu()]


class Decoder(nn.Module):
    """Goes from the coarsest level to the finest, and ends at half the encoder's input size.

    The features' own means and deviations, which after AdaIN are the style's, set a gain on each
    hidden channel. That lets a small network choose the direction in which it draws.
    """

    def __init__(self) -> None:
        super().__init__()
        pairs = zip(_LEVEL_CHANNELS, _WIDTHS, strict=True)
        self.entries = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels, width in pairs)
        self.hidden = nn.ModuleList(_conv(width, width) for width in _WIDTHS)
        self.exits = nn.ModuleList(map(_conv, _WIDTHS, (3, *_WIDTHS)))
        self.direct = _conv(_LEVEL_CHANNELS[0], 3)
        self.gains = nn.Sequential(
            nn.Linear(2 * sum(_LEVEL_CHANNELS), 128), nn.SiLU(), nn.Linear(128, 2 * sum(_WIDTHS))
        )
        for level, channels in enumerate(_LEVEL_CHANNELS):  # Each feature's usual size.
            self.register_buffer(f"scale{level}", torch.ones(channels, 1, 1))

    def scales(self) -> list[Tensor]:
        return [self.get_buffer(f"scale{level}") for level in range(len(_LEVEL_CHANNELS))]

    def forward(self, features: list[Tensor]) -> Tensor:
        summaries = [(level.flatten(2).abs() + 0.05).log() for level in style_of(features)]
        centred = torch.cat([level - level.mean(2, keepdim=True) for level in summaries], 2)
        all_gains = 2 * self.gains(centred.flatten(1)).sigmoid()
        gains = all_gains.view(len(centred), 2, -1, 1, 1).split(_WIDTHS, 2)
        maps = None
        for level in reversed(range(len(features))):
            entered = self.entries[level](features[level])
            if maps is not None:
                entered = entered + functional.interpolate(maps, entered.shape[2:], mode="bilinear")
            hidden = self.hidden[level](entered.relu() * gains[level][:, 0]).relu()
            maps = self.exits[level](hidden * gains[level][:, 1])
        return 0.5 + 0.25 * (maps + self.direct(features[0]))


class CompactModel(nn.Module):
    restores_color = True

    def __init__(self, encoder: Path, decoder: Path | None = DECODER) -> None:
        """Without a `decoder` file, the decoder is new and untrained."""
        super().__init__()
        self.encoder, self.decoder = Encoder(load_file(encoder)), Decoder()
        if decoder is not None:
            self.decoder.load_state_dict(load_file(decoder))
        self.to(memory_format=torch.channels_last)

    def working_size(self, size: Size) -> Size:
        return max(2 * size[0], _SMALLEST_SIDE), max(2 * size[1], _SMALLEST_SIDE)

    def encode(self, images: Tensor) -> list[Tensor]:
        levels = zip(self.encoder(images), self.decoder.scales(), strict=True)
        return [level / scale for level, scale in levels]

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.decoder(features)


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    # Zero padding would tell the decoder where the border is, and textures would get a layout.
    mode: Any = "reflect" if kernel > 1 else "zeros"
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode=mode)


def _folded(weights: dict[str, Tensor], conv: str, norm: str, stride: int = 1) -> nn.Conv2d:
    weight = weights[f"{conv}.weight"]
    mean, variance, scale, shift = (
        weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    layer = _conv(weight.shape[1], len(weight), weight.shape[2], stride)
    layer.weight, layer.bias = nn.utils.fuse_conv_bn_weights(
        weight, None, mean, variance, 1e-5, scale, shift
    )
    return layer
