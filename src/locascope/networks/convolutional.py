"""The paper's two convolutional networks."""

import math
from collections import OrderedDict

import torch
from torch import nn

Shape = tuple[int, int, int]

_VGG11_STAGES = ((64,), (128,), (256, 256), (512, 512), (512, 512))
_THREE_CONV_CHANNELS = (8, 8, 12)


def scaled(units: int, width: float) -> int:
    return max(1, round(units * width))


def vgg11(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """torchvision's VGG11, with its parameter names and initialisation."""
    stages = [[scaled(channels, width) for channels in stage] for stage in _VGG11_STAGES]
    hidden = scaled(4096, width)
    device = torch.get_default_device()
    with torch.device("meta"):  # Skips an initialisation that is overwritten below.
        features, _ = _pooled_stages(shape, stages, kernel=3)
        classifier = nn.Sequential(
            nn.Linear(stages[-1][-1] * 7 * 7, hidden),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(hidden, outputs),
        )
    parts = OrderedDict(
        features=features,
        avgpool=nn.AdaptiveAvgPool2d(7),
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
    features, (channels, height, breadth) = _pooled_stages(shape, stages, kernel=5)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(channels * height * breadth, outputs))


def _pooled_stages(
    shape: Shape, stages: list[list[int]], *, kernel: int
) -> tuple[nn.Sequential, Shape]:
    """Return padded convolutions with a pool after each stage, and the shape they put out."""
    channels, height, breadth = shape
    layers: list[nn.Module] = []
    for stage in stages:
        for produced in stage:
            layers += [nn.Conv2d(channels, produced, kernel, padding=kernel // 2), nn.ReLU()]
            channels = produced
        window = (min(2, height), min(2, breadth))  # Small images run out of pixels to pool.
        layers.append(nn.MaxPool2d(window))
        height, breadth = height // window[0], breadth // window[1]
    return nn.Sequential(*layers), (channels, height, breadth)
