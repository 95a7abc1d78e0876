"""The paper's three fully connected networks."""

import bisect
import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn

from locascope.paper.networks.convolutional import Shape, scaled, vgg11


def shallow_fc(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """One hidden layer of 10,000."""
    return perceptron([math.prod(shape), scaled(10_000, width), outputs])


def wide_net(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """One hidden layer, with as many parameters as VGG11 at the same width."""
    return _matched_to_vgg11(shape, outputs, width, hidden_layers=1)


def deep_net(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """Seven linear layers, with as many parameters as VGG11 at the same width."""
    return _matched_to_vgg11(shape, outputs, width, hidden_layers=6)


def _matched_to_vgg11(
    shape: Shape, outputs: int, width: float, *, hidden_layers: int
) -> nn.Sequential:
    with torch.device("meta"):
        target = sum(parameter.numel() for parameter in vgg11(shape, outputs, width).parameters())

    def sizes(hidden: int) -> list[int]:
        return [math.prod(shape), *[hidden] * hidden_layers, outputs]

    def parameters(hidden: int) -> int:
        return sum((inputs + 1) * units for inputs, units in pairwise(sizes(hidden)))

    return perceptron(sizes(nearest_units(parameters, target)))


def nearest_units(parameters: Callable[[int], int], target: int) -> int:
    """Return the number of units for which `parameters`, which grows, is nearest to `target`."""
    above = bisect.bisect(range(target), target, lo=2, key=parameters)
    return min(above - 1, above, key=lambda units: abs(parameters(units) - target))


def perceptron(sizes: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, units in pairwise(sizes):
        layers += [nn.Linear(inputs, units), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
