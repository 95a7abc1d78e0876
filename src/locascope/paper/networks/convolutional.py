"""The paper's two convolutional networks, for 1, 2 or 3 axes."""

import math
from collections import OrderedDict

import torch
from torch import nn

Shape = tuple[int, ...]  # The channels, and a side for each axis.

_VGG11_STAGES = ((64,), (128,), (256, 256), (512, 512), (512, 512))
_THREE_CONV_CHANNELS = (8, 8, 12)


def scaled(units: int, width: float) -> int:
    return max(1, round(units * width))


def vgg11(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """torchvision's VGG11, with its parameter names and initialisation."""
    stages = [[scaled(channels, width) for channels in stage] for stage in _VGG11_STAGES]
    hidden = scaled(4096, width)
    device, axes = torch.get_default_device(), len(shape) - 1
    cells = 7 if axes < 3 else 3
    with torch.device("meta"):  # Skips an initialisation that is overwritten below.
        features, _ = _pooled_stages(shape, stages, kernel=3)
        classifier = nn.Sequential(
            nn.Linear(stages[-1][-1] * cells**axes, hidden),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(hidden, outputs),
        )
    parts = OrderedDict(
        features=features,
        avgpool=getattr(nn, f"AdaptiveAvgPool{axes}d")(cells),
        flatten=nn.Flatten(),
        classifier=classifier,
    )
    network = nn.Sequential(parts).to_empty(device=device)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        elif name.startswith("features"):
            nn.init.kaiming_normal_(parameter, mode="fan_out", nonlinearity="relu")
        else:
            # A narrower head has fewer inputs to sum. Unscaled, it would hardly pass a signal.
            nn.init.normal_(parameter, std=0.01 / math.sqrt(width))
    return network


def three_conv(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """Three 5x5 convolutions and a linear read-out."""
    stages = [[scaled(channels, width)] for channels in _THREE_CONV_CHANNELS]
    features, produced = _pooled_stages(shape, stages, kernel=5)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(math.prod(produced), outputs))


def _pooled_stages(
    shape: Shape, stages: list[list[int]], *, kernel: int
) -> tuple[nn.Sequential, Shape]:
    """Return padded convolutions with a pool after each stage, and the shape they put out."""
    channels, *sides = shape
    convolution, pool = (getattr(nn, f"{kind}{len(sides)}d") for kind in ("Conv", "MaxPool"))
    layers: list[nn.Module] = []
    for stage in stages:
        for produced in stage:
            layers += [convolution(channels, produced, kernel, padding=kernel // 2), nn.ReLU()]
            channels = produced
        # Small images run out of pixels to pool.
        layers.append(pool(tuple(min(2, side) for side in sides)))
        sides = [max(side // 2, 1) for side in sides]
    return nn.Sequential(*layers), (channels, *sides)
