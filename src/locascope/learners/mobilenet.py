"""The quick backbone: timm's MobileNetV3-large (Howard et al. 2019).

On whole images it equals ResNet-18 in a third of the time. On small patches it is poor.
"""

from typing import Any

from torch import Tensor, nn

NAME = "timm/mobilenetv3_large_100.ra_in1k"
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    return 2.2e8 * height * width / 224**2


class Stages(nn.Module):
    """Turns normalised (N, 3, H, W) into the maps of four of its stages and of its head."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> list[Tensor]:
        model = self.model
        maps = [model.bn1(model.conv_stem(images))]
        for stage in model.blocks:
            maps.append(stage(maps[-1]))
        head = model.act2(model.conv_head(maps[-1].mean((2, 3), keepdim=True)))
        return [maps[2], maps[3], maps[5], maps[7], head]
