"""Each vector's most similar other, exactly among few and by random trees among many."""

import math

import numpy as np
import torch
from torch import Tensor

from locascope.support.seeds import generator_for

_PRODUCTS = 1 << 24  # So many similarities are quick enough to compute in any case.
_LARGEST_LEAF = 256
_BLOCK_VALUES = 1 << 19


def nearest(vectors: Tensor, owners: Tensor, trees: int) -> tuple[Tensor, Tensor]:
    """Return (N,) similarities and indices for (N, F) unit vectors, never of the same owner.

    A tree halves the vectors along one direction after another, and compares within its leaves.
    """
    count, keys = len(vectors), owners.numpy().astype(np.int32)
    depth = max(math.ceil(math.log2(count / max(_PRODUCTS / count, _LARGEST_LEAF))), 0)
    leaf = -(-count // 2**depth)
    best, partner = np.full(count, -1, np.float32), np.arange(count)
    for tree in range(trees if depth else 1):
        directions = torch.randn(depth, vectors.shape[1], generator=generator_for("tree", tree))
        order = np.arange(leaf << depth) % count  # A few come twice, to fill the leaves.
        for level, heights in enumerate((directions @ vectors.T).numpy()):
            nodes = order.reshape(2**level, -1)
            halves = heights[nodes].argpartition(nodes.shape[1] // 2, axis=1)
            order = np.take_along_axis(nodes, halves, 1)
        leaves, step = order.reshape(-1, leaf), max(_BLOCK_VALUES // leaf, 1)
        for rows in np.array_split(leaves, -(-len(leaves) // max(step // leaf, 1))):
            members, own = vectors.index_select(0, torch.from_numpy(rows.ravel())), keys[rows]
            members = members.unflatten(0, rows.shape)
            for part in (slice(start, start + step) for start in range(0, leaf, step)):
                similar, asking = (members[:, part] @ members.mT).numpy(), rows[:, part]
                np.putmask(similar, own[:, part, None] == own[:, None], -1)
                places = similar.argmax(2)
                values = np.take_along_axis(similar, places[..., None], 2)[..., 0]
                better = values > best[asking]
                best[asking[better]] = values[better]
                partner[asking[better]] = np.take_along_axis(rows, places, 1)[better]
    return torch.from_numpy(best), torch.from_numpy(partner)
