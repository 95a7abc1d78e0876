"""The image without its layout: the cells of a grid, shuffled anew for each image."""

import torch
from torch import Tensor

from locascope.views.view import View


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """The level is the number of cells across the shorter side. What is left over stays put."""
    patch = min(images.shape[-2:]) // view.level
    height, width = (side // patch * patch for side in images.shape[-2:])
    shuffled = images.clone()
    shuffled[..., :height, :width] = View("fresh", patch)(images[..., :height, :width], generator)
    return shuffled
