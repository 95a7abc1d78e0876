"""Fixed features of loose patches, and three kinds that need no download.

An extractor turns float (M, C, h, w) patches into (M, F). It gets each patch as an item of its
own, and `bag` averages the results. So no feature can depend on two patches, or on their order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.support.seeds import generator_for
from locascope.views.low import resized

Extractor = Callable[[Tensor], Tensor]

_COLOR_FEATURES, _FILTERS = 192, 128
_MOST_COMPONENTS = 8  # Of the channels, where windows or whole images are compared.
_WINDOW = 4
_WINDOWS_AN_IMAGE = 1500  # More are skipped over, at each level of the pyramid.
_CACHED_VALUES = 1 << 19
_TYPICAL_PIXELS = 4096
DENSE_SIDE = 32


def bag(extract: Extractor, images: Tensor, patch: int | None) -> Tensor:
    """Return (N, F) for (N, C, H, W) images. Without a `patch` side each is seen whole."""
    if patch is None:
        return extract(images)
    tiles = images.unfold(2, patch, patch).unfold(3, patch, patch).permute(0, 2, 3, 1, 4, 5)
    return extract(tiles.flatten(0, 2)).unflatten(0, (len(images), -1)).mean(1)


@dataclass(frozen=True)
class Palette:
    """The principal components of the pixels' values, the largest first, with unit variance."""

    mean: Tensor  # (C,)
    whitening: Tensor  # (C, C)

    @classmethod
    def of(cls, images: Tensor) -> "Palette":
        pixels = images.movedim(1, -1).reshape(-1, images.shape[1])
        chosen = torch.randint(len(pixels), (20_000,), generator=generator_for("palette"))
        return cls(*_whitening(pixels[chosen].float(), floor=1e-3))

    def components(self, images: Tensor, most: int = _MOST_COMPONENTS) -> Tensor:
        """Turn (N, C, H, W) into (N, min(C, most), H, W)."""
        return ((images.movedim(1, -1) - self.mean) @ self.whitening[:, :most]).movedim(-1, 1)


def color_features(palette: Palette) -> Extractor:
    """A smooth histogram: random ReLUs of each pixel's value, averaged. It takes whole images."""
    generator, channels = generator_for("color features"), len(palette.mean)
    directions = torch.randn(channels, _COLOR_FEATURES, generator=generator)
    # Among many bands, the later components are mostly noise.
    directions *= (_MOST_COMPONENTS / torch.arange(1, channels + 1)).clamp(max=1)[:, None]
    weight = palette.whitening @ functional.normalize(directions, dim=0)
    bias = torch.randn(_COLOR_FEATURES, generator=generator) - palette.mean @ weight

    def extract(images: Tensor) -> Tensor:
        return _mean_response(_typical_pixels(images), weight, bias).sqrt()

    return extract


def dense_features(palette: Palette) -> Extractor:
    """The pixels themselves, in their places."""

    def extract(images: Tensor) -> Tensor:
        size = min(images.shape[2], DENSE_SIDE), min(images.shape[3], DENSE_SIDE)
        small = resized(images, size)
        return (small if images.shape[1] <= 3 else palette.components(small, 4)).flatten(1)

    return extract


def filter_bank(palette: Palette, examples: Tensor) -> Extractor:
    """Whitened windows of the examples as filters, at each octave (Coates, Lee and Ng 2011)."""
    banks: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
    whitened = palette.components(examples.float())

    def bank(window: int, octave: int) -> tuple[Tensor, Tensor]:
        generator = generator_for("filters", window, octave)
        windows = _windows(functional.avg_pool2d(whitened, 2**octave), window, 200).flatten(0, 1)
        mean, whitening = _whitening(windows, floor=3e-3)
        chosen = windows[torch.randint(len(windows), (_FILTERS,), generator=generator)]
        weight = whitening @ functional.normalize((chosen - mean) @ whitening, dim=1).T
        spread = ((windows - mean) @ weight).std(0)
        return weight, -mean @ weight - 1.5 * spread * torch.rand(_FILTERS, generator=generator)

    def extract(patches: Tensor) -> Tensor:
        maps, parts = palette.components(patches), []
        most = _WINDOWS_AN_IMAGE * patches.shape[2:].numel() / examples.shape[2:].numel()
        # Windows of 2 pixels, and of 4 at each octave that the patch has room for.
        octaves = (min(patches.shape[2:]) // _WINDOW).bit_length()
        for key in [(2, 0), *((_WINDOW, octave) for octave in range(octaves))]:
            maps = functional.avg_pool2d(maps, 2) if key[1] else maps
            if key not in banks:
                banks[key] = bank(*key)
            parts.append(_mean_response(_windows(maps, key[0], most), *banks[key]))
        return torch.cat(parts, 1)

    return extract


def _typical_pixels(images: Tensor) -> Tensor:
    """Return (N, P, C). Of many whole values it takes every so many, in sorted order."""
    pixels, step = images.flatten(2).mT, images.shape[2:].numel() // _TYPICAL_PIXELS
    if step < 2 or images.shape[1] > 3:
        return pixels
    places = 256 ** torch.arange(images.shape[1], dtype=torch.int32)
    packed = np.sort((pixels @ places.float()).int().numpy())[:, step // 2 :: step]
    return (torch.from_numpy(packed)[..., None] // places % 256).float()


def _windows(maps: Tensor, side: int, most: float) -> Tensor:
    """Return (N, about `most` at most, C side side). An odd stride locks onto no even period."""
    places = (maps.shape[2] - side + 1) * (maps.shape[3] - side + 1)
    stride = math.ceil(math.sqrt(places / most)) | 1
    windows = maps.unfold(2, side, stride).unfold(3, side, stride).permute(0, 2, 3, 4, 5, 1)
    return windows.flatten(3).flatten(1, 2)


def _mean_response(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Turn (N, P, I) into (N, F), in pieces that stay in the cache."""
    rows = _CACHED_VALUES // len(bias)
    sums = [
        sum(functional.linear(part, weight.T, bias).relu_().sum(1) for part in few.split(rows, 1))
        for few in values.split(max(rows // values.shape[1], 1))
    ]
    return torch.cat(sums) / values.shape[1]  # type: ignore[arg-type]


def _whitening(values: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """Return the mean of (N, I) values and (I, I) whitening. `floor` is of the largest variance."""
    variances, axes = torch.linalg.eigh(torch.atleast_2d(values.double().T.cov()))
    axes = axes * axes.sum(0).sign().where(axes.sum(0) != 0, 1)
    whitening = axes / (variances.clamp(min=0) + floor * variances[-1] + 1e-6).sqrt()
    return values.mean(0), whitening.flip(1).float()
