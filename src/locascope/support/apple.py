"""Keeping a network clear of two faults of PyTorch on Apple's GPUs. The numbers are the same."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def avoid_mps_faults(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):  # Channels-last input gets wrong gradients.
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        elif type(layer) in (nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d):
            # It fails unless one size divides the other.
            axes = 1 if type(layer) is nn.AdaptiveAvgPool1d else 2
            layer.forward = partial(_pooled, layer.output_size, axes)


def _pooled(size: Any, axes: int, maps: Tensor) -> Tensor:
    """Pool the last one or two axes by matrix products."""
    wanted = size if isinstance(size, tuple | list) else (size,) * axes
    *down, across = (
        functional.adaptive_avg_pool1d(torch.eye(have), want or have).to(maps)
        for have, want in zip(maps.shape[-axes:], wanted, strict=True)
    )
    return (down[0].T @ maps if down else maps) @ across
