"""A pretrained network, frozen, as an extractor of features."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from locascope.data.download import DownloadError
from locascope.learners import resnet
from locascope.learners.features import Extractor, Palette
from locascope.networks.factories import create_timm
from locascope.support.errors import InputError, describe
from locascope.training.devices import has_bfloat16
from locascope.views.low import resized

DEFAULT = resnet.NAME

_BATCH_PIXELS = 48 * 128 * 128
# How the three leading components of other bands are shown to it: as lightness and two hues.
_AS_RGB = 55 * torch.tensor([[1, 1, 1], [0.4, 0, -0.4], [-0.2, 0.4, -0.2]])


@dataclass(frozen=True)
class Backbone:
    """`network` gives a list of maps. It takes sides that are multiples of `step`, or just that."""

    name: str
    network: nn.Module
    device: torch.device
    mean: tuple[float, ...] = resnet.IMAGENET_MEAN
    std: tuple[float, ...] = resnet.IMAGENET_STD
    step: int = 1
    has_one_size: bool = False

    def input_side(self, side: float) -> int:
        return self.step if self.has_one_size else self.step * max(round(side / self.step), 1)

    @torch.no_grad()
    def features(self, images: Tensor, zoom: float = 1) -> Tensor:
        """Turn (M, 1 or 3, h, w) values from 0 to 255 into (M, F): the mean of each map."""
        size = self.input_side(zoom * images.shape[2]), self.input_side(zoom * images.shape[3])
        mean, std = 255 * torch.tensor([self.mean, self.std], device=self.device)[..., None, None]
        parts = []
        for batch in images.split(max(_BATCH_PIXELS // (size[0] * size[1]), 1)):
            inputs = (batch.to(self.device) - mean) / std
            inputs = resized(inputs, size).contiguous(memory_format=torch.channels_last)
            with torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device)):
                maps = self.network(inputs)
            parts.append(torch.cat([m.mean((2, 3), dtype=torch.float32) for m in maps], 1))
        return torch.cat(parts).cpu()

    def extractor(self, palette: Palette, zoom: float) -> Extractor:
        def extract(patches: Tensor) -> Tensor:
            if patches.shape[1] not in (1, 3):
                leading = palette.components(patches, 3).movedim(1, -1)
                patches = (115 + leading @ _AS_RGB[: leading.shape[-1]]).movedim(-1, 1)
            return self.features(patches, zoom)

        return extract


def load_backbone(name: str, device: torch.device) -> Backbone:
    """Raises `DownloadError` if the weights cannot be had."""
    short = name.removeprefix("timm:").removeprefix("timm/")
    if f"timm/{short}" == DEFAULT:
        network = resnet.FrozenResNet(load_file(resnet.fetch_weights()))
        return Backbone(DEFAULT, network.to(device), device)
    try:
        model = create_timm(short, pretrained=True, num_classes=0, dynamic_img_size=True)
    except InputError:
        raise
    except Exception as error:  # The Hub's client has no one base class for its errors.
        raise DownloadError(f"{name} could not be fetched ({describe(error)}).") from error
    return timm_backbone(f"timm/{short}", model, device)


def timm_backbone(name: str, model: nn.Module, device: torch.device) -> Backbone:
    """Find out by trial how small an image the model takes."""
    own: Any = model.pretrained_cfg
    network = _Stages(model).to(device).eval()
    usual = own["input_size"][-1]
    for step in (8, 14, 16, 32, 64, usual):
        backbone = Backbone(name, network, device, own["mean"], own["std"], step, step == usual)
        with suppress(AssertionError, RuntimeError, ValueError):
            for side in (step, 3 * step):
                backbone.features(torch.zeros(2, 3, side, side))
            return backbone
    raise InputError(f"{name} does not run on colour images. Choose another --backbone.")


class _Stages(nn.Module):
    """Gives a timm model's last four stages and its pooled output, all as (N, F, h, w)."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> list[Tensor]:
        if not hasattr(self.model, "forward_intermediates"):
            return [self.model(images)[..., None, None]]
        last, stages = self.model.forward_intermediates(images)  # type: ignore[operator]
        pooled = self.model.forward_head(last, pre_logits=True)  # type: ignore[operator]
        return [*stages[-4:], pooled[..., None, None]]
