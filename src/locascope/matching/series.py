"""Near copies among signals and volumes, and overlapping windows of one recording."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.matching.copies import Copies
from locascope.matching.neighbours import nearest

Reader = Callable[[np.ndarray, tuple[int, ...]], Tensor]

# Members of a class can be very alike, so a copy must be far closer still than they are.
_LEAST_AGREEMENT, _MOST_RELATIVE_DISTANCE, _FAR_RANK = 0.93, 0.05, 8
_BITS, _ANCHORS, _PARTS = 40, 12, 4
_LEAST_OVERLAP, SAME_VALUES = 0.15, 0.999
_LEAST_SOUND, _SAME_SOUND, _MOST_REPEATING = 4096, 0.99, 0.8
_BATCH_VALUES = 1 << 22


def whole_copies(
    exact: Copies, order: np.ndarray, thumbnails: Tensor, shape: tuple[int, ...], read: Reader
) -> Copies:
    """Add the samples that differ by little more than gain and offset, or as volumes by a flip."""
    if len(rows := order[exact.sets[order] == order]) < 2 * _FAR_RANK:
        return exact
    flips = [(), *[(axis,) for axis in range(2, thumbnails.ndim) if thumbnails.ndim > 3]]
    vectors = torch.stack([_slopes(thumbnails[rows].flip(flip)) for flip in flips], 1)
    owners = torch.arange(len(rows)).repeat_interleave(len(flips))
    similar, partner = (found[:: len(flips)] for found in nearest(vectors.flatten(0, 1), owners, 4))
    likely = (similar > _LEAST_AGREEMENT - 0.05).nonzero()[:, 0]
    others = vectors[:: -(-len(rows) // 2000), 0]
    far = (
        (vectors[likely, 0] @ others.T)
        .topk(min(_FAR_RANK + len(others) // 100, len(others)))
        .values[:, -1]
    )
    stands_out = 1 - similar[likely] < 4 * _MOST_RELATIVE_DISTANCE * (1 - far)
    pairs, agreement = [], []
    for one, alike in zip(likely[stands_out].tolist(), far[stands_out].tolist(), strict=True):
        other, flip = divmod(int(partner[one]), len(flips))
        first, second = read(pair := rows[[one, other]], shape).split(1)
        second = second.flip(flips[flip])
        found = float(_slopes(first)[0] @ _slopes(second)[0])
        is_close = 1 - found <= min(1 - _LEAST_AGREEMENT, _MOST_RELATIVE_DISTANCE * (1 - alike))
        if is_close and (found >= SAME_VALUES or _differ_by_noise(first, second)):
            pairs.append(np.sort(pair))
            agreement.append(found)
    unique, firsts = np.unique(np.array(pairs, int).reshape(-1, 2), axis=0, return_index=True)
    return exact.with_near(unique, np.array(agreement)[firsts])


def encoded_again(copies: Copies, order: np.ndarray, length: int, read: Reader) -> Copies:
    """Add the sounds that were saved again with a lossy codec, which a thumbnail averages away.

    Coarse spectrograms propose them, and the waves themselves must then agree.
    """
    if length < _LEAST_SOUND or len(order) < 2:
        return copies

    def outline(rows: np.ndarray) -> Tensor:
        waves = read(rows, (length,)).mean(1)
        frames = (waves - waves.mean(1, keepdim=True)).unfold(1, 256, max(length // 256, 256))
        power = torch.fft.rfft(frames * torch.hann_window(256)).abs().square()
        cells = functional.adaptive_avg_pool2d(power[..., :64], (16, 16)).flatten(1) ** 0.25
        return functional.normalize(cells - cells.mean(1, keepdim=True))

    batches = np.array_split(order, -(-len(order) // max(_BATCH_VALUES // length, 2)))
    similar, partner = nearest(torch.cat(list(map(outline, batches))), torch.arange(len(order)), 4)
    likely = (similar > _SAME_SOUND).nonzero()[:, 0]
    pairs = np.unique(np.sort(order[np.c_[likely, partner[likely]]], 1), axis=0)
    pairs, agreement = pairs[copies.sets[pairs[:, 0]] != copies.sets[pairs[:, 1]]], []
    for pair in pairs:
        waves = read(pair, (length,)).mean(1)
        first, second = functional.normalize(waves - waves.mean(1, keepdim=True))
        # Two takes of a steady tone agree too, but then each agrees with its own future.
        ahead = torch.fft.irfft(torch.fft.rfft(first, 2 * length).abs().square())[
            length // 50 : length
        ]
        agreement.append(float(first @ second) if ahead.max() < _MOST_REPEATING else 0)
    kept = np.array(agreement) >= _SAME_SOUND
    return copies.with_near(pairs[kept], np.array(agreement)[kept])


def overlapping(copies: Copies, order: np.ndarray, length: int, read: Reader) -> Copies:
    """Add the signals that share a stretch of their values, at any gain and offset.

    The bends after each steep place spell a key. Signals with one key are then compared in full.
    """
    if length < 2 * _BITS:
        return copies
    step = max(_BATCH_VALUES // length, 2)
    batches = (_keys(read(few, (length,))) for few in np.array_split(order, -(-len(order) // step)))
    keys, places = (np.concatenate(part).ravel() for part in zip(*batches, strict=True))
    owners, ranked = order.repeat(len(keys) // len(order)), keys.argsort(kind="stable")
    a, b = ranked[:-1], ranked[1:]
    same = (keys[a] == keys[b]) & (keys[a] != 0) & (owners[a] != owners[b])
    found = np.stack([owners[a], owners[b], places[a] - places[b]], 1)[same]
    found, votes = np.unique(found, axis=0, return_counts=True)
    found = found[np.argsort(-votes, kind="stable")][: 4 * len(order)]
    for few in np.array_split(found, max(-(-len(found) // min(step // 2 + 1, 256)), 1)):
        if len(few := few[copies.sets[few[:, 0]] != copies.sets[few[:, 1]]]):
            rows, which = np.unique(few[:, :2], return_inverse=True)
            slopes = read(rows, (length,)).float().mean(1).diff().numpy()
            pairs = np.c_[which.reshape(-1, 2), few[:, 2]]
            agreement = np.array([_overlap(slopes[a], slopes[b], shift) for a, b, shift in pairs])
            kept = agreement >= SAME_VALUES
            copies = copies.with_near(few[kept, :2], agreement[kept])
    return copies


def _slopes(samples: Tensor) -> Tensor:
    """Return (N, F) unit vectors of the differences along each axis, which no one spike rules."""
    samples = samples.float()
    parts = [samples.diff(dim=axis).flatten(1) for axis in range(2, samples.ndim)]
    joined = torch.cat(parts, 1)
    return functional.normalize(joined.sign() * joined.abs().sqrt())


def _differ_by_noise(first: Tensor, second: Tensor) -> bool:
    """Two samples of one smooth shape differ smoothly, and a copy does not."""
    first, second = (
        functional.normalize(x.float().diff().flatten(), dim=0) for x in (first, second)
    )
    rest = second - (first @ second) * first
    return float(rest[1:] @ rest[:-1]) < 0.5 * float(rest @ rest)


def _keys(signals: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, anchors) keys, which are 0 where the signal is too plain, and their places."""
    slopes = signals.float().mean(1).diff()
    part = (slopes.shape[1] - _BITS) // _PARTS
    steepest = (
        slopes[:, : _PARTS * part].abs().unflatten(1, (_PARTS, part)).topk(min(_ANCHORS, part))
    )
    places = (steepest.indices + part * torch.arange(_PARTS)[:, None]).flatten(1)
    bends = (slopes.diff() > 1e-4)[
        torch.arange(len(slopes))[:, None, None], places[..., None] + torch.arange(_BITS)
    ]
    changes = (bends[..., 1:] != bends[..., :-1]).sum(2)
    keys = (bends.long() << torch.arange(_BITS)).sum(2) * ((changes >= 6) & (changes < _BITS - 4))
    return keys.numpy(), places.numpy()


def _overlap(first: np.ndarray, second: np.ndarray, shift: int) -> float:
    length = len(first) - abs(shift)
    first, second = first[max(shift, 0) :][:length], second[max(-shift, 0) :][:length]
    if length < max(_LEAST_OVERLAP * (length + abs(shift)), _BITS):
        return 0
    # Bends as well as slopes must agree, which two samples of one smooth shape do not manage.
    # Their roots are compared, so that no spike rules.
    both = [[np.sign(x) * np.abs(x) ** 0.5 for x in np.diff([first, second], n)] for n in (0, 1)]
    return min(float(a @ b) / (math.sqrt(float(a @ a) * float(b @ b)) + 1e-12) for a, b in both)
