"""Pairs of copies, and the sets that they make."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Copies:
    """(M, 2) `pairs` among `count` samples, with their (M,) `agreement`, which is 1 if exact."""

    pairs: np.ndarray
    agreement: np.ndarray
    count: int

    @classmethod
    def exact(cls, digests: Sequence[Hashable]) -> "Copies":
        firsts: dict[Hashable, int] = {}
        original = np.array([firsts.setdefault(digest, row) for row, digest in enumerate(digests)])
        repeats = np.flatnonzero(original != np.arange(len(original)))
        return cls(np.stack([original[repeats], repeats], 1), np.ones(len(repeats)), len(original))

    @cached_property
    def sets(self) -> np.ndarray:
        """(count,) numbers that copies share: the first row of each set."""
        return linked(self.pairs, self.count)

    def where(self, kept: np.ndarray) -> "Copies":
        return Copies(self.pairs[kept], self.agreement[kept], self.count)

    def with_near(self, pairs: np.ndarray, agreement: np.ndarray) -> "Copies":
        agreement = np.r_[self.agreement, agreement.clip(max=0.9999)]
        return Copies(np.r_[self.pairs, pairs], agreement, self.count)


def linked(pairs: np.ndarray, count: int) -> np.ndarray:
    """Return (count,): the lowest index in each one's component, which (M, 2) pairs join."""
    if not len(pairs):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    components = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]
