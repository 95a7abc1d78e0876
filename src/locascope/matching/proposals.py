"""Pairs of images that may be copies, each with the map that would lay one on the other.

Outlines find copies that were turned or mirrored whole. Landmarks, which are blobs with their own
place, size and direction, find those that were cropped, padded or rotated, and overlapping windows.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.matching.alignment import blurred, detail
from locascope.matching.neighbours import nearest
from locascope.matching.threads import on_each_core

SIDE, BATCH = 32, 256

_BLOB_SIZES = (1.0, 1.35, 1.8, 2.4)  # In pixels.
_MOST_AN_IMAGE, _MOST_ANYWAY = 2, 100_000  # Pairs. The search ends long before.
_LANDMARKS, _PATCH, _PATCH_REACH = 12, 7, 3.6  # The reach is in blob sizes.


Reader = Callable[[Tensor], Tensor]  # From (N,) rows to grey (N, 1, 32, 32) images.


class Proposals(NamedTuple):
    """(M, 2) pairs and their (M, 3, 3) maps, the likeliest first."""

    pairs: Tensor
    maps: Tensor


def outlines_of(grey: Tensor, turns: Sequence[int]) -> Tensor:
    """Turn (N, 1, 32, 32) into (N, turns, 64) unit vectors. Turns from 4 on are mirrored too."""
    coarse = functional.avg_pool2d(detail(grey, 5), 4)[:, 0]
    turned = [(coarse.flip(2) if turn >= 4 else coarse).rot90(turn, (1, 2)) for turn in turns]
    return functional.normalize(torch.stack(turned, 1).flatten(2), dim=2)


def by_outlines(grey_of: Reader, rows: Tensor, turns: Sequence[int] = range(8)) -> Proposals:
    """The pairs are places in `rows`."""
    (outlines,) = _joined(lambda few: (outlines_of(grey_of(few), turns).half(),), rows)
    quarter = torch.tensor([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    mirror = torch.tensor([-1.0, 1, 1]).diag()
    frames = [mirror.matrix_power(turn // 4) @ quarter.matrix_power(turn) for turn in turns]
    # A pair can meet in each of its turns, so more turns need fewer trees.
    trees = 3 if len(turns) == 8 else 6
    return _proposals(outlines, torch.stack(frames).expand(len(rows), -1, 3, 3), trees)


def by_landmarks(grey_of: Reader, rows: Tensor, aspects: Tensor) -> Proposals:
    """`aspects` are each file's width over its height. The pairs are places in `rows`."""
    patches, frames = _joined(lambda few: _landmarks(grey_of(few), aspects[few]), rows)
    # Whitening weighs what is particular to a patch over what all blobs share.
    few = patches[:: max(len(patches) // 2000, 1)].flatten(0, 1).float()
    variances, axes = torch.linalg.eigh(few.T.cov().double())
    whitening = (axes / (variances + 0.1 * variances[-1] + 1e-9).sqrt()).float()
    for part in patches.split(4096):
        part.copy_(functional.normalize((part - few.mean(0)) @ whitening, dim=2))
    return _proposals(patches, frames, trees=5)


def _joined(describe: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor) -> list[Tensor]:
    """Concatenate each part of what is said of batches of rows, without holding it twice."""
    wholes, start, count = list[Tensor](), 0, len(rows)
    for parts in on_each_core(describe, rows.split(BATCH)):
        wholes = wholes or [part.new_empty(count, *part.shape[1:]) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[start : start + len(part)] = part
        start += len(parts[0])
    return wholes


def _landmarks(grey: Tensor, aspects: Tensor) -> tuple[Tensor, Tensor]:
    """Return (N, K, F) patches around the strongest blobs, and their (N, K, 3, 3) frames."""
    sizes, count = torch.tensor(_BLOB_SIZES), len(grey)
    smooth = [blurred(grey, size) for size in (_BLOB_SIZES[0] / 1.35, *_BLOB_SIZES, 3.2)]
    blobs = torch.cat([(a - b).abs() for a, b in itertools.pairwise(smooth[1:])], 1)
    across = blobs[..., :-2].maximum(blobs[..., 2:])
    rows = across.maximum(blobs[..., 1:-1])
    around = rows[:, :, :-2].maximum(rows[:, :, 2:]).maximum(across[:, :, 1:-1])
    peaks = blobs[..., 1:-1, 1:-1]
    peaks = (peaks * (peaks > around))[..., 3:-3, 3:-3].contiguous()
    strongest = peaks.flatten(1).topk(_LANDMARKS).indices.numpy()
    level, row, column = map(torch.from_numpy, np.unravel_index(strongest, peaks.shape[1:]))
    row, column, image = row + 4, column + 4, torch.arange(count)[:, None]

    def summit(down: int, right: int) -> Tensor:
        """Return how far the peak lies from its pixel, by a parabola."""
        a, b, c = (blobs[image, level, row + k * down, column + k * right] for k in (-1, 0, 1))
        return ((c - a) / (2 * (2 * b - a - c) + 1e-6)).clamp(-0.5, 0.5)

    frames = torch.zeros(count, _LANDMARKS, 3, 3)
    frames[..., 0, 2] = (column + summit(0, 1) + 0.5) * 2 / SIDE - 1
    frames[..., 1, 2] = (row + summit(1, 0) + 0.5) * 2 / SIDE - 1
    reach, stretch = sizes[level] * _PATCH_REACH * 2 / SIDE, aspects.sqrt()[:, None]
    frames[..., 0, 0], frames[..., 1, 1], frames[..., 2, 2] = reach / stretch, reach * stretch, 1
    line = torch.linspace(-1, 1, _PATCH)
    places = torch.cartesian_prod(line, line, torch.ones(1))
    places = places[places[:, :2].norm(dim=1) < 1.1]

    def sampled(frames: Tensor) -> Tensor:
        grid = (frames[..., :2, :].contiguous() @ places.T).mT
        seen = functional.grid_sample(smooth[0], grid, align_corners=False, padding_mode="border")
        return functional.normalize(seen[:, 0] - seen[:, 0].mean(2, keepdim=True), dim=2)

    # Each patch is turned to face its brighter side, and mirrored to lean one way.
    cosine, sine = functional.normalize(sampled(frames) @ places[:, :2], dim=2).unbind(2)
    turn = torch.eye(3).repeat(count, _LANDMARKS, 1, 1)
    turn[..., :2, :2] = torch.stack([cosine, -sine, sine, cosine], 2).unflatten(2, (2, 2))
    frames = frames @ turn.where((cosine.abs() + sine.abs() > 0)[..., None, None], torch.eye(3))
    leans = sampled(frames) @ (places[:, 0] * places[:, 1]) < 0
    frames[..., 1] *= 1 - 2 * leans[..., None].float()
    return sampled(frames).half(), frames


def _proposals(vectors: Tensor, frames: Tensor, trees: int) -> Proposals:
    """Match (N, K, F) vectors. A pair's promise is the sum over the matches that agree on a map."""
    count, each = vectors.shape[:2]
    owners = torch.arange(count).repeat_interleave(each)
    similar, partner = nearest(vectors.flatten(0, 1), owners, trees)
    order = similar.argsort(descending=True, stable=True)[: int((similar > 0).sum())]
    ends = torch.stack([order, partner[order]], 1).sort(1).values
    pairs, surprise = ends // each, -(1.002 - similar[order]).log()

    def maps_of(matches: Any) -> Tensor:
        first, second = (frames[own // each, own % each] for own in ends[matches].T)
        return second @ torch.linalg.inv(first)

    _, best, pair = np.unique(
        pairs[:, 0] * count + pairs[:, 1], return_index=True, return_inverse=True
    )
    agrees = np.ones(len(pair), bool)  # A pair's best match agrees with itself.
    others = np.flatnonzero(best[pair] != np.arange(len(pair)))
    for few in np.array_split(others, len(others) // 100_000 + 1):
        apart = (maps_of(few) - maps_of(best[pair[few]])).flatten(1).norm(dim=1)
        agrees[few] = apart.numpy() < 0.6
    promise = np.bincount(pair, surprise.numpy() * agrees)
    chosen = best[np.argsort(-promise, kind="stable")][: _MOST_AN_IMAGE * count + _MOST_ANYWAY]
    return Proposals(pairs[chosen], maps_of(chosen))
