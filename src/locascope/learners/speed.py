"""Making a library's frozen network quick, by exchanging its layers for ones that do the same."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.learners.int8 import Int8Conv, Int8Linear
from locascope.learners.precision import INT8, float_type


class Pointwise(nn.Module):
    """A linear layer as a 1x1 convolution, whose CPU kernels are up to twice as fast."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.layer = layer.to(dtype)

    def forward(self, tokens: Tensor) -> Tensor:
        weight, tokens = self.layer.weight, tokens.to(self.layer.weight.dtype)
        if not tokens.is_cpu or torch.compiler.is_exporting():
            return self.layer(tokens)
        maps = tokens.reshape(1, 1, -1, tokens.shape[-1]).permute(0, 3, 1, 2)
        found = functional.conv2d(maps, weight[..., None, None], self.layer.bias)
        return found.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], -1)


def quicken_linear(blocks: nn.Module, precision: str) -> None:
    """Let a transformer's blocks multiply in this precision.

    The sums between them stay in float32, which halves the error and costs next to nothing.
    """

    def quick(layer: nn.Module) -> nn.Module:
        if not isinstance(layer, nn.Linear):
            return layer
        if precision == INT8 and layer.bias is not None:
            return Int8Linear(layer.weight.data, layer.bias.data)
        return Pointwise(layer, float_type(precision))

    _exchange(blocks, quick)


def fold_batch_norms(network: nn.Module) -> None:
    """Let each convolution do the work of the batch norm that is listed straight after it."""
    for parent in list(network.modules()):
        for (name, conv), (following, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, following, getattr(norm, "act", nn.Identity()))


def convolve_in_int8(network: nn.Module) -> None:
    """For a folded network whose 3x3 convolutions all come after a ReLU."""

    def quick(layer: nn.Module) -> nn.Module:
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3) and layer.bias is not None:
            return Int8Conv(layer.weight.data, layer.bias.data, layer.stride[0])
        return layer

    _exchange(network, quick)


def _exchange(network: nn.Module, change: Callable[[nn.Module], nn.Module]) -> None:
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            setattr(parent, name, change(child))
