"""The three networks of the paper's Figure 1, each sized to a number of parameters."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.networks.dense import nearest_units, perceptron


def shallow(variables: int, units: int) -> nn.Sequential:
    return perceptron([variables, units, 1])


def deep_dense(variables: int, units: int) -> nn.Sequential:
    """As deep as the tree, but every unit sees the whole layer below."""
    return perceptron([variables, *[units] * levels_of(variables), 1])


def tree_shaped(variables: int, units: int) -> nn.Sequential:
    """A binary tree. Each node has its own `units` ReLUs, which see only its two children."""
    layers: list[nn.Module] = []
    for level in range(1, levels_of(variables) + 1):
        layers += [Nodes(variables >> level, 2 * (units if layers else 1), units), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(units, 1))


class Nodes(nn.Module):
    """Maps (N, ...) of nodes x inputs values to (N, nodes, units)."""

    def __init__(self, nodes: int, inputs: int, units: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # As in nn.Linear.
        self.weight = nn.Parameter(torch.empty(nodes, inputs, units).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(nodes, 1, units).uniform_(-bound, bound))

    def forward(self, values: Tensor) -> Tensor:
        children = values.reshape(len(values), len(self.weight), -1).transpose(0, 1)
        return torch.baddbmm(self.bias, children, self.weight).transpose(0, 1)


def levels_of(variables: int) -> int:
    return variables.bit_length() - 1


def _sized(
    build: Callable[[int, int], nn.Module], parameters: int, shape: Shape, *_: float
) -> nn.Module:
    """Return the network whose size is nearest to `parameters`."""

    def size(units: int) -> int:
        with torch.device("meta"):
            return sum(value.numel() for value in build(shape[2], units).parameters())

    return build(shape[2], nearest_units(size, parameters))


def approximators(parameters: int) -> list[Architecture]:
    builders = {"shallow": shallow, "deep-dense": deep_dense, "tree": tree_shaped}
    return [
        Architecture(name, partial(_sized, build, parameters), has_fast_path=True)
        for name, build in builders.items()
    ]
