"""Maps drawn anew for each sample. Unlike a fixed map, they destroy information."""

import torch
from torch import Tensor

from locascope.views.fixed import gather
from locascope.views.view import View


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Put the patches of each sample in a uniformly random order."""
    size, patch, count = samples.shape[2:], view.level, len(samples)
    places = torch.arange(size.numel(), device=samples.device).view(size)
    corners, inside = (
        places[(part,) * len(size)] for part in (slice(None, None, patch), slice(patch))
    )
    orders = torch.empty(count, corners.numel(), dtype=torch.int64)
    for order in orders:  # Several times faster than sorting random keys.
        torch.randperm(len(order), generator=generator, out=order)
    moved = corners.flatten()[orders.to(samples.device)]
    # Each axis is split in two: which patch, and where in it.
    moved = moved.view(count, *(length for side in corners.shape for length in (side, 1)))
    maps = moved + inside.reshape((1, patch) * len(size))
    return gather(samples, maps.view(count, 1, size.numel()))
