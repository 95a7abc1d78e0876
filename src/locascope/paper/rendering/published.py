"""The published AdaIN model (Huang and Belongie 2017): VGG19 up to relu4_1, and its decoder."""

import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from locascope.data.download import DownloadError, download, has_digest
from locascope.paper.rendering.adain import Size
from locascope.support.errors import InputError, describe

SITE = "https://github.com/naoto0804/pytorch-AdaIN/releases/download/v0.0.0"
SHA256 = {
    "vgg_normalised.pth": "804ca2835ecf7539f0cd2a7ac3c18ce81e6f8468969ae7117ac0c148d286bb4a",
    "decoder.pth": "379ca41d59f3a37eed3599bbbc2560c19da5c458870a5ffd3a9dd41aa88f9472",
}

_SHORT_SIDE = 224  # As Stylized-ImageNet was rendered.
_ENCODER_STAGES = ((64, 64), (128, 128), (256, 256, 256, 256), (512,))
_DECODER_STAGES = ((256,), (256, 256, 256, 128), (128, 64), (64, 3))


def fetch_weights(name: str) -> Path:
    try:
        return download(f"{SITE}/{name}", f"adain/{name}", has_digest(SHA256[name]))
    except DownloadError as error:
        raise DownloadError(
            f"The published AdaIN weights could not be downloaded. {error} Give a folder with "
            f"{' and '.join(SHA256)} as --weights (weights under [render]), or choose the "
            "model 'compact'."
        ) from error


class PublishedModel(nn.Module):
    restores_color = False

    def __init__(self, encoder: Path, decoder: Path) -> None:
        super().__init__()
        pool, doubling = nn.MaxPool2d(2, ceil_mode=True), nn.Upsample(scale_factor=2)
        self.encoder = nn.Sequential(nn.Conv2d(3, 3, 1), *_stages(3, _ENCODER_STAGES, pool))
        self.decoder = nn.Sequential(*_stages(512, _DECODER_STAGES, doubling)[:-1])
        _load(self.encoder, encoder)
        _load(self.decoder, decoder)

    def working_size(self, size: Size) -> Size:
        factor = max(_SHORT_SIDE / min(size), 1)
        return 8 * round(size[0] * factor / 8), 8 * round(size[1] * factor / 8)

    def encode(self, images: Tensor) -> list[Tensor]:
        return [self.encoder(images)]

    def decode(self, features: list[Tensor]) -> Tensor:
        return self.decoder(features[0])


def _stages(
    channels: int, stages: tuple[tuple[int, ...], ...], between: nn.Module
) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for stage in stages:
        for produced in stage:
            layers += [nn.ReflectionPad2d(1), nn.Conv2d(channels, produced, 3), nn.ReLU()]
            channels = produced
        layers.append(between)
    return layers[:-1]


def _load(network: nn.Module, path: Path) -> None:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict({key: stored[key] for key in network.state_dict()})
    except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError, EOFError) as error:
        raise InputError(
            f"{path} is not the published AdaIN state dict of that name, with only tensors in it "
            f"({describe(error)[:120]}). Fetch it again from {SITE}."
        ) from error
