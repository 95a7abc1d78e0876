"""The sample without its layout: the cells of a grid, shuffled anew for each."""

import torch
from torch import Tensor

from locascope.views.view import View


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """The level is the number of cells across the shortest side. What is left over stays put."""
    patch = min(samples.shape[2:]) // view.level
    tiled = (slice(None), slice(None), *(slice(n // patch * patch) for n in samples.shape[2:]))
    shuffled = samples.clone()
    shuffled[tiled] = View("fresh", patch)(samples[tiled], generator)
    return shuffled
