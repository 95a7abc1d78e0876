"""The sample without its texture: a bilateral filter, which keeps strong edges.

At 224 pixels it has Burgert et al.'s (2025) settings. Its reach grows and shrinks with the sample.
"""

import importlib.util
import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.view import View

_RADIUS, _SPACE_SIGMA, _COLOR_SIGMA = 6, 75, 170
_LEAST_COMPILED = 3 * 128**2


def apply(samples: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    side = min(samples.shape[2:])
    radius = min(max(round(_RADIUS * side / 224), 2), side - 1)
    if _is_worth_compiling(samples):
        from locascope.views import bilateral

        padded = functional.pad(samples.float(), [radius] * 4, mode="reflect")
        smooth = bilateral.filtered(padded, radius, 0.5 / _SPACE_SIGMA**2, 0.5 / _COLOR_SIGMA**2)
    else:
        step = max(2**18 // samples[0].numel(), 1)  # So that the work stays in the cache.
        smooth = torch.cat([_filtered(few.float(), radius) for few in samples.split(step)])
    return (smooth if samples.is_floating_point() else smooth.round()).to(samples)


def _is_worth_compiling(samples: Tensor) -> bool:
    is_large = samples.ndim == 4 and samples.shape[1] == 3 and samples[0].numel() >= _LEAST_COMPILED
    return is_large and samples.is_cpu and importlib.util.find_spec("numba") is not None


def _filtered(samples: Tensor, radius: int) -> Tensor:
    """As in OpenCV, the window is round and colours differ by the sum over their channels."""
    size = samples.shape[2:]
    padded = functional.pad(samples, [radius] * 2 * len(size), mode="reflect")
    total, weights = samples.clone(), torch.ones_like(samples[:, :1])
    for offset in itertools.product(range(-radius, radius + 1), repeat=len(size)):
        # Two places weigh the same for each other, so half of the offsets are enough.
        if offset <= (0,) * len(size) or (distance := math.hypot(*offset)) > radius:
            continue
        lengths = [side + abs(step) for side, step in zip(size, offset, strict=True)]
        here = _part(padded, [radius - max(step, 0) for step in offset], lengths)
        there = _part(padded, [radius + min(step, 0) for step in offset], lengths)
        weight = (here - there).abs_().sum(1, keepdim=True).square_().mul_(-0.5 / _COLOR_SIGMA**2)
        weight.sub_(0.5 * (distance / _SPACE_SIGMA) ** 2).exp_()
        for other, sign in ((there, 1), (here, -1)):
            own = [max(sign * step, 0) for step in offset]
            total.addcmul_(_part(other, own, size), _part(weight, own, size))
            weights += _part(weight, own, size)
    return total / weights


def _part(samples: Tensor, starts: Sequence[int], lengths: Sequence[int]) -> Tensor:
    return samples[:, :, *(slice(at, at + n) for at, n in zip(starts, lengths, strict=True))]
