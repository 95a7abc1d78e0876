"""A lower resolution."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.view import Size, View


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Shrink the shortest side to the view's level, and enlarge the sample again."""
    blurred = resized(reduced(samples.float(), view.level), samples.shape[2:])
    return (blurred if samples.is_floating_point() else blurred.round().clamp(0, 255)).to(samples)


def reduced(samples: Tensor, side: int) -> Tensor:
    """Return float (N, C, *axes) samples with `side` as their shortest side."""
    return resized(samples, reduced_size(samples.shape[2:], side))


def reduced_size(size: Size, side: int) -> Size:
    return tuple(round(length * side / min(size)) for length in size)


def resized(samples: Tensor, size: Size) -> Tensor:
    """Resize float (N, C, *axes) samples smoothly."""
    if samples.shape[2:] == size:
        return samples
    if len(size) == 3:  # Each slice, and then across them.
        slices = resized(samples.flatten(1, 2), size[1:]).unflatten(1, samples.shape[1:3])
        return resized(slices.flatten(3), (size[0], size[1] * size[2])).unflatten(3, size[1:])
    if len(size) == 1:
        return functional.interpolate(
            samples[:, :, None], (1, *size), mode="bilinear", antialias=True
        )[:, :, 0]
    if size[0] < samples.shape[2] or size[1] < samples.shape[3] or max(size) > 512:
        return functional.interpolate(samples, size, mode="bilinear", antialias=True)
    down, across = (
        _cubic(*sides).to(samples) for sides in zip(samples.shape[2:], size, strict=True)
    )
    return down @ samples @ across.T  # Several times as fast as torch's own bicubic enlargement.


def averaged(samples: Tensor, side: int) -> Tensor:
    """Average float (N, C, *axes) samples over blocks of this side."""
    return getattr(functional, f"avg_pool{samples.ndim - 2}d")(samples, side)


@lru_cache(64)
def _cubic(length: int, enlarged: int) -> Tensor:
    """Return (enlarged, length): the weight of each pixel of a line in each new one."""
    return functional.interpolate(
        torch.eye(length)[None, None], (enlarged, length), mode="bicubic"
    )[0, 0]
