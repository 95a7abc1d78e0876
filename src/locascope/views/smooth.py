"""The image without its texture: a bilateral filter, which keeps strong edges.

At 224 pixels it has Burgert et al.'s (2025) settings. Its reach grows and shrinks with the image.
"""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.view import View

_RADIUS, _SPACE_SIGMA, _COLOR_SIGMA = 6, 75, 170


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    height, width = images.shape[-2:]
    radius = min(max(round(_RADIUS * min(height, width) / 224), 2), min(height, width) - 1)
    batch = images.reshape(-1, *images.shape[-3:])
    step = max(2**18 // batch[0].numel(), 1)  # So that the work stays in the cache.
    smooth = torch.cat([_filtered(few.float(), radius) for few in batch.split(step)])
    return (smooth if images.is_floating_point() else smooth.round()).view(images.shape).to(images)


def _filtered(images: Tensor, radius: int) -> Tensor:
    """As in OpenCV, the window is round and colours differ by the sum over their channels."""
    height, width = images.shape[2:]
    padded = functional.pad(images, [radius] * 4, mode="reflect")
    total, weights = torch.zeros_like(images), torch.zeros_like(images[:, :1])
    for top, left in itertools.product(range(2 * radius + 1), repeat=2):
        if (distance := math.hypot(top - radius, left - radius)) <= radius:
            other = padded[..., top : top + height, left : left + width]
            weight = (
                (other - images).abs_().sum(1, keepdim=True).square_().mul_(-0.5 / _COLOR_SIGMA**2)
            )
            weight.sub_(0.5 * (distance / _SPACE_SIGMA) ** 2).exp_()
            total.addcmul_(other, weight)
            weights += weight
    return total / weights
