"""The strong backbone: DINOv2-small (Oquab et al. 2023), frozen, and without timm."""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.learners.int8 import Int8Linear
from locascope.learners.precision import FLOAT32, INT8, float_type

NAME = "timm/vit_small_patch14_dinov2.lvd142m"
REVISION = "4610ca143709d58a633b6397a74412c2c3842454"
PATCH = 14

_BLOCKS, _HEADS, _WIDTH = 12, 6, 384


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    tokens = height * width / PATCH**2 + 1
    return _BLOCKS * tokens * _WIDTH * (12 * _WIDTH + 2 * tokens)


def _attention(heads: Tensor) -> Tensor:
    """`heads` are (3, N, heads, tokens, F). In bfloat16, a CPU's fused kernel is the slower."""
    if not (heads.is_cpu and heads.dtype == torch.bfloat16):
        return functional.scaled_dot_product_attention(*heads)
    queries, keys, values = heads.contiguous()
    return ((queries * queries.shape[-1] ** -0.5) @ keys.mT).softmax(-1) @ values


class FrozenDino(nn.Module):
    """Turns normalised (N, 3, H, W) into its class token and its map of patch tokens."""

    def __init__(
        self, weights: dict[str, Tensor], device: torch.device, precision: str = FLOAT32
    ) -> None:
        super().__init__()
        self.weights = {name: value.to(device) for name, value in weights.items()}
        for block in range(_BLOCKS):  # Each branch's scale is folded into its last layer.
            for layer, scale in (("attn.proj", "ls1"), ("mlp.fc2", "ls2")):
                gamma, name = (
                    self.weights[f"blocks.{block}.{scale}.gamma"],
                    f"blocks.{block}.{layer}",
                )
                self.weights[f"{name}.weight"] = self.weights[f"{name}.weight"] * gamma[:, None]
                self.weights[f"{name}.bias"] = self.weights[f"{name}.bias"] * gamma
        self._embedding = self.weights["pos_embed"].cpu()
        self.weights = {k: v.to(float_type(precision)) for k, v in self.weights.items()}
        self._in_int8 = cache(self._int8_layer) if precision == INT8 else None
        self._positions = cache(self._resampled_positions)

    def forward(self, images: Tensor) -> list[Tensor]:
        grid = functional.conv2d(images, *self._layer("patch_embed.proj"), stride=PATCH)
        first = self.weights["cls_token"].expand(len(images), -1, -1)
        tokens = torch.cat([first, grid.flatten(2).mT], 1) + self._positions(grid.shape[2:])
        for block in (f"blocks.{number}" for number in range(_BLOCKS)):
            mixed = self._linear(self._normed(tokens, f"{block}.norm1"), f"{block}.attn.qkv")
            heads = mixed.unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
            attended = _attention(heads).transpose(1, 2).flatten(2)
            tokens += self._linear(attended, f"{block}.attn.proj")
            hidden = self._linear(self._normed(tokens, f"{block}.norm2"), f"{block}.mlp.fc1")
            tokens += self._linear(functional.gelu(hidden), f"{block}.mlp.fc2")
        tokens = self._normed(tokens, "norm")
        return [tokens[:, 0, :, None, None], tokens[:, 1:].mT.unflatten(2, grid.shape[2:])]

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _normed(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, (_WIDTH,), *self._layer(name), eps=1e-6)

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        """As a 1x1 convolution, whose CPU kernels are faster than the matrix product's."""
        if self._in_int8:
            return self._in_int8(name)(tokens)
        (weight, bias), maps = self._layer(name), tokens[:, None].permute(0, 3, 1, 2)
        return functional.conv2d(maps, weight[..., None, None], bias).permute(0, 2, 3, 1)[:, 0]

    def _int8_layer(self, name: str) -> Int8Linear:
        return Int8Linear(*self._layer(name))

    def _resampled_positions(self, size: tuple[int, int]) -> Tensor:
        first, rest = self._embedding.tensor_split([1], 1)
        grid = rest.mT.unflatten(2, (math.isqrt(rest.shape[1]), -1))
        grid = functional.interpolate(grid, size, mode="bicubic", antialias=True)
        return torch.cat([first, grid.flatten(2).mT], 1).to(self.weights["cls_token"])
