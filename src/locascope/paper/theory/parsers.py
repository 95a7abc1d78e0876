"""Four networks for one-hot strings, from one that knows their hierarchy to one that has none."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.networks.dense import perceptron
from locascope.paper.theory.approximators import Nodes, levels_of

_UNITS_A_PAIR = 4  # A layer has this many units for each pair of symbols that there is.
_SHALLOW_UNITS = 1_024


class _ByPosition(nn.Module):
    def forward(self, strings: Tensor) -> Tensor:
        """Turn (N, symbols, 1, length) into (N, length, symbols)."""
        return strings[:, :, 0].mT


class _SharedNodes(nn.Linear):
    """A convolution whose filter and stride are 2: `Nodes` with the same weights in each."""

    def __init__(self, nodes: int, inputs: int, units: int) -> None:
        super().__init__(inputs, units)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.reshape(len(values), -1, self.in_features))


def _tree(layer: Callable[..., nn.Module], shape: Shape, outputs: int, _: float) -> nn.Module:
    (symbols, _, length), units = shape, _units(shape)
    layers: list[nn.Module] = [_ByPosition()]
    for level in range(1, levels_of(length) + 1):
        layers += [layer(length >> level, 2 * (units if level > 1 else symbols), units), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(units, outputs))


def _deep_dense(shape: Shape, outputs: int, _: float) -> nn.Module:
    return perceptron([shape[0] * shape[2], *[2 * _units(shape)] * levels_of(shape[2]), outputs])


def _shallow(shape: Shape, outputs: int, _: float) -> nn.Module:
    return perceptron([shape[0] * shape[2], _SHALLOW_UNITS, outputs])


def _units(shape: Shape) -> int:
    return _UNITS_A_PAIR * shape[0] ** 2


PARSERS = [
    Architecture("convolutional", partial(_tree, _SharedNodes), has_fast_path=True),
    Architecture("locally-connected", partial(_tree, Nodes), has_fast_path=True),
    Architecture("deep-dense", _deep_dense, dense=True, has_fast_path=True),
    Architecture("shallow", _shallow, rate_factor=3, dense=True, has_fast_path=True),
]
