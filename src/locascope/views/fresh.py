"""Maps drawn anew for each image. Unlike a fixed map, they destroy information."""

import torch
from torch import Tensor

from locascope.views.fixed import gather
from locascope.views.view import View


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Put the patches of each image in a uniformly random order."""
    size, patch, device = images.shape[-2:], view.level, images.device
    count = images.shape[:-3].numel()
    height, width = size
    down, across = height // patch, width // patch
    pixels = torch.arange(height * width, device=device).view(size)
    orders = torch.empty(count, down * across, dtype=torch.int64)
    for order in orders:  # Several times faster than sorting random keys.
        torch.randperm(len(order), generator=generator, out=order)
    corners = pixels[::patch, ::patch].flatten()[orders.to(device)]
    inside = pixels[:patch, :patch].reshape(patch, 1, patch)
    maps = (corners.view(count, down, 1, across, 1) + inside).view(count, height * width)
    return gather(images, maps.view(*images.shape[:-3], 1, -1) if images.ndim > 2 else maps[0])
