"""The fixed pixel maps. They are drawn from SHAKE-256, so no library version can change them."""

import hashlib
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from locascope.views.view import Size, View, halvings

Shuffle = tuple[Size, Size]  # Within every block of the first size, move pieces of the second.


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    return gather(images, pixel_map(view, (images.shape[-2], images.shape[-1]), images.device))


def gather(images: Tensor, sources: Tensor) -> Tensor:
    """Fill each pixel of (..., H, W) images from the one that (..., H*W) `sources` name."""
    pixels = images.flatten(-2)
    return pixels.gather(-1, sources.expand_as(pixels)).view(images.shape)


@lru_cache(32)
def pixel_map(view: View, size: Size, device: torch.device) -> Tensor:
    """Return (H*W,) int64: for each pixel of the scrambled image, the pixel it comes from."""
    (height, width), family = size, view.family
    rows, columns = np.divmod(np.arange(height * width), width)
    targets = np.arange(height * width)
    # Each shuffle is keyed by where a pixel starts and changes another digit of its position.
    # So shuffles commute, and the top-down and bottom-up chains end in one map.
    for (block_height, block_width), (piece_height, piece_width) in _shuffles(view, size):
        across = block_width // piece_width
        block = rows // block_height * (width // block_width) + columns // block_width
        piece_row = rows % block_height // piece_height
        piece_column = columns % block_width // piece_width
        orders = _orders(
            f"{family} {height}x{width} {block_height}x{block_width} {piece_height}x{piece_width}",
            count=int(block[-1]) + 1,
            length=block_height // piece_height * across,
        )
        new_row, new_column = np.divmod(orders[block, piece_row * across + piece_column], across)
        targets += (new_row - piece_row) * piece_height * width
        targets += (new_column - piece_column) * piece_width
    return torch.from_numpy(np.argsort(targets).astype(np.int64)).to(device)


def _shuffles(view: View, size: Size) -> list[Shuffle]:
    kind, level = view.kind, view.level
    if kind == "none":
        return []
    if kind == "bu":
        scales = [(2**k, 2**k) for k in range(level, -1, -1)]
    else:
        depth = level if kind == "td" else halvings(size)
        scales = [(size[0] >> k, size[1] >> k) for k in range(depth + 1)]
        if kind == "full" and scales[-1] != (1, 1):
            scales.append((1, 1))
    if view.family == "free":
        return [(scales[0], scales[-1])]
    return list(pairwise(scales))


def _orders(label: str, *, count: int, length: int) -> np.ndarray:
    """Return (count, length): in each row a uniform permutation other than the identity."""
    identity = np.arange(length)
    orders = np.tile(identity, (count, 1))
    attempt = 0
    while length > 1 and (unmoved := (orders == identity).all(axis=1)).any():
        stream = hashlib.shake_256(f"{label} {attempt}".encode()).digest(8 * orders.size)
        keys = np.frombuffer(stream, dtype="<u8").reshape(orders.shape)
        orders[unmoved] = np.argsort(keys[unmoved], axis=1, kind="stable")
        attempt += 1
    return orders
