"""The usual backbone: timm's ResNet-18, stage by stage."""

from typing import Any

from torch import Tensor, nn

NAME = "timm/resnet18.a1_in1k"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    return 1.82e9 * height * width / 224**2


class Stages(nn.Module):
    """Turns normalised (N, 3, H, W) into the maps of its stem and of each stage."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, *, depth: int | None = None) -> list[Tensor]:
        """Without a `depth` in stages, it ends with the one that reduces the image to a pixel."""
        model = self.model
        maps = [model.maxpool(model.bn1(model.conv1(images))).relu()]
        for stage in (model.layer1, model.layer2, model.layer3, model.layer4)[:depth]:
            if max(maps[-1].shape[2:]) == 1 and not depth:
                break
            maps.append(stage(maps[-1]))
        return maps
