"""A network of your own. Name it as my_network.py:build."""

from torch import nn


def build(image_shape: tuple[int, int, int], outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(image_shape[0], 16, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 2 * 2, outputs),
    )
