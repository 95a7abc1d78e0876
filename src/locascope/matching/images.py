"""Near copies among images: likely pairs are aligned, and confirmed in colour and fine detail."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.matching import proposals
from locascope.matching.alignment import (
    blurred,
    correlation,
    detail,
    refined,
    self_agreement,
    warped,
)
from locascope.matching.copies import Copies
from locascope.matching.proposals import BATCH, SIDE, Proposals
from locascope.matching.threads import on_each_core

_SIDES = (32, 64, 128, 256)  # To compare at, as far as both files have the pixels.
_LEAST_AGREEMENT, _LEAST_FINE, _LEAST_COARSE = 0.85, 0.8, 0.7
_CERTAIN = 0.99
_HOPELESS_COARSE, _HOPELESS_FINE = 0.68, 0.35
_LEAST_OVERLAP, _AMPLE_OVERLAP = 0.2, 0.6
_LEAST_FAR_RANK, _FAR_SHARE, _FAR_SAMPLE = 30, 0.02, 2000
_LEAST_ROUND, _LEAST_YIELD = 150, 0.005
_NOISE_PEAK = 6  # Deviations that noise does not reach, anywhere in an image.

Reader = Callable[[np.ndarray, tuple[int, ...]], Tensor]


def near_copies(
    exact: Copies, order: np.ndarray, thumbnails: Tensor, sizes: np.ndarray, read: Reader
) -> Copies:
    """Add to the exact copies of uint8 (N, C, 32, 32) thumbnails, of files with (N, 2) sizes.

    They are taken in this `order`, and `read` returns some at another size. The likeliest pairs
    are checked first, for as long as that finds any.
    """
    boxes = on_each_core(lambda few: _without_bars(few)[1], thumbnails.split(BATCH))
    distinct, copies = order[exact.sets[order] == order], exact
    search = _Search(thumbnails, sizes, read, distinct, torch.cat(list(boxes)))
    for pairs, maps in search.proposals() if len(search.rows) > 2 else ():
        size = max(_LEAST_ROUND, len(search.rows) // 50)
        for some, their_maps in zip(pairs.split(size), maps.split(size), strict=True):
            new = torch.from_numpy(np.not_equal(*copies.sets[some.numpy().T]))
            if new.any():
                found, agreement = search.confirmed(some[new], their_maps[new])
                copies = copies.with_near(found.numpy(), agreement.numpy())
                if new.sum() >= size / 2 and len(found) < _LEAST_YIELD * new.sum():
                    break
    return copies


@dataclass(frozen=True)
class _Search:
    thumbnails: Tensor
    sizes: np.ndarray
    read: Reader
    rows: np.ndarray  # One of each set of exact copies.
    boxes: Tensor  # (N, 3, 3) maps onto what lies between each image's bars.

    def proposals(self) -> Iterator[Proposals]:
        rows = torch.from_numpy(self.rows)
        pairs, maps = proposals.by_outlines(self._grey, rows)
        yield Proposals(rows[pairs], maps)
        yield from self._within_bars(rows)
        aspects = torch.tensor(self.sizes[:, 1] / self.sizes[:, 0], dtype=torch.float32)
        pairs, maps = proposals.by_landmarks(self._grey, rows, aspects)
        yield Proposals(rows[pairs], maps)

    def confirmed(self, pairs: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pairs that are copies, with their agreement."""
        maps, agreement = self._aligned(pairs, maps, gives_up=True)
        own = torch.from_numpy(self.sizes[pairs.numpy()].prod(2).min(1) ** 0.5)
        is_small = own < 0.75 * _SIDES[1]  # A closer look could not raise their agreement.
        kept = agreement >= torch.where(is_small, _LEAST_AGREEMENT, _LEAST_COARSE)
        if kept.any():
            kept[kept.clone()] = _colors_agree(*self._both(pairs[kept], SIDE), maps[kept])
        pairs, maps, agreement = pairs[kept], maps[kept], agreement[kept]
        if not len(pairs):
            return pairs, agreement
        images, places = pairs.unique(return_inverse=True)
        periodic, alike = (values[places] for values in self._only_alike(images))
        own, is_small = own[kept], is_small[kept]
        both, periodic = self._both(pairs, SIDE), periodic.amin(1)
        # The more that images resemble each other anyway, the closer a match luck can make.
        alike = torch.where(is_small, alike.amax(1), alike.amin(1)).maximum(periodic)
        needed = (1 - 0.7 * (1 - alike) ** 2).clamp(max=_CERTAIN + 0.005)
        least = needed.maximum(_LEAST_AGREEMENT + 0.3 * _blank_share(*both)).clamp(max=0.995)
        is_copy = (agreement >= torch.where(is_small, least, 2 * needed - 1)) & (periodic < 0.9)
        is_still = (agreement >= 0.95) & (periodic < 0.7) & _differ_by_noise(*both)
        for side in _SIDES[1:]:
            is_open = (is_still | is_copy) & (own >= 0.75 * side)
            if side == _SIDES[-1]:
                is_open &= agreement < _CERTAIN
            for few in is_open.nonzero()[:, 0].split(2**20 // side**2) if is_open.any() else ():
                first, second = self._both(pairs[few], side)
                is_still[few] &= _differ_by_noise(first, second)
                inner = _without_bars(first)[0], _without_bars(second)[0]
                maps[few], agreement[few] = _compared(*inner, maps[few], steps=3)
                least = _LEAST_FINE + 0.2 * _blank_share(first, second)
                is_copy[few] &= agreement[few] >= needed[few].maximum(least)
        return pairs[is_copy | is_still], agreement[is_copy | is_still]

    def _within_bars(self, rows: Tensor) -> Iterator[Proposals]:
        """Match the outlines of what padding surrounds."""
        boxes = self.boxes[rows]
        if (is_padded := boxes.det() < 0.9).any():
            pairs, maps = proposals.by_outlines(self._inner, rows, [0, 4])
            maps = boxes[pairs[:, 1]] @ maps @ boxes[pairs[:, 0]].inverse()
            kept = is_padded[pairs].any(1)
            yield Proposals(rows[pairs[kept]], maps[kept])

    def _grey(self, rows: Tensor) -> Tensor:
        images = self.thumbnails.index_select(0, rows)
        grey = images.float().mean(1, keepdim=True)
        if (has_bars := self._has_bars(rows)).any():
            grey[has_bars] = _without_bars(images[has_bars])[0]
        return grey

    def _inner(self, rows: Tensor) -> Tensor:
        grey, has_bars = self._grey(rows), self._has_bars(rows)
        grey[has_bars] = warped(grey[has_bars], self.boxes[rows[has_bars]])[0]
        return grey

    def _has_bars(self, rows: Tensor) -> Tensor:
        return (self.boxes[rows] != torch.eye(3)).flatten(1).any(1)

    def _both(self, pairs: Tensor, side: int) -> tuple[Tensor, Tensor]:
        rows, places = pairs.unique(return_inverse=True)
        images = self.thumbnails[rows] if side == SIDE else self.read(rows.numpy(), (side, side))
        return images[places[:, 0]], images[places[:, 1]]

    def _aligned(self, pairs: Tensor, maps: Tensor, *, gives_up: bool) -> tuple[Tensor, Tensor]:
        """If it `gives_up`, pairs that are hopeless after a first alignment get no agreement."""
        maps, agreement = maps.clone(), torch.zeros(len(pairs))

        def align(few: Tensor) -> None:
            first, second = self._grey(pairs[few, 0]), self._grey(pairs[few, 1])
            small = (detail(functional.avg_pool2d(grey, 2), 2.5) for grey in (first, second))
            maps[few], coarse = refined(next(small), next(small), maps[few], 5)
            if gives_up:
                kept = coarse >= _HOPELESS_COARSE
                fine = refined(detail(first[kept]), detail(second[kept]), maps[few[kept]], 0)[1]
                kept[kept.clone()] = fine >= _HOPELESS_FINE
                few, first, second = few[kept], first[kept], second[kept]
            if len(few):
                maps[few], agreement[few] = _compared(first, second, maps[few], steps=4)

        list(on_each_core(align, torch.arange(len(pairs)).split(BATCH)))
        return maps, agreement

    @cached_property
    def _sample(self) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(self.rows[:: -(-len(self.rows) // _FAR_SAMPLE)].copy())
        return rows, proposals.outlines_of(self._grey(rows), [0])[:, 0]

    def _only_alike(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return how well each image agrees with itself shifted, and with others that are like it.

        Those others are too far down its list of neighbours to be copies.
        """
        (sample, outlines), grey = self._sample, self._grey(rows)
        rank = min(max(_LEAST_FAR_RANK, round(_FAR_SHARE * len(sample))), len(sample) // 2 + 1)
        similar = proposals.outlines_of(grey, [0])[:, 0] @ outlines.T
        far = sample[similar.topk(rank).indices[:, -min(3, rank - 1) :]]
        pairs = torch.stack([rows[:, None].expand_as(far), far], 2).flatten(0, 1)
        agreement = self._aligned(pairs, torch.eye(3).repeat(len(pairs), 1, 1), gives_up=False)[1]
        return self_agreement(detail(grey)), agreement.view_as(far).amax(1)


def _without_bars(images: Tensor) -> tuple[Tensor, Tensor]:
    """Paint over flat bars at the sides, whose edges would outweigh the picture between them.

    Return grey (N, 1, S, S), and the (N, 3, 3) maps onto what lies between the bars.
    """
    grey, boxes = images.float().mean(1, keepdim=True), torch.eye(3).repeat(len(images), 1, 1)
    side = images.shape[-1]
    for axis in range(2):
        grey, lines = grey.mT, torch.arange(side)
        low, high = grey.amin(3)[:, 0], grey.amax(3)[:, 0]
        if (padded := (high - low < 3)[:, [0, -1]].any(1).nonzero()[:, 0]).numel():
            some = grey[padded, 0]
            first, last = _flat_lines(some)
            kept = lines.clamp(
                (first + (first > 0))[:, None], (side - 1 - last - (last > 0).int())[:, None]
            )
            filled = some.gather(1, kept.clamp(0, side - 1)[..., None].expand_as(some))
            # A plain ground around an object goes on beside it, and is no bar. Margins on the other
            # two sides have no say in that.
            reach = (side - torch.add(*_flat_lines(some.mT))).clamp(min=side // 2)
            is_bar = ((filled - some).abs() > 3).sum((1, 2)) >= 0.85 * reach * (first + last)
            grey[padded[is_bar], 0] = filled[is_bar]
            # A bar ends somewhere in the first line that is not flat.
            before, after = ((bar + 0.5 * (bar > 0))[is_bar] / side for bar in (first, last))
            boxes[padded[is_bar], axis, axis] = (1 - before - after).clamp(min=0.1)
            boxes[padded[is_bar], axis, 2] = before - after
    return grey, boxes


def _flat_lines(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Count the flat rows at the top of (N, S, S) images, and those at the bottom."""
    is_flat = (grey.amax(2) - grey.amin(2) < 6).int()
    return is_flat.cumprod(1).sum(1), is_flat.flip(1).cumprod(1).sum(1)


def _compared(first: Tensor, second: Tensor, maps: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Refine the maps between grey (M, 1, S, S), and add how well their overlap then agrees."""
    maps, _ = refined(detail(first), detail(second), maps, steps)
    seen, inside = warped(second, maps, margin=0.5 if first.shape[-1] == SIDE else 1.5)
    found = correlation(detail(first, inside=inside), detail(seen, inside=inside))
    scales = torch.linalg.svdvals(maps[:, :2, :2].nan_to_num())
    area = inside.mean((1, 2, 3))
    overlap = area * scales.prod(1).clamp(max=1) ** 0.5
    # A small overlap agrees by luck more easily.
    found = (found.clamp(0, 0.9999).atanh() * (overlap / _AMPLE_OVERLAP).clamp(max=1).sqrt()).tanh()
    is_sound = (overlap >= _LEAST_OVERLAP) & (scales[:, 0] < 2.2 * scales[:, 1])
    return maps, found.where(is_sound, 0)


def _colors_agree(first: Tensor, second: Tensor, maps: Tensor) -> Tensor:
    """A tint or the loss of colour leaves a copy. One shape in other colours is another image."""
    seen, inside = warped(second.float(), maps, margin=1)

    def hues(images: Tensor) -> Tensor:
        hue = (images - images.mean(1, keepdim=True)) * inside
        return (hue - hue.sum((2, 3), keepdim=True) / inside.sum((2, 3), keepdim=True)) * inside

    both = hues(first.float()), hues(seen)
    is_pale = torch.stack([hue.square().mean((1, 2, 3)) for hue in both]).amin(0) < 4**2
    return is_pale | (correlation(*both) > 0.6)


def _blank_share(first: Tensor, second: Tensor) -> Tensor:
    """Where much is blank, an outline or a form's printed lines agree whatever lies between."""
    grey = torch.stack([images.float().mean(1) for images in (first, second)])
    steps = grey[..., 1:, :].sub(grey[..., :-1, :])[..., 1:].abs() + grey.diff()[..., 1:, :].abs()
    return (steps < 0.3).float().mean((2, 3)).amin(0)


def _differ_by_noise(first: Tensor, second: Tensor) -> Tensor:
    """Say whether what differs is spread evenly, as between frames of a still scene."""
    difference = blurred((first.float() - second).mean(1, keepdim=True), 1)[..., 1:-1, 1:-1]
    difference = (difference - difference.mean((2, 3), keepdim=True)).abs().flatten(1)
    deviation = difference.kthvalue(int(0.68 * difference.shape[1])).values
    return (difference.amax(1) < _NOISE_PEAK * deviation) & (deviation < 4)
