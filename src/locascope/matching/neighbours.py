"""Each vector's most similar other, exactly among few and by random trees among many."""

import math

import numpy as np
import torch
from torch import Tensor

from locascope.matching.threads import on_each_core
from locascope.support.seeds import generator_for

_PRODUCTS = 1 << 24  # So many similarities are quick enough to compute in any case.
_LARGEST_LEAF = 256
_BLOCK_VALUES, _PROJECTED = 1 << 19, 1 << 14
_USUAL_DEPTH, _MORE_A_LEVEL = 12, 1.15


def nearest(vectors: Tensor, owners: Tensor, trees: int) -> tuple[Tensor, Tensor]:
    """Return (N,) similarities and indices for (N, F) unit vectors, never of the same owner.

    A tree halves the vectors along one direction after another, and compares within its leaves.
    Each halving may part two close vectors, so beyond the usual depth there are more `trees`.
    """
    count, keys = len(vectors), owners.numpy().astype(np.int32)
    depth = max(math.ceil(math.log2(count / max(_PRODUCTS / count, _LARGEST_LEAF))), 0)
    trees = round(trees * _MORE_A_LEVEL ** max(depth - _USUAL_DEPTH, 0)) if depth else 1

    def compared(rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """`rows` are (leaves, members). Return some of them, each with its best match there."""
        members = vectors.index_select(0, torch.from_numpy(rows.ravel())).float()
        members, own, found = members.unflatten(0, rows.shape), keys[rows], []
        step = max(_BLOCK_VALUES // rows.shape[1], 1)
        for part in (slice(start, start + step) for start in range(0, rows.shape[1], step)):
            similar = (members[:, part] @ members.mT).numpy()
            np.putmask(similar, own[:, part, None] == own[:, None], -1)
            places = similar.argmax(2)
            values = np.take_along_axis(similar, places[..., None], 2)[..., 0]
            found.append((rows[:, part], values, np.take_along_axis(rows, places, 1)))
        return found

    def searched(tree: int) -> tuple[np.ndarray, np.ndarray]:
        best, partner = np.full(count, -1, np.float32), np.arange(count, dtype=np.int32)
        leaves = _leaves(vectors, depth, tree)
        at_once = max(_BLOCK_VALUES // leaves.shape[1] ** 2, 1)
        for found in map(compared, np.split(leaves, range(at_once, len(leaves), at_once))):
            for asking, values, others in found:
                better = values > best[asking]
                best[asking[better]], partner[asking[better]] = values[better], others[better]
        return best, partner

    best, partner = np.full(count, -1, np.float32), np.arange(count)
    for values, others in on_each_core(searched, range(trees), most=4):
        best, partner = np.maximum(values, best), np.where(values > best, others, partner)
    return torch.from_numpy(best), torch.from_numpy(partner)


def _leaves(vectors: Tensor, depth: int, tree: int) -> np.ndarray:
    """Return (2 ** depth, members) indices. A few come twice, to fill the leaves."""
    count = len(vectors)
    directions = torch.randn(depth, vectors.shape[1], generator=generator_for("tree", tree))
    order = np.arange(-(-count // 2**depth) << depth, dtype=np.int32) % count
    along = torch.empty(depth, count)
    for start in range(0, count, _PROJECTED):
        part = slice(start, start + _PROJECTED)
        along[:, part] = directions @ vectors[part].float().T
    for level, heights in enumerate(along.numpy()):
        nodes = order.reshape(2**level, -1)
        halves = heights[nodes].argpartition(nodes.shape[1] // 2, axis=1)
        order = np.take_along_axis(nodes, halves, 1)
    return order.reshape(2**depth, -1)
