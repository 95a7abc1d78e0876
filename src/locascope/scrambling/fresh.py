"""Maps drawn anew for each image. Unlike a fixed map, they destroy information."""

import torch
from torch import Tensor


def fresh_maps(
    count: int,
    size: tuple[int, int],
    patch: int,
    generator: torch.Generator | None,
    device: torch.device,
) -> Tensor:
    """Return (count, H*W) int64 maps that each put the patches in a uniformly random order."""
    height, width = size
    down, across = height // patch, width // patch
    pixels = torch.arange(height * width, device=device).view(size)
    orders = torch.empty(count, down * across, dtype=torch.int64)
    for order in orders:  # Several times faster than sorting random keys.
        torch.randperm(len(order), generator=generator, out=order)
    corners = pixels[::patch, ::patch].flatten()[orders.to(device)]
    inside = pixels[:patch, :patch].reshape(patch, 1, patch)
    return (corners.view(count, down, 1, across, 1) + inside).view(count, height * width)
