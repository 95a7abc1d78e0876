"""A lower resolution."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.view import Size, View


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Shrink the shorter side to the view's level, and enlarge the image again."""
    batch = images.reshape(-1, *images.shape[-3:]).float()
    blurred = resized(reduced(batch, view.level), (images.shape[-2], images.shape[-1]))
    return (
        (blurred if images.is_floating_point() else blurred.round().clamp(0, 255))
        .view_as(images)
        .to(images)
    )


def reduced(images: Tensor, side: int) -> Tensor:
    """Return float (N, C, H, W) images with `side` as their shorter side."""
    height, width = (round(length * side / min(images.shape[2:])) for length in images.shape[2:])
    return resized(images, (height, width))


def resized(images: Tensor, size: Size) -> Tensor:
    """Resize float (N, C, H, W) images smoothly."""
    if images.shape[2:] == size:
        return images
    if size[0] < images.shape[2] or size[1] < images.shape[3]:
        return functional.interpolate(images, size, mode="bilinear", antialias=True)
    down, across = (_cubic(*sides).to(images) for sides in zip(images.shape[2:], size, strict=True))
    return down @ images @ across.T  # Several times as fast as torch's own bicubic enlargement.


@lru_cache(64)
def _cubic(length: int, enlarged: int) -> Tensor:
    """Return (enlarged, length): the weight of each pixel of a line in each new one."""
    return functional.interpolate(
        torch.eye(length)[None, None], (enlarged, length), mode="bicubic"
    )[0, 0]
