"""A network's leading convolutions on `convolution`'s kernels.

Each thread takes its blocks of images through all of them. Everything that can be is prepared
once, since a call into PyTorch costs as much as a small layer.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from locascope.paper.training.fast.kernels.convolution import BAND, convolve, differentiate
from locascope.paper.training.fast.kernels.layout import blank, gather, interleave, width_of
from locascope.paper.training.fast.kernels.threads import in_parallel
from locascope.paper.training.fast.kernels.vectors import ROWS


class LaneConv(nn.Module):
    """A padded convolution, its ReLU and a pool of up to 2x2. The last of a chain runs them all."""

    def __init__(
        self, layer: nn.Conv2d, pool: tuple[int, int], earlier: list["LaneConv"], *, is_last: bool
    ) -> None:
        super().__init__()
        assert layer.bias is not None
        self.weight, self.bias = nn.Parameter(layer.weight.detach().contiguous()), layer.bias
        self.pool, self.earlier, self.is_last = pool, earlier, is_last
        self.orders = _Orders.of(self.weight.shape, is_first=not earlier)
        self.rooms: dict[torch.Size, list[_Room]] = {}

    def forward(self, images: Tensor) -> Tensor:
        """Turn (N, C, H, W) into the same. It must be differentiated before it is called again."""
        if not self.is_last:
            return images
        chain = [*self.earlier, self]
        if images.shape not in self.rooms:
            # A whole batch keeps its rooms. Short ones and test batches take turns.
            self.rooms = dict(list(self.rooms.items())[:1])
            self.rooms[images.shape] = _rooms_for(chain, images)
        parameters = [value for layer in chain for value in (layer.weight, layer.bias)]
        return _Convolved.apply(images, self.rooms[images.shape], *parameters)


@dataclass(frozen=True)
class _Orders:
    """Where each of the taps is in the weight, and where each weight's gradient is in a share."""

    taps: ndarray
    turned_taps: ndarray
    gradient: ndarray
    share_shape: tuple[int, ...]

    @classmethod
    def of(cls, shape: torch.Size, *, is_first: bool) -> "_Orders":
        outputs, inputs, side, _ = shape
        places = np.arange(shape.numel(), dtype=np.int32).reshape(shape)
        taps = _packed(places, inputs if is_first else ROWS)
        turned = _packed(places.swapaxes(0, 1)[..., ::-1, ::-1], ROWS)
        share_shape = len(taps), side, side, inputs + 2, ROWS
        shares = np.arange(np.prod(share_shape), dtype=np.int32).reshape(share_shape)
        by_output = shares.transpose(0, 4, 3, 1, 2).reshape(-1, inputs + 2, side, side)
        return cls(taps, turned, by_output[:outputs, :inputs].copy(), share_shape)


@dataclass(frozen=True)
class _Room:
    """One layer's arrays for batches of one shape. `convolution` explains their axes."""

    orders: _Orders
    pool: tuple[int, int]
    weight: ndarray
    bias: ndarray
    taps: ndarray
    turned_taps: ndarray
    biases: ndarray
    maps: ndarray
    results: ndarray
    winners: ndarray
    passed: ndarray
    errors: ndarray
    shares: ndarray
    bias_shares: ndarray


def _rooms_for(chain: list[LaneConv], images: Tensor) -> list[_Room]:
    count, channels, height, width = images.shape
    dtype, wide = images.numpy().dtype, width_of(images.numpy())
    blocks, rooms = -(-count // wide), list[_Room]()
    maps = blank((blocks, 1, height, width, channels, wide), dtype)
    for layer in chain:
        tiles, (height, width) = len(layer.orders.taps), maps.shape[2:4]
        pooled = blocks, tiles, height // layer.pool[0], width // layer.pool[1], ROWS, wide
        kept = height if rooms else max(BAND // width, 1)  # The first sends no error back.
        shapes = {
            "taps": layer.orders.taps.shape,
            "turned_taps": layer.orders.turned_taps.shape,
            "biases": (tiles, ROWS),
            "errors": (blocks, tiles, kept, width, ROWS, wide),
            "shares": (blocks, *layer.orders.share_shape),
            "bias_shares": (blocks, tiles, ROWS),
        } | dict.fromkeys(("results", "winners", "passed"), pooled)
        weight, bias = (value.detach().numpy() for value in (layer.weight, layer.bias))
        arrays = {name: blank(shape, dtype) for name, shape in shapes.items()}
        rooms.append(
            _Room(layer.orders, layer.pool, weight.reshape(1, -1), bias, maps=maps, **arrays)
        )
        maps = rooms[-1].results
    return rooms


class _Convolved(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, rooms: list[_Room], *parameters: Tensor) -> Tensor:
        for room in rooms:
            gather(room.weight, room.orders.taps, room.taps)
            room.biases.ravel()[: len(room.bias)] = room.bias
        context.rooms, end = rooms, rooms[-1]
        found = images.new_empty(len(images), len(end.bias), *end.results.shape[2:4])
        in_parallel(_forward, len(end.maps), rooms, images.contiguous().numpy(), found.numpy())
        return found

    @staticmethod
    def backward(context: Any, passed: Tensor) -> tuple[Tensor | None, ...]:
        rooms, gradients = context.rooms, []
        for room in rooms[1:]:
            gather(room.weight, room.orders.turned_taps, room.turned_taps)
        in_parallel(_backward, len(rooms[0].maps), rooms, passed.contiguous().numpy())
        for room in rooms:
            gradient = np.empty(room.orders.gradient.shape, room.weight.dtype)
            gather(room.shares.reshape(len(room.shares), -1), room.orders.gradient, gradient)
            gradients += [gradient, room.bias_shares.sum(0).ravel()[: len(room.bias)]]
        return None, None, *map(torch.from_numpy, gradients)


def _forward(first: int, last: int, rooms: list[_Room], images: ndarray, found: ndarray) -> None:
    interleave(first, last, images, rooms[0].maps, False)
    for room in rooms:
        outputs = room.results, room.winners
        convolve(first, last, room.maps, room.taps, room.biases, room.pool, *outputs, True)
    interleave(first, last, found, rooms[-1].results, True)


def _backward(first: int, last: int, rooms: list[_Room], passed: ndarray) -> None:
    interleave(first, last, passed, rooms[-1].passed, False)
    for room, before in zip(rooms[::-1], [*rooms[-2::-1], None], strict=True):
        given = room.maps, room.passed, room.winners, room.pool
        differentiate(first, last, *given, room.errors, room.shares, room.bias_shares)
        if before is not None:
            given = room.errors, room.turned_taps, before.biases, (1, 1)
            convolve(first, last, *given, before.passed, before.passed, False)


def _packed(places: ndarray, channels: int) -> ndarray:
    """Turn (K, C, k, k) into (K / ROWS, C / channels, k, k, channels, ROWS), padded with -1."""
    lacking = (0, -len(places) % ROWS), (0, -places.shape[1] % channels), (0, 0), (0, 0)
    whole = np.pad(places, lacking, constant_values=-1)
    tiles = whole.reshape(len(whole) // ROWS, ROWS, -1, channels, *places.shape[2:])
    return tiles.transpose(0, 2, 4, 5, 3, 1).copy()
