"""The sample without its colour."""

import torch
from torch import Tensor

from locascope.views.view import View

_LUMA = (0.299, 0.587, 0.114)


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Give every channel the luma of an RGB image, or else the mean of the channels."""
    channels = samples.shape[1]
    weights = _LUMA if (channels, samples.ndim) == (3, 4) else [1 / channels] * channels
    grey = (samples.movedim(1, -1) * torch.tensor(weights, device=samples.device)).sum(-1)[:, None]
    return (
        (grey if samples.is_floating_point() else grey.round())
        .to(samples)
        .expand_as(samples)
        .clone()
    )
