"""Random resized crops and flips for a whole batch, each image with its own."""

import math

import torch
from torch import Tensor

_ATTEMPTS = 10
_LOG_STRETCH = math.log(4 / 3)


def crop_boxes(
    count: int, size: tuple[int, int], area: tuple[float, float], generator: torch.Generator
) -> Tensor:
    """Return (count, 4) int64 rows of top, left, height, width.

    On square images they are distributed as torchvision's `RandomResizedCrop` draws them. On
    others the stretch is relative to the image's own aspect, or no crop would ever fit.
    """
    sides = torch.tensor(size)
    share = torch.empty(count, _ATTEMPTS, 1).uniform_(*area, generator=generator)
    stretch = torch.empty_like(share).uniform_(-_LOG_STRETCH, _LOG_STRETCH, generator=generator)
    drawn = (sides * (share * torch.cat([-stretch, stretch], -1).exp()).sqrt()).round().long()
    drawn = torch.cat([drawn, sides.expand(count, 1, 2)], 1)  # The last resort: the whole image.
    fits = ((drawn > 0) & (drawn <= sides)).all(-1)
    extents = drawn[torch.arange(count), fits.byte().argmax(1)]
    places = torch.rand(count, 2, generator=generator, dtype=torch.float64)
    return torch.cat([(places * (sides - extents + 1)).long(), extents], 1)


def crop_and_flip(images: Tensor, boxes: Tensor, flips: Tensor) -> Tensor:
    """Resize each box of float (N, C, H, W) images bilinearly to H x W, mirrored where `flips`."""
    count, channels, height, width = images.shape
    top, left, box_height, box_width = boxes.to(images.dtype).unbind(1)
    down = _interpolation(top, box_height, height, torch.zeros_like(flips))
    across = _interpolation(left, box_width, width, flips)
    widened = images.reshape(count, channels * height, width) @ across.mT
    return down[:, None] @ widened.view(images.shape)


def _interpolation(start: Tensor, extent: Tensor, side: int, reverse: Tensor) -> Tensor:
    """Return (N, side, side): the weight of each source pixel in each resized one."""
    pixels = torch.arange(side, device=start.device, dtype=start.dtype)
    centres = torch.where(reverse[:, None], side - pixels - 0.5, pixels + 0.5)
    inside = (centres * extent[:, None] / side - 0.5).clamp(min=0).minimum(extent[:, None] - 1)
    distance = (inside + start[:, None])[..., None] - pixels
    return distance.abs_().neg_().add_(1).clamp_(min=0)
