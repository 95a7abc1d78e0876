"""Style transfer with any encoder and decoder. Images are float (N, C, H, W) from 0 to 1."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

_COLOR_PASSES = 4

Size = tuple[int, int]
Style = list[Tensor]  # For each level of features, (N, 2, K, 1, 1): mean and deviation.


class Model(Protocol):
    """An AdaIN model, on RGB images."""

    restores_color: bool  # Its textures are recoloured to the source's mean and covariance.

    def working_size(self, size: Size) -> Size:
        """Return the size at which images of `size` are encoded."""

    def encode(self, images: Tensor) -> list[Tensor]:
        """Return the (N, K, h, w) features of each level that takes on a style."""

    def decode(self, features: list[Tensor]) -> Tensor: ...


def resized(images: Tensor, size: Size) -> Tensor:
    if images.shape[2:] == size:
        return images
    shrinks = images.shape[2] > size[0] or images.shape[3] > size[1]
    return functional.interpolate(images, size, mode="bilinear", antialias=shrinks)


def features_of(model: Model, images: Tensor) -> list[Tensor]:
    return model.encode(resized(images, model.working_size(_size(images))))


def style_of(features: list[Tensor]) -> Style:
    styles = []
    for level in features:
        mean = level.mean((2, 3), keepdim=True)
        squares = (level - mean).square().sum((2, 3), keepdim=True)
        variance = squares / max(level.shape[2] * level.shape[3] - 1, 1)
        styles.append(torch.stack([mean, (variance + 1e-5).sqrt()], 1))
    return styles


def restyled(features: list[Tensor], style: Style) -> list[Tensor]:
    """Give every channel the style's mean and deviation: AdaIN with alpha 1."""
    levels = zip(features, style_of(features), style, strict=True)
    return [(x - own[:, 0]) * (new[:, 1] / own[:, 1]) + new[:, 0] for x, own, new in levels]


def recolored(images: Tensor, like: Tensor) -> Tensor:
    """Give each image the channel mean and covariance of its partner in `like`, by ZCA."""
    pixels, target = (values.flatten(2).cpu().double() for values in (images, like))
    transform = _covariance_power(target, 0.5) @ _covariance_power(pixels, -0.5)
    centred = pixels - pixels.mean(2, keepdim=True)
    return (transform @ centred + target.mean(2, keepdim=True)).view(images.shape).to(images)


def stylize(model: Model, images: Tensor, style: Style | None) -> Tensor:
    """Keep each image's shapes and give it a style. With None, only encode and decode it."""
    outputs = []
    for rgb in _as_rgb(images):
        features = features_of(model, rgb)
        outputs.append(model.decode(features if style is None else restyled(features, style)))
    return _from_rgb(outputs, images)


def texturize(model: Model, images: Tensor, noise: Tensor) -> Tensor:
    """Recolour standard normal `noise` like each image, and give it the image's style."""
    outputs = []
    for rgb, content in zip(_as_rgb(images), _as_rgb(recolored(noise, images)), strict=True):
        style = style_of(features_of(model, rgb))
        outputs.append(model.decode(restyled(features_of(model, content), style)))
    textures = _from_rgb(outputs, images)
    for _ in range(_COLOR_PASSES if model.restores_color else 0):  # Clipping undoes a little.
        textures = recolored(textures, images).clamp(0, 1)
    return textures


def _size(images: Tensor) -> Size:
    return images.shape[2], images.shape[3]


def _covariance_power(pixels: Tensor, power: float) -> Tensor:
    centred = pixels - pixels.mean(2, keepdim=True)
    variances, axes = torch.linalg.eigh(centred @ centred.mT / pixels.shape[2])
    # Grey and flat images have directions without variance, which have nothing to whiten.
    scales = torch.where(variances > 1e-12, variances.clamp(min=1e-12) ** power, 0)
    return axes * scales[:, None] @ axes.mT


def _as_rgb(images: Tensor) -> list[Tensor]:
    """Take the channels three at a time, repeating the last to fill up."""
    return [part[:, [min(i, part.shape[1] - 1) for i in range(3)]] for part in images.split(3, 1)]


def _from_rgb(outputs: list[Tensor], images: Tensor) -> Tensor:
    joined = resized(torch.cat(outputs, 1), _size(images)).clamp(0, 1)
    last = images.shape[1] - 1
    return torch.cat([joined[:, :last], joined[:, last:].mean(1, keepdim=True)], 1)
