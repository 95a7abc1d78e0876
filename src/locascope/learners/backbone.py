"""A pretrained network, frozen, as an extractor of features."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from locascope.data.download import DownloadError, fetch_weights
from locascope.learners import dino, mobilenet, resnet, siglip, speed, whisper
from locascope.learners.features import ChannelPCA, Extractor
from locascope.learners.precision import BFLOAT16, FLOAT32, INT8, float_type
from locascope.learners.state import State
from locascope.support.devices import exact_cudnn
from locascope.support.errors import InputError, describe, suggestion
from locascope.support.factories import create_timm
from locascope.views.low import resized

_KNOWN = {module.NAME: module for module in (resnet, mobilenet, dino, siglip, whisper)}
_BATCH_PIXELS = {"cpu": 32 * 128**2, "mps": 128 * 128**2, "cuda": 512 * 128**2}
# How the three leading components of other bands are shown to it: as lightness and two hues.
_AS_RGB = 55 * torch.tensor([[1, 1, 1], [0.4, 0, -0.4], [-0.2, 0.4, -0.2]])


@dataclass(frozen=True)
class Backbone:
    """`network` gives a list of maps. It takes sides that are multiples of `step`, or just that.

    `operations` gives the multiply-adds for an input's height and width.
    """

    name: str
    network: nn.Module
    device: torch.device
    operations: Callable[[int, int], float]
    mean: tuple[float, ...] = resnet.IMAGENET_MEAN
    std: tuple[float, ...] = resnet.IMAGENET_STD
    step: int = 1
    has_one_size: bool = False
    dtype: torch.dtype = torch.float32
    usual_side: int = 224  # That it was trained at.
    checksum: int = 0  # Of weights that no revision pins.

    def input_side(self, side: float) -> int:
        return self.step if self.has_one_size else self.step * max(round(side / self.step), 1)

    @torch.no_grad()
    def maps(self, images: Tensor, zoom: float, **options: Any) -> list[Tensor]:
        """Turn (M, 1 or 3, h, w) values from 0 to 255 into (M, F, ...) maps."""
        with exact_cudnn():
            return self.network(self.inputs(images, zoom), **options)

    def inputs(self, images: Tensor, zoom: float) -> Tensor:
        size = self.input_side(zoom * images.shape[2]), self.input_side(zoom * images.shape[3])
        mean, std = 255 * torch.tensor([self.mean, self.std], device=self.device)[..., None, None]
        inputs = ((resized(images.to(self.device), size) - mean) / std).to(self.dtype)
        return inputs.contiguous(memory_format=torch.channels_last)

    def features(self, images: Tensor, zoom: float = 1) -> Tensor:
        """Return (M, F): the mean of each map."""
        pixels = self.input_side(zoom * images.shape[2]) * self.input_side(zoom * images.shape[3])
        most = _BATCH_PIXELS.get(self.device.type, _BATCH_PIXELS["cpu"])
        means = (
            torch.cat([own.mean((2, 3), dtype=torch.float32) for own in self.maps(few, zoom)], 1)
            for few in images.split(max(most // pixels, 1))
        )
        return torch.cat(list(means)).cpu()

    def extractor(self, examples: Tensor, zoom: float, state: State) -> Extractor:
        as_color = in_color(examples, state)
        return lambda patches: self.features(as_color(patches), zoom)


def in_color(examples: Tensor, state: State | None = None) -> Callable[[Tensor], Tensor]:
    """Return what turns (N, C, H, W) images like these into ones with 1 or 3 channels."""
    if examples.shape[1] in (1, 3):
        return lambda images: images
    pca = ChannelPCA.of(examples, state)

    def shown(images: Tensor) -> Tensor:
        leading = pca.components(images, 3).movedim(1, -1)
        return (115 + leading @ _AS_RGB[: leading.shape[-1]]).movedim(-1, 1)

    return shown


def full_name(name: str) -> str:
    return name if name in _KNOWN else f"timm/{name.removeprefix('timm:').removeprefix('timm/')}"


@lru_cache(5)
def load_backbone(name: str, device: torch.device, precision: str = FLOAT32) -> Backbone:
    """Raises `DownloadError` if the weights cannot be had, and `InputError` for a wrong name."""
    if (name := full_name(name)) in _KNOWN:
        return backbone_from(name, weights_of(name), device, precision)
    model, checksum = _from_timm(name.removeprefix("timm/")), 0
    for weight in model.parameters():
        checksum = zlib.crc32(weight.detach().float().numpy().tobytes(), checksum)
    return replace(timm_backbone(name, model, device, precision), checksum=checksum)


def weights_of(name: str) -> dict[str, Tensor]:
    """Return a backbone's weights as they are published, less any other part of their file."""
    if name not in _KNOWN:
        return _from_timm(name.removeprefix("timm/")).state_dict()
    prefix = getattr(_KNOWN[name], "PREFIX", "")
    with safe_open(fetch_weights(name, _KNOWN[name].REVISION), "pt") as file:
        keys = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118
        return {key.removeprefix(prefix): file.get_tensor(key) for key in keys}


def timm_network(name: str, weights: dict[str, Tensor]) -> Any:
    """Build one of the probe's backbones as timm has it, without drawing weights first."""
    with torch.device("meta"):
        model = create_timm(name.removeprefix("timm/"), num_classes=0, dynamic_img_size=True)
    kept = {key: weights[key] for key in model.state_dict()}
    model.load_state_dict(
        {k: a.float() if a.is_floating_point() else a for k, a in kept.items()}, assign=True
    )
    return model.eval()


def backbone_from(
    name: str, weights: dict[str, Tensor], device: torch.device, precision: str = FLOAT32
) -> Backbone:
    """Build it from such weights, without any download."""
    if name in (siglip.NAME, whisper.NAME):
        encoder, halves = _KNOWN[name].Stages(weights, precision).to(device), (0.5,) * 3
        return Backbone(
            name, encoder, device, _KNOWN[name].operations, halves, halves, siglip.SIDE, True
        )
    if name not in _KNOWN:
        if ":" in name:  # Such a name would have timm read a configuration from elsewhere.
            raise InputError(
                f"A model can hold only a backbone that timm itself knows, not {name}."
            )
        network = create_timm(name.removeprefix("timm/"), num_classes=0, dynamic_img_size=True)
        network.load_state_dict(weights)
        return timm_backbone(name, network, device, precision)
    model, dtype = timm_network(name, weights).requires_grad_(False), float_type(precision)
    if name == dino.NAME:
        for block in model.blocks:  # In bfloat16, a CPU's fused attention is the slower.
            block.attn.fused_attn = device.type != "cpu" or precision != BFLOAT16
        speed.quicken_linear(model.to(dtype).blocks, precision)
    else:
        speed.fold_batch_norms(model)
        model.to(dtype, memory_format=torch.channels_last)
        if name == resnet.NAME and precision == INT8:  # MobileNet's layers are too thin to gain.
            speed.convolve_in_int8(model)
    step = {dino.NAME: dino.PATCH, mobilenet.NAME: 8}.get(name, 1)
    stages = _KNOWN[name].Stages(model).to(device)
    return Backbone(name, stages, device, _KNOWN[name].operations, step=step, dtype=dtype)


def _from_timm(short: str) -> nn.Module:
    try:
        return create_timm(short, pretrained=True, num_classes=0, dynamic_img_size=True)
    except InputError:
        raise
    except Exception as error:  # The Hub's client has no one base class for its errors.
        import timm

        known = timm.list_pretrained()
        if not short.startswith("hf") and short not in {*known, *(n.split(".")[0] for n in known)}:
            raise InputError(
                f"timm has no pretrained model {short!r}.{suggestion(short, known)} Choose another "
                "--backbone."
            ) from error
        raise DownloadError(f"{short} could not be fetched ({describe(error)}).") from error


def timm_backbone(
    name: str, model: nn.Module, device: torch.device, precision: str = FLOAT32
) -> Backbone:
    """Find out by trial how small an image the model takes, and what a pixel costs."""
    from torch.utils.flop_counter import FlopCounterMode

    own: Any = model.pretrained_cfg
    network, usual = _Stages(model).to(device).eval(), own["input_size"][-1]
    with FlopCounterMode(display=False) as counter, torch.no_grad(), suppress(RuntimeError):
        network(torch.zeros(1, 3, usual, usual, device=device))

    def operations(height: int, width: int) -> float:
        return counter.get_total_flops() / 2 * height * width / usual**2

    for step in (8, 14, 16, 32, 64, usual):
        backbone = Backbone(
            name,
            network,
            device,
            operations,
            own["mean"],
            own["std"],
            step,
            step == usual,
            usual_side=usual,
        )
        with suppress(AssertionError, RuntimeError, ValueError):
            for side in (step, 3 * step):
                backbone.features(torch.zeros(2, 3, side, side))
            if precision != BFLOAT16:  # Some of timm's models overflow in float16.
                return backbone
            return replace(backbone, network=network.bfloat16(), dtype=torch.bfloat16)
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
