"""The fixed pixel maps. They are drawn from SHAKE-256, so no library version can change them."""

import hashlib
import math
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from locascope.support.text import sides_text
from locascope.views.view import Size, View, halvings

Shuffle = tuple[Size, Size]  # Within every block of the first size, move pieces of the second.


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    return gather(samples, pixel_map(view, tuple(samples.shape[2:]), samples.device))


def gather(samples: Tensor, sources: Tensor) -> Tensor:
    """Fill each place of (N, C, *axes) from the one that (P,) or (N, 1, P) `sources` name."""
    values = samples.flatten(2)
    return values.gather(-1, sources.expand_as(values)).view(samples.shape)


@lru_cache(32)
def pixel_map(view: View, size: Size, device: torch.device) -> Tensor:
    """Return (P,) int64: for each place of the scrambled sample, the place it comes from."""
    places = np.indices(size).reshape(len(size), -1).T
    targets = places.copy()
    # Each shuffle is keyed by where a pixel starts and changes another digit of its position.
    # So shuffles commute, and the top-down and bottom-up chains end in one map.
    for block, piece in _shuffles(view, size):
        blocks, pieces = tuple(np.floor_divide(size, block)), tuple(np.floor_divide(block, piece))
        within = places % block // piece
        orders = _orders(
            " ".join([str(view.family), *map(sides_text, (size, block, piece))]),
            count=math.prod(blocks),
            length=math.prod(pieces),
            # If every pair of halves were swapped, a signal would merely run backwards.
            may_stay=pieces == (2,) and blocks > (1,),
        )
        moved = orders[
            np.ravel_multi_index(tuple((places // block).T), blocks),
            np.ravel_multi_index(tuple(within.T), pieces),
        ]
        targets += (np.transpose(np.unravel_index(moved, pieces)) - within) * piece
    sources = np.argsort(np.ravel_multi_index(tuple(targets.T), size))
    return torch.from_numpy(sources.astype(np.int64)).to(device)


def _shuffles(view: View, size: Size) -> list[Shuffle]:
    kind, level, single = view.kind, view.level, (1,) * len(size)
    if kind == "none":
        return []
    if kind == "bu":
        scales = [(2**k,) * len(size) for k in range(level, -1, -1)]
    else:
        depth = level if kind == "td" else halvings(size)
        scales = [tuple(side >> k for side in size) for k in range(depth + 1)]
        if kind == "full" and scales[-1] != single:
            scales.append(single)
    if view.family == "free":
        return [(scales[0], scales[-1])]
    return list(pairwise(scales))


def _orders(label: str, *, count: int, length: int, may_stay: bool) -> np.ndarray:
    """Return (count, length): uniform permutations, never the identity unless they `may_stay`."""
    identity = np.arange(length)
    orders = np.tile(identity, (count, 1))
    attempt = 0
    while length > 1 and (unmoved := (orders == identity).all(axis=1)).any():
        stream = hashlib.shake_256(f"{label} {attempt}".encode()).digest(8 * orders.size)
        keys = np.frombuffer(stream, dtype="<u8").reshape(orders.shape)
        orders[unmoved] = np.argsort(keys[unmoved], axis=1, kind="stable")
        attempt += 1
        if may_stay and (orders != identity).any():
            break
    return orders
