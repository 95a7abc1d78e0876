"""How well two images agree in their detail, once one is turned, scaled and shifted onto the other.

Copies agree pixel by pixel. Two pieces of one material, or two objects of a kind, do not.
"""

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.low import resized

SIDE = 32
TURNS = 8  # Four quarter turns, each also mirrored.

_SCALES = (0.8, 0.9, 1.0, 1.11, 1.25)
_REFINEMENTS = 4
_BATCH = 512


def thumbnails(images: Tensor) -> Tensor:
    """Turn uint8 (N, C, H, W) into grey float (N, 1, 32, 32)."""
    few = images.split(max(2**22 // images[0].numel(), 1))
    return torch.cat([resized(part.float().mean(1, keepdim=True), (SIDE, SIDE)) for part in few])


def turned(images: Tensor, turn: int) -> Tensor:
    return (images.flip(-1) if turn >= 4 else images).rot90(turn, (-2, -1))


def detail(grey: Tensor, reach: float = 2.0) -> Tensor:
    """Remove shading and even out contrast, so that neither exposure nor one edge decides."""
    fine = _blurred(grey, 0.6) - _blurred(grey, reach)
    power = _blurred(fine.square(), 1.5 * reach)
    return fine / (power + 0.1 * power.mean((2, 3), keepdim=True) + 0.05).sqrt()


def agreement(details: Tensor, pairs: Tensor, turns: Tensor) -> Tensor:
    """Return (M,) correlations for (M, 2) pairs, the second of each under its turn."""
    found = torch.zeros(len(pairs))
    for turn in turns.unique().tolist():
        for rows in (turns == turn).nonzero()[:, 0].split(_BATCH):
            first, second = details[pairs[rows, 0]], turned(details[pairs[rows, 1]], turn)
            found[rows] = _refined(first, second, _searched(first, second))
    return found


def self_agreement(details: Tensor) -> Tensor:
    """Return (N,): how well each image agrees with itself once shifted, as a weave does."""

    def correlated(values: Tensor) -> Tensor:
        padded = (2 * SIDE, 2 * SIDE)
        return torch.fft.irfft2(torch.fft.rfft2(values, padded).abs().square(), padded)

    overlaps = correlated(details[:, 0]) / correlated(torch.ones(SIDE, SIDE)).clamp(min=1)
    shifts = (2 * SIDE * torch.fft.fftfreq(2 * SIDE)).abs()
    distance = shifts[:, None].maximum(shifts)
    return overlaps[:, (distance >= 3) & (distance <= 8)].amax(1) / (overlaps[:, 0, 0] + 1e-9)


def _searched(first: Tensor, second: Tensor) -> Tensor:
    """Return (M, 2, 3) maps from the first's grid into the second: the best scale and shift."""
    spectrum, peaks = torch.fft.rfft2(first).conj(), []
    shifts = torch.fft.fftfreq(SIDE) * 2
    near = (shifts.abs() <= 0.4).nonzero()[:, 0]
    for scale in _SCALES:
        stretch = _interpolation(scale)
        scaled = torch.fft.rfft2(stretch @ second @ stretch.T)
        peaks.append(torch.fft.irfft2(scaled * spectrum)[:, 0, near[:, None], near])
    stacked = torch.stack(peaks, 1)
    which, down, across = torch.unravel_index(stacked.flatten(1).argmax(1), stacked.shape[1:])
    maps = torch.eye(2, 3).repeat(len(first), 1, 1)
    maps[:, 0, 2], maps[:, 1, 2] = shifts[near][across], shifts[near][down]
    return maps * torch.tensor(_SCALES)[which, None, None]


def _refined(first: Tensor, second: Tensor, maps: Tensor) -> Tensor:
    """Improve the affine maps by Lucas and Kanade's steps, and return the best correlation."""
    centres = (torch.arange(SIDE) + 0.5) * 2 / SIDE - 1
    places = torch.cartesian_prod(centres, centres, torch.ones(1))[:, [1, 0, 2]]  # x, y, 1
    slopes = torch.stack(torch.gradient(first[:, 0], spacing=2 / SIDE, dim=(2, 1)), 1).flatten(2)
    jacobian = (slopes[:, :, None] * places.T).flatten(1, 2)  # (M, 6, pixels)
    solver = torch.linalg.inv(jacobian @ jacobian.mT + 50 * torch.eye(6))
    wanted, best = first.flatten(1), torch.zeros(len(first))
    for _ in range(_REFINEMENTS):
        grid = places @ maps.mT
        inside = grid.abs().amax(2) <= 1
        seen = functional.grid_sample(
            second, grid[:, None], align_corners=False, padding_mode="border"
        ).flatten(1)
        seen, shown = seen * inside, wanted * inside
        overlap = (inside.float().mean(1) / 0.6).clamp(max=1)
        best = best.maximum(functional.cosine_similarity(seen, shown) * overlap)
        maps = maps + (solver @ (jacobian @ (shown - seen)[..., None])).view(-1, 2, 3)
    return best


def _interpolation(scale: float) -> Tensor:
    """Return (32, 32): the weights that read a line of pixels at `scale` times each place."""
    centres = torch.arange(SIDE) - (SIDE - 1) / 2
    return (1 - (scale * centres[:, None] - centres).abs()).clamp(min=0)


def _blurred(grey: Tensor, pixels: float) -> Tensor:
    places = torch.arange(SIDE)
    weights = (-((places[:, None] - places) / pixels).square() / 2).softmax(1)
    return weights @ grey @ weights.T
