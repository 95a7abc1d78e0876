"""The probe's strong backbone: timm's DINOv2-small (Oquab et al. 2023)."""

from typing import Any

from torch import Tensor, nn

NAME = "timm/vit_small_patch14_dinov2.lvd142m"
REVISION = "4610ca143709d58a633b6397a74412c2c3842454"
PATCH = 14

_BLOCKS, _WIDTH = 12, 384


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    tokens = height * width / PATCH**2 + 1
    return _BLOCKS * tokens * _WIDTH * (12 * _WIDTH + 2 * tokens)


class Stages(nn.Module):
    """Turns normalised (N, 3, H, W) into its class token and its map of patch tokens."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens, grid = self.model.forward_features(images), [s // PATCH for s in images.shape[2:]]
        return [tokens[:, 0, :, None, None], tokens[:, 1:].mT.unflatten(2, grid)]
