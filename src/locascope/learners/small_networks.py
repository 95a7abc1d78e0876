"""The probe's small networks: one convolutional design whose view can be cut to a patch."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from locascope.networks.catalogue import Architecture
from locascope.networks.convolutional import Shape

PATCH_NET = "patch-net"

_STAGE_CHANNELS = (16, 32, 48, 48, 48, 48, 48, 48)
_HIDDEN = 128


class PatchNet(nn.Module):
    """Sees each patch alone and pools, so neither the patches' order nor their seams matter.

    With single pixels as patches it learns a colour histogram. With `patch` None it is an
    ordinary convolutional network.
    """

    def __init__(self, shape: Shape, outputs: int, patch: int | None) -> None:
        super().__init__()
        channels, height, width = shape
        self.patch = (height, width) if patch is None else (patch, patch)
        sides = self.patch
        layers: list[nn.Module] = []
        # A whole image keeps a 4x4 map to pool over, which spares learning each position anew.
        for produced in _STAGE_CHANNELS:
            if min(sides) <= (3 if patch else 4) and (layers or min(sides) <= 3):
                break
            convolution = nn.Conv2d(channels, produced, 3, padding=1, bias=False)
            pool = nn.MaxPool2d(2, ceil_mode=True)
            layers += [convolution, pool, nn.BatchNorm2d(produced), nn.ReLU()]
            channels, sides = produced, (math.ceil(sides[0] / 2), math.ceil(sides[1] / 2))
        features = 64 if layers else 16 + 8 * min(math.prod(sides), 3)
        if patch is None:
            layers.append(nn.Conv2d(channels, features, 3, padding=1))
        else:
            layers.append(nn.Conv2d(channels, features, sides, stride=sides))
        self.cuts = patch is not None and len(layers) > 1  # A lone strided layer needs no cutting.
        self.trunk = nn.Sequential(*layers, nn.ReLU(inplace=True))
        self.trunk.to(memory_format=torch.channels_last)
        self.head = nn.Sequential(
            nn.BatchNorm1d(features), *_dense_layer(features, _HIDDEN), nn.Linear(_HIDDEN, outputs)
        )

    def forward(self, images: Tensor) -> Tensor:
        """Turn (N, C, H, W) into (N, outputs)."""
        count, channels, height, width = images.shape
        down, across = self.patch if self.cuts else (height, width)
        tiles = images.view(count, channels, height // down, down, width // across, across)
        patches = tiles.permute(0, 2, 4, 3, 5, 1).reshape(-1, down, across, channels).contiguous()
        maps = self.trunk(patches.permute(0, 3, 1, 2))
        return self.head(maps.permute(0, 2, 3, 1).reshape(count, -1, maps.shape[1]).mean(1))


def patch_net(patch: int | None) -> Architecture:
    return Architecture(PATCH_NET if patch else "small-conv", partial(_build_patch_net, patch))


def _build_patch_net(patch: int | None, shape: Shape, outputs: int, width: float) -> nn.Module:
    return PatchNet(shape, outputs, patch)


def _build_dense(shape: Shape, outputs: int, width: float) -> nn.Module:
    hidden = (*_dense_layer(math.prod(shape), _HIDDEN), *_dense_layer(_HIDDEN, _HIDDEN))
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(_HIDDEN, outputs))


def _dense_layer(inputs: int, units: int) -> list[nn.Module]:
    return [nn.Linear(inputs, units, bias=False), nn.BatchNorm1d(units), nn.ReLU()]


SMALL_CONV = patch_net(None)
SMALL_DENSE = Architecture("small-dense", _build_dense, dense=True)
BUILT_IN = (PATCH_NET, SMALL_CONV.name, SMALL_DENSE.name)
