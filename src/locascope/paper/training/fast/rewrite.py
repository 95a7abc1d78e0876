"""Swapping the layers of one of the paper's networks for faster equals, and back."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from locascope.paper.networks.convolutional import Shape
from locascope.paper.training.fast import tiled
from locascope.paper.training.fast.folding import FoldedPool
from locascope.paper.training.fast.tiled import SgdSettings, TiledLinear
from locascope.paper.training.fast.winograd import WinogradConv, has_filtering

LANE_CHANNELS = 64  # With more, the library's own convolutions fill their vectors.
LANE_IMAGES = 16  # A smaller batch would leave most lanes empty.
WINOGRAD_CHANNELS = 32  # With fewer, the transforms cost more than they save.

Layers = dict[str, nn.Module]  # In the order they run, by their names in the plain network.
Sizes = dict[str, tuple[int, int]]


def chain_of(network: nn.Module, prefix: str = "") -> Layers:
    """Flatten nested `nn.Sequential`s."""
    if type(network) is not nn.Sequential:
        return {prefix.rstrip("."): network}
    parts = (chain_of(child, f"{prefix}{name}.") for name, child in network.named_children())
    return {name: layer for part in parts for name, layer in part.items()}


def pool_before_relu(layers: Layers) -> Layers:
    """The two commute, and this way the ReLU sees a quarter of the values."""
    items = list(layers.items())
    for index, (first, second) in enumerate(pairwise(layers.values())):
        if isinstance(first, nn.ReLU) and isinstance(second, nn.MaxPool2d):
            items[index], items[index + 1] = items[index + 1], items[index]
    return dict(items)


def fold_pool(layers: Layers, shape: Shape) -> Layers:
    """Exact under SGD only: see `folding`."""
    layers, sizes, names = dict(layers), map_sizes(layers, shape), list(layers)
    for name, reader in zip(names, names[2:], strict=False):  # A flatten lies between them.
        pool, linear = layers[name], layers[reader]
        if isinstance(pool, nn.AdaptiveAvgPool2d) and isinstance(linear, nn.Linear):
            if max(sizes[name]) >= 7:
                continue
            layers[name] = folded = FoldedPool(pool, sizes[name], linear.weight.dtype)
            linear.weight = nn.Parameter(folded.fold(linear.weight))
            linear.in_features = linear.weight.shape[1]
    return layers


def use_lanes(layers: Layers) -> Layers:
    """Replace the leading narrow convolutions, each with the pool and the ReLU that follow it."""
    from locascope.paper.training.fast.kernels.chain import LaneConv

    rest, found = list(layers.items()), dict[str, LaneConv]()
    while _is_narrow(layer := rest[0][1]):
        pool: Any = rest[1][1].kernel_size if isinstance(rest[1][1], nn.MaxPool2d) else None
        name, rest = rest[0][0], rest[3 if pool else 2 :]
        is_last = not _is_narrow(rest[0][1])
        found[name] = LaneConv(layer, pool or (1, 1), list(found.values()), is_last=is_last)
    return {**found, **dict(rest)}


def _is_narrow(layer: nn.Module) -> TypeGuard[nn.Conv2d]:
    return _is_plain(layer) and layer.out_channels <= LANE_CHANNELS


def _is_plain(layer: nn.Module) -> TypeGuard[nn.Conv2d]:
    """Say whether it is a convolution that keeps the size of its maps."""
    return (
        isinstance(layer, nn.Conv2d)
        and layer.stride == (1, 1)
        and layer.kernel_size == (2 * int(layer.padding[0]) + 1,) * 2
    )


def use_winograd(layers: Layers, sizes: Sizes, products: torch.dtype) -> Layers:
    longest = 2 if products == torch.bfloat16 else 16  # Larger tiles need more than 8 bits.
    return layers | {
        name: WinogradConv(layer, sizes[name])
        for name, layer in layers.items()
        if _is_plain(layer)
        and layer.kernel_size == (3, 3)
        and layer.in_channels >= WINOGRAD_CHANNELS
        and all(has_filtering(side) and side <= longest for side in sizes[name])
    }


def use_tiles(
    layers: Layers, settings: SgdSettings, products: torch.dtype, *, compiled: bool
) -> Layers:
    least = tiled.TILE_VALUES // 5  # Smaller layers stay in the cache anyway.
    large = {
        name: layer
        for name, layer in layers.items()
        if isinstance(layer, nn.Linear) and layer.weight.numel() >= least
    }
    kind = TiledLinear
    if large and compiled:
        from locascope.paper.training.fast.kernels.dense import KernelLinear as kind
    return layers | {name: kind(layer, settings, products) for name, layer in large.items()}


def plain_weights(layers: Layers, initial: Callable[[], nn.Module]) -> dict[str, Tensor]:
    """Return the plain network's state dict. `initial` is called only if a pool was folded."""
    weights: dict[str, Tensor] = {}
    folded = None
    for name, layer in layers.items():
        if isinstance(layer, FoldedPool):
            folded = layer
            continue
        own = layer.state_dict()
        if folded is not None and "weight" in own:
            start = initial().state_dict()[f"{name}.weight"]
            own["weight"], folded = folded.unfold(own["weight"], start), None
        weights |= {f"{name}.{key}": value for key, value in own.items()}
    return weights


def map_sizes(layers: Layers, shape: Shape) -> Sizes:
    """Return the height and width that each layer is given. Convolutions here keep both."""
    sizes, (_, height, width) = {}, shape
    for name, layer in layers.items():
        sizes[name] = height, width
        if isinstance(layer, nn.MaxPool2d):
            height, width = layer(torch.zeros(1, height, width)).shape[1:]
    return sizes
