"""How well two images agree in their detail, once one is turned, scaled and shifted onto the other.

Copies agree pixel by pixel. Two pieces of one material, or two objects of a kind, do not. Images
are float (M, C, S, S). A map is (M, 3, 3), from the first's places into the second's, which both
run from -1 to 1.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional


def blurred(images: Tensor, pixels: float) -> Tensor:
    weights = _gaussian(images.shape[-1], pixels)
    across = (images @ weights.T).flatten(0, -3)
    return torch.bmm(weights.expand(len(across), -1, -1), across).view(images.shape)


def detail(images: Tensor, reach: float = 2.0, inside: Tensor | None = None) -> Tensor:
    """Remove shading and even out contrast, so that neither exposure nor one edge decides.

    What lies outside the (M, 1, S, S) mask has no part in it.
    """

    def mean(values: Tensor, pixels: float) -> Tensor:
        if inside is None:
            return blurred(values, pixels)
        return blurred(values * inside, pixels) / blurred(inside, pixels).clamp(min=1e-3) * inside

    fine = mean(images, 0.6) - mean(images, reach)
    power = mean(fine.square(), 1.5 * reach)
    return fine / (power + 0.1 * power.mean((2, 3), keepdim=True) + 0.05).sqrt()


def warped(images: Tensor, maps: Tensor, margin: float = 0) -> tuple[Tensor, Tensor]:
    """Return the second images in the first's places, and where they reach, less some pixels."""
    side = images.shape[-1]
    grid = (maps[:, :2].flatten(0, 1) @ _places(side).T).view(-1, 2, side, side)
    inside = grid[:, 0].abs().maximum(grid[:, 1].abs()) <= 1 - 2 * margin / side
    grid = grid.movedim(1, -1)
    seen = functional.grid_sample(images, grid, align_corners=False, padding_mode="border")
    return seen, inside[:, None].float()


def refined(first: Tensor, second: Tensor, maps: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Improve the maps between grey details by Lucas and Kanade's steps. Add their correlation."""
    side, places = first.shape[-1], _places(first.shape[-1])
    best, kept = torch.full((len(first),), -1.0), maps
    for step in range(steps + 1):
        seen, inside = warped(second, maps)
        seen, shown = (seen * inside).flatten(1), (first * inside).flatten(1)
        found = correlation(seen, shown)
        best, kept = best.maximum(found), maps.where((found > best)[:, None, None], kept)
        if step == steps:
            break
        if step == 0:
            slopes = torch.stack(torch.gradient(first[:, 0], spacing=2 / side, dim=(2, 1)), 1)
            slopes = slopes.flatten(2)
            # The Jacobian is each slope times each coordinate. Its sums are two plain products.
            products = (slopes * inside.flatten(2))[:, :, None] * slopes[:, None]
            sums = products @ (places[:, :, None] * places[:, None]).flatten(1)
            curvature = sums.unflatten(3, (3, 3)).transpose(2, 3).reshape(-1, 6, 6)
            solver = torch.linalg.inv(curvature + side**2 / 20 * torch.eye(6))
        pull = (slopes * (shown - seen)[:, None]) @ places
        change = (solver @ pull.view(-1, 6, 1)).view(-1, 2, 3)
        maps = maps + maps[:, :, :2] @ change
    return kept, best


def correlation(first: Tensor, second: Tensor) -> Tensor:
    first, second = first.flatten(1), second.flatten(1)
    return torch.linalg.vecdot(first, second) / (first.norm(dim=1) * second.norm(dim=1) + 1e-6)


def self_agreement(details: Tensor) -> Tensor:
    """Return (N,): how well each image agrees with itself once shifted, as a weave does."""
    side = details.shape[-1]

    def correlated(values: Tensor) -> Tensor:
        padded = (2 * side, 2 * side)
        return torch.fft.irfft2(torch.fft.rfft2(values, padded).abs().square(), padded)

    overlaps = correlated(details[:, 0]) / correlated(torch.ones(side, side)).clamp(min=1)
    shifts = (2 * side * torch.fft.fftfreq(2 * side)).abs()
    distance = shifts[:, None].maximum(shifts)
    is_shifted = (distance >= 3) & (distance <= side // 4)
    return overlaps[:, is_shifted].amax(1) / (overlaps[:, 0, 0] + 1e-9)


@lru_cache(8)
def _places(side: int) -> Tensor:
    """Return (side * side, 3): x, y and 1 for each pixel."""
    centres = (torch.arange(side) + 0.5) * 2 / side - 1
    return torch.cartesian_prod(centres, centres, torch.ones(1))[:, [1, 0, 2]]


@lru_cache(64)
def _gaussian(side: int, pixels: float) -> Tensor:
    places = torch.arange(side)
    weights = (-((places[:, None] - places) / pixels).square() / 2).softmax(1)
    return weights.where(weights > 1e-8, 0)  # Denormal numbers are slow.
