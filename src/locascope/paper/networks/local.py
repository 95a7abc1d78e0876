"""A locally connected network, and its twin that differs only in sharing its weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.paper.networks.convolutional import Shape, scaled

_CHANNELS = (32, 64, 128)


def local_net(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """Three locally connected 3x3 layers with stride 2, and a linear read-out."""
    return _network(shape, outputs, width, LocallyConnected)


def shared_net(shape: Shape, outputs: int, width: float) -> nn.Sequential:
    """The same connections, as convolutions."""
    return _network(shape, outputs, width, lambda seen, out: nn.Conv2d(seen[0], out, 3, 2, 1))


class LocallyConnected(nn.Module):
    """A padded 3x3 convolution with stride 2, but with weights of its own at each position.

    `weight` is (positions, channels, 9 C) and `bias` is (positions, channels, 1).
    """

    windows: Tensor

    def __init__(self, shape: Shape, channels: int) -> None:
        super().__init__()
        inputs, height, width = shape
        padded = torch.arange(inputs * (height + 2) * (width + 2)).view(inputs, height + 2, -1)
        windows = padded.unfold(1, 3, 2).unfold(2, 3, 2).permute(1, 2, 0, 3, 4)
        self.register_buffer("windows", windows.flatten(), persistent=False)
        self.size = windows.shape[:2]
        positions, bound = self.size.numel(), (9 * inputs) ** -0.5  # As in nn.Conv2d.
        weight, bias = (torch.empty(positions, channels, length) for length in (9 * inputs, 1))
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(bias.uniform_(-bound, bound))

    def forward(self, maps: Tensor) -> Tensor:
        # With the batch last, gathering the windows copies whole rows.
        rows = functional.pad(maps.permute(1, 2, 3, 0), (0, 0, 1, 1, 1, 1)).reshape(-1, len(maps))
        seen = rows.index_select(0, self.windows).view(len(self.weight), -1, len(maps))
        return torch.baddbmm(self.bias, self.weight, seen).permute(2, 1, 0).unflatten(2, self.size)


def _network(
    shape: Shape, outputs: int, width: float, layer: Callable[[Shape, int], nn.Module]
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (scaled(channels, width) for channels in _CHANNELS):
        layers += [layer(shape, channels), nn.ReLU()]
        shape = (channels, (shape[1] + 1) // 2, (shape[2] + 1) // 2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(shape[0] * shape[1] * shape[2], outputs))
