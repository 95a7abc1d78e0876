"""Finding copies and near copies: likely pairs by their features, each confirmed by alignment."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.data.splitting import linked
from locascope.shortcuts.alignment import (
    TURNS,
    agreement,
    detail,
    self_agreement,
    thumbnails,
    turned,
)

LEAST_AGREEMENT = 0.87
# A copy's disagreement must also be this small beside that of images that are only alike.
MOST_RELATIVE_DISAGREEMENT = 0.3

_NEIGHBOURS = 4
_LEAST_FAR_RANK, _FAR_SHARE = 30, 0.02  # Which neighbour stands for those that are only alike.
_FAR_SAMPLE = 2000
_COMPONENTS = 256
_LEAST_ROUND, _LEAST_YIELD = 400, 0.005
_BLOCK_VALUES = 1 << 23


@dataclass(frozen=True)
class Copies:
    """(M, 2) `pairs` with their (M,) `agreement`, which is 1 if exact; and (N,) `groups`."""

    pairs: np.ndarray
    agreement: np.ndarray
    groups: np.ndarray


def find_copies(images: Tensor, features: Tensor | None = None, *, near: bool = True) -> Copies:
    """Search uint8 (N, C, H, W) images. With (N, F) `features`, larger crops show too."""
    firsts: dict[bytes, int] = {}
    digests = (
        hashlib.blake2b(image.tobytes(), digest_size=16).digest() for image in images.numpy()
    )
    original = np.array([firsts.setdefault(digest, index) for index, digest in enumerate(digests)])
    repeats = np.flatnonzero(original != np.arange(len(images)))
    pairs, scores = np.stack([original[repeats], repeats], 1), np.ones(len(repeats))
    if near and len(distinct := np.unique(original)) > 2:
        found, agreed = _near(
            thumbnails(images)[distinct], None if features is None else features[distinct]
        )
        pairs, scores = np.r_[pairs, distinct[found]], np.r_[scores, agreed.clip(max=0.9999)]
    return Copies(pairs, scores, linked(pairs, len(images)))


def _near(grey: Tensor, features: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    """Check the likeliest pairs first, and go on for as long as that finds any."""
    count, details = len(grey), torch.cat([detail(few) for few in grey.split(2048)])
    coarse = torch.cat([functional.avg_pool2d(detail(few, 5), 4) for few in grey.split(2048)])
    outlines = torch.stack([turned(coarse, turn).flatten(1) for turn in range(TURNS)])
    outlines = functional.normalize(outlines, dim=2)
    searches = [outlines] if features is None else [outlines, _whitened(features)[None]]
    kept, scores = torch.empty(0, 2, dtype=torch.int64), torch.empty(0)
    alike = torch.full((count,), torch.nan)
    far = _far_neighbours(outlines)

    def agreed(pairs: Tensor, *, mirrored_at_most: bool = False) -> Tensor:
        if mirrored_at_most:  # Features do not say whether an image was mirrored.
            turns = torch.tensor([[0], [4]]).expand(2, len(pairs))
            return torch.stack([agreement(details, pairs, each) for each in turns]).amax(0)
        turns = (outlines[0, pairs[:, 0]] * outlines[:, pairs[:, 1]]).sum(2).argmax(0)
        return agreement(details, pairs, turns)

    for vectors in searches:
        for pairs in _rounds(vectors):
            groups = torch.from_numpy(linked(kept.numpy(), count))
            if not len(pairs := pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]):
                continue
            tried, found = len(pairs), agreed(pairs, mirrored_at_most=vectors is not outlines)
            pairs, found = pairs[found >= LEAST_AGREEMENT], found[found >= LEAST_AGREEMENT]
            if len(new := (both := pairs.unique())[alike[both].isnan()]):
                others = (agreed(torch.stack([new, column], 1)) for column in far[new].T)
                alike[new] = torch.stack([self_agreement(details[new]), *others]).amax(0)
            stands_out = 1 - found <= MOST_RELATIVE_DISAGREEMENT * (1 - alike[pairs].amax(1))
            kept, scores = (
                torch.cat([kept, pairs[stands_out]]),
                torch.cat([scores, found[stands_out]]),
            )
            if tried >= _LEAST_ROUND / 2 and stands_out.sum() < _LEAST_YIELD * tried:
                break
    return kept.numpy(), scores.numpy()


def _rounds(vectors: Tensor) -> tuple[Tensor, ...]:
    """Return (M, 2) pairs of neighbours among (turns, N, F) unit vectors, in falling promise."""
    count = vectors.shape[1]
    ranks = min(_LEAST_FAR_RANK, count - 1)
    blocks = (block.topk(ranks) for block in _similarities(vectors, torch.arange(count)))
    values, others = map(torch.cat, zip(*blocks, strict=True))
    promise = ((values - values[:, -1:]) / (1.001 - values[:, -1:]))[:, :_NEIGHBOURS]
    others = others[:, :_NEIGHBOURS]
    pairs = torch.stack([torch.arange(count)[:, None].expand_as(others), others], 2).flatten(0, 1)
    pairs = pairs[promise.flatten().argsort(descending=True, stable=True)].sort(1).values
    _, firsts = np.unique(pairs[:, 0] * count + pairs[:, 1], return_index=True)
    return pairs[np.sort(firsts)].split(max(_LEAST_ROUND, count // 20))


def _far_neighbours(outlines: Tensor) -> Tensor:
    """Return (N, 3) images that are like each, but too far down its list to be copies."""
    count = outlines.shape[1]
    among = torch.linspace(0, count - 1, min(count, _FAR_SAMPLE)).long()
    rank = min(max(_LEAST_FAR_RANK, round(_FAR_SHARE * len(among))), (count + 1) // 2)
    blocks = _similarities(outlines, among)
    return among[torch.cat([block.topk(rank).indices[:, -min(3, rank - 1) :] for block in blocks])]


def _similarities(vectors: Tensor, among: Tensor) -> Iterator[Tensor]:
    """Yield (a few, among): each image's likeness to others under the best turn."""
    others = vectors[:, among].mT.contiguous()
    for rows in torch.arange(vectors.shape[1]).split(max(_BLOCK_VALUES // 8 // len(among), 32)):
        block = vectors[0, rows] @ others[0]
        for turn in others[1:]:
            torch.maximum(block, vectors[0, rows] @ turn, out=block)
        place = torch.searchsorted(among, rows).clamp(max=len(among) - 1)
        block[(itself := among[place] == rows).nonzero()[:, 0], place[itself]] = -2
        yield block


def _whitened(features: Tensor) -> Tensor:
    """Weigh all directions alike, so that what is particular to an image outweighs its class."""
    centred = (features - features.mean(0)) / (features.std(0) + 1e-6)
    variances, axes = torch.linalg.eigh(centred.T.cov().double())
    kept = min(_COMPONENTS, len(features) // 4 + 1)
    scaled = axes[:, -kept:] / (variances[-kept:].clamp(min=0) + 1e-3).sqrt()
    return functional.normalize(centred @ scaled.float())
