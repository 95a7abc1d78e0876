"""Appendix D's network: convolutions written out as untied matrices, with weights added."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from locascope.paper.networks.convolutional import Shape
from locascope.paper.theory.sparse import MaskedLinear, SparseLinear

CHANNELS = (3, 6, 12, 12)
HIDDEN = 1024
ADDED_SHARE = 0.0005
SMALLEST_SIDE = 2 * len(CHANNELS) + 1

# The controls. The decay is that of the paper's other experiments.
WEIGHT_DECAY = 5e-4
L1 = 5e-5  # It pulls as hard on a weight of 0.1.


def convolutional_network(shape: Shape, outputs: int) -> nn.Sequential:
    """Four unpadded 3x3 convolutions and two linear layers."""
    channels, height, width = shape
    layers: list[nn.Module] = []
    for produced in CHANNELS:
        layers += [nn.Conv2d(channels, produced, 3), nn.ReLU()]
        channels, height, width = produced, height - 2, width - 2
    head = nn.Linear(channels * height * width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs)
    return nn.Sequential(*layers, nn.Flatten(), *head)


def toeplitz_network(
    network: nn.Sequential, shape: Shape, *, added_share: float = ADDED_SHARE, l1: float = 0.0
) -> nn.Sequential:
    """Write out the convolutions of `network`, whose other layers are taken over.

    Each zero of a matrix becomes a weight with probability `added_share`. `l1` is the factor of
    a penalty on the absolute values of all weights of those matrices, local or added.
    """
    layers: list[nn.Module] = [nn.Flatten(), _Transposed()]
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            layers.append(ToeplitzLayer(layer, shape, added_share, l1))
            shape = (layer.out_channels, shape[1] - 2, shape[2] - 2)
        else:
            layers.append(_Transposed() if isinstance(layer, nn.Flatten) else layer)
    return nn.Sequential(*layers)


def masked_dense(network: nn.Sequential) -> nn.Sequential:
    """Return the plain twin of a Toeplitz network without a penalty. It shares the head."""
    return nn.Sequential(
        *(MaskedLinear(layer) if isinstance(layer, SparseLinear) else layer for layer in network)
    )


def first_layer_norms(tensors: Mapping[str, Tensor]) -> dict[str, float]:
    """Count the first layer's local and added weights, and return the Frobenius norm of each."""
    layer = next(name for name in tensors if name.endswith(".added")).removesuffix("added")
    weight, added = tensors[f"{layer}weight"].detach().cpu().double(), tensors[f"{layer}added"]
    parts = {"local": weight[~added.cpu()], "added": weight[added.cpu()]}
    return {
        **{f"{name}_weights": len(part) for name, part in parts.items()},
        **{f"{name}_norm": part.norm().item() for name, part in parts.items()},
    }


class ToeplitzLayer(SparseLinear):
    """An unpadded convolution of (C, H, W) images. `added` marks the non-local weights."""

    def __init__(self, convolution: nn.Conv2d, shape: Shape, added_share: float, l1: float) -> None:
        kernels, inputs = convolution.weight.detach().flatten(1), math.prod(shape)
        windows = torch.arange(inputs).view(shape).unfold(1, 3, 1).unfold(2, 3, 1)
        columns = windows.permute(1, 2, 0, 3, 4).flatten(0, 1).flatten(1)  # (positions, 9 C)
        positions, outputs = len(columns), len(kernels) * len(columns)
        rows = torch.arange(outputs).view(len(kernels), positions, 1)
        local = (rows * inputs + columns).flatten()

        drawn = _bernoulli_places(outputs * inputs, added_share)
        added = drawn[~torch.isin(drawn, local)]
        bound = kernels.shape[1] ** -0.5  # Added weights begin like the convolution's own.
        values = (
            kernels.repeat_interleave(positions, 0).flatten(),
            kernels.new_empty(len(added)).uniform_(-bound, bound),
        )
        places, order = torch.cat([local, added]).sort()
        assert convolution.bias is not None
        bias = convolution.bias.detach().repeat_interleave(positions)
        super().__init__(places, torch.cat(values)[order], bias, inputs)
        self.register_buffer("added", order >= len(local))
        if l1:
            self.weight.register_hook(lambda slope: slope + l1 * self.weight.detach().sign())


class _Transposed(nn.Module):
    def forward(self, matrix: Tensor) -> Tensor:
        return matrix.T.contiguous()


def _bernoulli_places(count: int, share: float) -> Tensor:
    """Choose each of `count` places with probability `share`, by drawing the gaps between them."""
    if not share:
        return torch.empty(0, dtype=torch.int64)
    gaps = torch.empty(int(1.5 * count * share) + 100, dtype=torch.float64).geometric_(share)
    places = gaps.long().cumsum(0) - 1
    return places[places < count]
