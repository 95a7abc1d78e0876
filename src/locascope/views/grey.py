"""The image without its colour."""

import torch
from torch import Tensor

from locascope.views.view import View

_LUMA = (0.299, 0.587, 0.114)


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Give every channel the luma of RGB, or the mean of other bands."""
    channels = images.shape[-3]
    weights = torch.tensor(
        _LUMA if channels == 3 else [1 / channels] * channels, device=images.device
    )
    grey = (images * weights[:, None, None]).sum(-3, keepdim=True)
    return (
        (grey if images.is_floating_point() else grey.round()).to(images).expand_as(images).clone()
    )
